"""Having a model repair an environment, when the rules have run out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from pydantic import Field

from bugquarry.llm.loop import Conversation, Done, Stalled, Tool
from bugquarry.llm.replies import CallContext, Model
from bugquarry.records import LogEntry
from bugquarry.templates import render
from envbuilder.build.autofixer import AUTOFIX
from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.build.cache import FailedRepair, error_key
from envbuilder.build.environment import Environment
from envbuilder.docker import sandbox
from envbuilder.docker.base import base_recipe
from envbuilder.docker.checkout import checkout_script, send_checkout
from envbuilder.docker.images import StepFailed
from envbuilder.docker.install_steps import error_summary
from envbuilder.docker.recipe import TESTBED
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.protocols import EnvironmentSpec
from envbuilder.runner.agent_shell import AgentShell, Command

MAX_FAILED_REPAIRS = 2
"""Once a model has failed on an error for this many other fixes, it is not asked again."""

Check = Callable[[Environment], str | None]
"""Returns the log of what still fails in an environment, or None if nothing does."""


class RepairCommand(Command):
    """Run bash in the checkout, to read files or try things. Files last; variables do not."""

    online: bool = Field(False, description="Only to reach package mirrors. Never to run tests.")


class PatchedBuild(NamedTuple):
    environment: Environment | None
    """None if it did not build."""
    reply: str
    """What to tell the model."""


def repair_with_model(
    builder: EnvironmentBuilder, model: Model, failure_log: str, check: Check
) -> Environment:
    """Return an environment that builds from clean and passes `check`, or raise `Stalled`."""
    key = error_key(model.name, error_summary(failure_log))
    commit = builder.candidate.fix_commit
    failed_for = {each.commit for each in builder.cache.failed_repairs if each.error_key == key}
    if len(failed_for - {commit}) >= MAX_FAILED_REPAIRS:
        repo = builder.candidate.repo.replace("/", "__")
        place = f"environments/{repo}/{builder.language.name}/unrepaired/{key} in the home"
        raise Stalled(f"it did on this error before (to try again, delete {place})")
    try:
        return _converse(builder, model, failure_log, check)
    except Stalled as stalled:
        failure = FailedRepair(error_key=key, commit=commit, reason=str(stalled))
        builder.cache = builder.cache.with_failed_repair(failure)
        raise


def try_patch(
    builder: EnvironmentBuilder,
    spec: EnvironmentSpec,
    patch: EnvironmentPatch,
    earlier: Sequence[EnvironmentPatch] = (),
) -> PatchedBuild:
    """Build with a model's patch, and describe the result to the model."""
    entries_before = len(builder.attempt_log.entries)
    environment = None
    try:
        environment = builder.build_patched(spec, [patch], earlier)
        reply = "It builds.\n"
    except ValueError as error:
        reply = f"That cannot be built: {error}.\n"
    except StepFailed as error:
        reply = _with_log(f"{error.step} failed.", error.log)
    autofixes = _autofixes_in(builder.attempt_log.entries[entries_before:])
    if autofixes:
        reply += _with_log("On the way, rules changed it further.", "\n".join(autofixes))
    return PatchedBuild(environment, reply)


def _converse(
    builder: EnvironmentBuilder, model: Model, failure_log: str, check: Check
) -> Environment:
    start = builder.state.latest_spec
    base = builder.split.change.base
    shell = AgentShell(lambda: _last_layer_with_checkout(builder), builder.settings)

    def run(command: RepairCommand) -> str:
        shell.box().set_online(command.online)
        return shell.run(command)

    def build(patch: EnvironmentPatch) -> str | Done[Environment]:
        shell.close()
        environment, reply = try_patch(builder, start, patch)
        if not environment:
            return reply
        still_failing = check(environment)
        if still_failing:
            return reply + _with_log("But the tests do not pass.", still_failing)
        return Done(environment)

    prompt = render(
        "envbuilder.build",
        "repair.md.j2",
        package=builder.language.package,
        repo=builder.candidate.repo,
        day=base.date.date(),
        spec=start,
        autofixes=_autofixes_in(builder.attempt_log.entries),
        files=sorted({path.partition("/")[0] for path in base.paths}),
        log=failure_log,
        room=builder.settings.prompt_characters,
    )
    name = builder.candidate.instance_id
    conversation = Conversation(model, CallContext("repair", name, name), builder.attempt_log)
    with shell:
        tools = [Tool("run", RepairCommand, run), Tool("build", EnvironmentPatch, build)]
        return conversation.run(prompt, tools)


@contextmanager
def _last_layer_with_checkout(builder: EnvironmentBuilder) -> Iterator[sandbox.Sandbox]:
    """Start a sandbox on the image that the build got as far as."""
    image = builder.state.last_layer
    if not (image and builder.docker.take_image(image)):
        image = builder.images.build(base_recipe(builder.docker))
    base = builder.split.change.base
    with sandbox.installer(builder.docker, image) as box:
        send_checkout(box, base)
        script = f"[ -d {TESTBED}/.git ] && exit\n{checkout_script(base.commit)}"
        box.run(script, builder.settings.install_timeout)
        yield box


def _autofixes_in(entries: list[LogEntry]) -> list[str]:
    return [entry.text for entry in entries if entry.step == AUTOFIX]


def _with_log(what: str, log: str) -> str:
    return render("envbuilder.build", "log.md.j2", what=what, log=log)
