"""Having a model repair an environment, when the rules have run out."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from pydantic import Field

from bugquarry.llm.loop import Conversation, Done, Tool
from bugquarry.records import LogEntry
from bugquarry.templates import render
from envbuilder.build.builder import Environment, Environments
from envbuilder.docker import sandbox
from envbuilder.docker.base import base_recipe
from envbuilder.docker.checkout import checkout_script, send_checkout
from envbuilder.docker.images import StepFailed
from envbuilder.docker.recipe import TESTBED
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.runner.agent_shell import AgentShell, Command

Check = Callable[[Environment], str]
"""What still fails in an environment; empty if nothing does."""


class Attempt(Command):
    """Run bash in the checkout, to read files or try things. Files last; variables do not."""

    online: bool = Field(False, description="Only to reach package mirrors. Never to run tests.")


def repair(
    environments: Environments, conversation: Conversation, log: str, check: Check
) -> Environment:
    """An environment that builds from clean and passes `check`. Raises `Stalled`."""
    start, base = environments.latest_plan, environments.split.change.base

    @contextmanager
    def as_far_as_it_built() -> Iterator[sandbox.Sandbox]:
        docker, images = environments.docker, environments.images
        image = images.reached or images.build(base_recipe(docker))
        with sandbox.installer(docker, image) as box:
            send_checkout(box, base)
            script = f"[ -d {TESTBED}/.git ] && exit\n{checkout_script(base.commit)}"
            box.run(script, box.docker.settings.install_timeout)
            yield box

    def run(form: Attempt) -> str:
        agent_shell.box().set_online(form.online)
        return agent_shell.run(form)

    def build(environment_patch: EnvironmentPatch) -> str | Done[Environment]:
        agent_shell.close()
        environment, report = try_amendment(environments, start, environment_patch)
        if not environment:
            return report
        if problem := check(environment):
            return report + _log("But the tests do not pass.", problem)
        return Done(environment)

    prompt = render(
        "envbuilder.build",
        "repair.md.j2",
        language=environments.language.name,
        repo=environments.candidate.repo,
        day=base.date.date(),
        spec=start,
        mends=_mends(environments.attempt_log.entries),
        files=sorted({path.partition("/")[0] for path in base.paths}),
        log=log,
        room=environments.docker.settings.prompt_characters,
    )
    with AgentShell(as_far_as_it_built, environments.docker.settings) as agent_shell:
        tools = [Tool("run", Attempt, run), Tool("build", EnvironmentPatch, build)]
        return conversation.run(prompt, tools)


def try_amendment(
    environments: Environments,
    spec: Any,
    environment_patch: EnvironmentPatch,
    held: Sequence[EnvironmentPatch] = (),
) -> tuple[Environment | None, str]:
    """The environment if it builds, and what to tell the model."""
    entries = environments.attempt_log.entries
    since, environment, report = len(entries), None, "It builds.\n"
    try:
        environment = environments.amended(spec, [environment_patch], held)
    except ValueError as error:
        report = f"That cannot be built: {error}.\n"
    except StepFailed as error:
        report = _log(f"{error.step} failed.", error.log)
    if mends := _mends(entries[since:]):
        report += _log("On the way, rules changed it further.", "\n".join(mends))
    return environment, report


def _mends(entries: list[LogEntry]) -> list[str]:
    return [entry.text for entry in entries if entry.step == "mend"]


def _log(what: str, log: str) -> str:
    return render("envbuilder.build", "log.md.j2", what=what, log=log)
