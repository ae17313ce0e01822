"""The model writes a test; when that stalls, it revises test and environment together."""

from typing import Literal

from pydantic import BaseModel, Field

from bugquarry.edits import Edit, lines_of
from bugquarry.llm.loop import Conversation, Done, Stalled, Stopped, Tool
from bugquarry.llm.replies import CallContext, Model
from bugquarry.templates import render
from envbuilder.build.repair import try_amendment
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.runner.agent_shell import AgentShell, Command, checkout
from judges.judge import Judge
from verifier.labels import case_of
from verifier.synthesis.cache import Kept, keep
from verifier.synthesis.validation import Drafts, Proved, Refused, Unproved

_LINES_AROUND = (200, 80, 40, 20, 10)


class CommandOnASide(Command):
    """Run bash in the checkout, offline, to read or try code. Files last; variables do not."""

    side: Literal["before", "after"] = Field("after", description="Without the fix, or with it")


class Draft(BaseModel):
    """Hand in the test. It is run on both sides of the fix, and checked."""

    test: str = Field(description="The whole text of the test file")


def write_test(drafts: Drafts, model: Model, judge: Judge) -> Proved:
    """Raises `Unproved`."""
    name = drafts.environments.candidate.instance_id
    conversation = Conversation(
        model, CallContext("synthesis", name, name), drafts.environments.attempt_log
    )
    before, after = _side(drafts, ""), _side(drafts, drafts.fix.patch)
    with before, after:
        return _Writer(drafts, judge, before, after).write(conversation)


class _Writer:
    def __init__(self, drafts: Drafts, judge: Judge, before: AgentShell, after: AgentShell) -> None:
        self.drafts, self.judge, self.environments = drafts, judge, drafts.environments
        self.sides = {"before": before, "after": after}
        self.settings = drafts.environments.docker.settings
        self.start = drafts.environment
        self.refusals: list[Refused] = []
        self.last_round = 0

    def write(self, conversation: Conversation) -> Proved:
        tools: list[Tool[Proved]] = [
            Tool("run", CommandOnASide, lambda form: self.sides[form.side].run(form)),
            Tool("submit", Draft, self._submit),
        ]
        rungs = {
            "synthesis.md.j2": [*tools, Tool("need_environment", _Need, _move_on)],
            "joint.md.j2": [*tools, Tool("build", EnvironmentPatch, self._build)],
        }
        for template, offered in rungs.items():
            self.last_round = len(self.refusals) + self.settings.test_rounds
            try:
                return conversation.run(self._prompt(template), offered)
            except Stalled as stalled:
                why = f"the model wrote no test that holds, as {stalled}"
                if isinstance(stalled, Stopped):
                    break
        if not self.refusals:
            raise Unproved(why)
        last = self.refusals[-1]
        raise Unproved(f"{why}; of its last test: {last}", unfaithful=last.unfaithful)

    def _submit(self, form: Draft) -> str | Done[Proved]:
        image = self.drafts.environment.image
        try:
            proved = self.drafts.prove(form.test, [self.judge])
            made = proved.environment.environment_patches[len(self.start.environment_patches) :]
            keep(
                self.environments,
                Kept(test=form.test, environment_patches=made, judgement=proved.judgement),
            )
            return Done(proved._replace(origin="synthesized"))
        except Refused as refused:
            self.refusals.append(refused)
            if mended := image != self.drafts.environment.image:
                self._start_afresh()
            left = self.last_round - len(self.refusals)
            hint = render(
                "verifier.synthesis", "refused.md.j2", it=refused, mended=mended, left=left
            )
        if not left:
            raise Stalled(f"it reached test_rounds ({self.settings.test_rounds})", answer=hint)
        return hint

    def _build(self, environment_patch: EnvironmentPatch) -> str:
        start = self.start
        built, report = try_amendment(
            self.environments, start.spec, environment_patch, start.environment_patches
        )
        if not built:
            return report
        self.drafts.environment = built
        self._start_afresh()
        report += "But none of the project's own tests passes in it.\n" if built.problem else ""
        return f"{report}`run` and `submit` now use it, and your files are gone."

    def _start_afresh(self) -> None:
        for agent_shell in self.sides.values():
            agent_shell.close()

    def _prompt(self, template: str) -> str:
        fix, self.start = self.drafts.fix, self.drafts.environment
        code = [edit for edit in self.drafts.edits if fix.language.owns(edit.path)]
        return render(
            "verifier.synthesis",
            template,
            it=case_of(self.environments.candidate, fix),
            language=fix.language.name,
            path=fix.language.place_test(fix.split, "").path,
            code=_excerpts(code, self.settings.prompt_characters // 3),
            shipped=fix.test_patch,
            spec=self.start.spec,
            broken=bool(self.start.problem),
            rounds=self.settings.test_rounds,
            steps=self.settings.agent_steps,
            seconds=f"{self.settings.test_timeout:g}",
            room=self.settings.prompt_characters,
        )


class _Need(BaseModel):
    """Move on to where you may change the environment, if no test can work in this one."""

    reason: str


def _move_on(form: _Need) -> str:
    raise Stalled("it asked for another environment", answer="Very well.")


def _side(drafts: Drafts, patch: str) -> AgentShell:
    docker, base = drafts.environments.docker, drafts.fix.split.change.base.commit
    return AgentShell(
        lambda: checkout(docker, drafts.environment.image, drafts.language.driver, base, patch),
        docker.settings,
    )


def _excerpts(edits: list[Edit], room: int) -> str:
    """The files before the fix, with as many lines around each change as there is room for."""
    for reach in _LINES_AROUND:
        text = "\n\n".join(f"# {e.path}\n{_around(e, reach)}" for e in edits if e.before)
        if len(text) <= room:
            return text
    return ""


def _around(edit: Edit, reach: int) -> str:
    near = {at for h in edit.hunks for at in range(h.old.start - reach, h.old.stop + reach // 2)}
    lines = enumerate(lines_of(edit.before))
    return "".join(line if at in near else "[…]\n" * (at - 1 in near) for at, line in lines)
