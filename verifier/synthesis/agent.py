"""The model writes a test. If that stalls, it revises the test and the environment together."""

from typing import Literal

from pydantic import BaseModel, Field

from bugquarry.edits import Edit, lines_of
from bugquarry.llm.loop import Conversation, Done, Stalled, Stopped, Tool
from bugquarry.llm.replies import CallContext, Model
from bugquarry.templates import render
from envbuilder.build.repair import try_patch
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.runner.agent_shell import AgentShell, Command, task_sandbox
from judges.judge import Judge
from verifier.labels import case_of
from verifier.synthesis.checker import NoTestHolds, ProvedTest, TestChecker, TestRefused

_LINES_AROUND = (200, 80, 40, 20, 10)


class CommandOnASide(Command):
    """Run bash in the checkout, offline, to read or try code. Files last; variables do not."""

    side: Literal["before", "after"] = Field("after", description="Without the fix, or with it")


class Draft(BaseModel):
    """Hand in the test. It is run on both sides of the fix, and checked."""

    test: str = Field(description="The whole text of the test file")


class NeedEnvironment(BaseModel):
    """Move on to where you may change the environment, if no test can work in this one."""

    reason: str


def write_test(checker: TestChecker, model: Model, judge: Judge) -> ProvedTest:
    """Return the first of the model's tests that holds, or raise `NoTestHolds`."""
    name = checker.builder.candidate.instance_id
    call_context = CallContext("synthesis", name, name)
    conversation = Conversation(model, call_context, checker.builder.attempt_log)
    with _shell(checker, "") as before, _shell(checker, checker.fix.patch) as after:
        return _TestAgent(checker, judge, before, after).write(conversation)


class _TestAgent:
    def __init__(
        self, checker: TestChecker, judge: Judge, before: AgentShell, after: AgentShell
    ) -> None:
        self.checker = checker
        self.judge = judge
        self.settings = checker.builder.settings
        self.shells = {"before": before, "after": after}
        self.start = checker.environment
        """The environment at the start of the present strategy. `build` patches this one."""
        self.refusals: list[TestRefused] = []
        self.tries_left = 0

    def write(self, conversation: Conversation) -> ProvedTest:
        tools: list[Tool[ProvedTest]] = [
            Tool("run", CommandOnASide, self._run),
            Tool("submit", Draft, self._submit),
        ]
        strategies = {
            "synthesis.md.j2": [*tools, Tool("need_environment", NeedEnvironment, _move_on)],
            "joint.md.j2": [*tools, Tool("build", EnvironmentPatch, self._build)],
        }
        for template, offered in strategies.items():
            self.start = self.checker.environment
            self.tries_left = self.settings.test_rounds
            try:
                return conversation.run(self._prompt(template), offered)
            except Stalled as stalled:
                why = f"the model wrote no test that holds, as {stalled}"
                if isinstance(stalled, Stopped):
                    break
        if not self.refusals:
            raise NoTestHolds(why)
        last = self.refusals[-1]
        raise NoTestHolds(f"{why}; of its last test: {last}", unfaithful=last.unfaithful)

    def _run(self, command: CommandOnASide) -> str:
        return self.shells[command.side].run(command)

    def _submit(self, draft: Draft) -> str | Done[ProvedTest]:
        image = self.checker.environment.image
        try:
            return Done(self.checker.prove(draft.test, [self.judge]))
        except TestRefused as refusal:
            self.refusals.append(refusal)
        self.tries_left -= 1
        autofixed = self.checker.environment.image != image
        if autofixed:
            self._restart_shells()
        hint = render(
            "verifier.synthesis",
            "refused.md.j2",
            refusal=self.refusals[-1],
            autofixed=autofixed,
            left=self.tries_left,
        )
        if not self.tries_left:
            raise Stalled(f"it reached test_rounds ({self.settings.test_rounds})", answer=hint)
        return hint

    def _build(self, patch: EnvironmentPatch) -> str:
        built, reply = try_patch(self.checker.builder, self.start.spec, patch, self.start.patches)
        if not built:
            return reply
        self.checker.environment = built
        self._restart_shells()
        if built.smoke_failure:
            reply += "But none of the project's own tests passes in it.\n"
        return f"{reply}`run` and `submit` now use it, and your files are gone."

    def _restart_shells(self) -> None:
        for shell in self.shells.values():
            shell.close()

    def _prompt(self, template: str) -> str:
        fix = self.checker.fix
        code = [edit for edit in self.checker.code_edits if fix.language.owns(edit.path)]
        return render(
            "verifier.synthesis",
            template,
            case=case_of(self.checker.builder.candidate, fix),
            package=fix.language.package,
            path=self.checker.writer.place_test(fix.split, "").path,
            code=_excerpts(code, self.settings.prompt_characters // 3),
            shipped=fix.test_patch,
            spec=self.start.spec,
            broken=bool(self.start.smoke_failure),
            rounds=self.settings.test_rounds,
            steps=self.settings.agent_steps,
            seconds=f"{self.settings.test_timeout:g}",
            room=self.settings.prompt_characters,
        )


def _move_on(_: NeedEnvironment) -> str:
    raise Stalled("it asked for another environment", answer="Very well.")


def _shell(checker: TestChecker, patch: str) -> AgentShell:
    """Return a shell on one side of the fix. It starts in whichever environment is current."""
    builder = checker.builder
    driver = checker.fix.language.driver
    base = checker.fix.split.change.base.commit
    return AgentShell(
        lambda: task_sandbox(
            builder.docker, builder.image_of(checker.environment), driver, base, patch
        ),
        builder.settings,
    )


def _excerpts(edits: list[Edit], room: int) -> str:
    """Return the files before the fix, with as many lines around each change as fit in `room`."""
    for reach in _LINES_AROUND:
        files = (f"# {edit.path}\n{_around_changes(edit, reach)}" for edit in edits if edit.before)
        text = "\n\n".join(files)
        if len(text) <= room:
            return text
    return ""


def _around_changes(edit: Edit, reach: int) -> str:
    near: set[int] = set()
    for hunk in edit.hunks:
        near.update(range(hunk.old.start - reach, hunk.old.stop + reach // 2))
    shown = []
    for number, line in enumerate(lines_of(edit.before)):
        if number in near:
            shown.append(line)
        elif number - 1 in near:
            shown.append("[…]\n")
    return "".join(shown)
