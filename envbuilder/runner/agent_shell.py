"""A sandbox in which a model tries commands. Nothing that it does there enters an image."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager

from pydantic import BaseModel, Field

from bugquarry.errors import TransientError
from bugquarry.settings import Settings
from bugquarry.templates import render
from bugquarry.text import printable, shorten
from envbuilder.docker.client import DockerClient
from envbuilder.docker.recipe import TESTBED
from envbuilder.docker.sandbox import SCRATCH, Exit, Sandbox, offline
from envbuilder.runner.script import Driver, eval_script
from envbuilder.runner.spec import TestSpec

MAX_OUTPUT_CHARACTERS = 8000
MAX_SECONDS = 300
SETUP = f"{SCRATCH}/setup.sh"
"""Read before each command, if whoever starts the sandbox has written it."""


class Command(BaseModel):
    command: str = Field(
        description=f"It has {MAX_SECONDS} s. Output is cut to {MAX_OUTPUT_CHARACTERS} characters."
    )


@contextmanager
def checkout(
    docker: DockerClient, image: str, driver: Driver, base_commit: str, patch: str = ""
) -> Iterator[Sandbox]:
    """An offline sandbox as the runner has it: with the stand-in provider, but no hidden test."""
    script = eval_script(TestSpec(base_commit=base_commit, suites=[], test_timeout=1), driver)
    with offline(docker, image) as box:
        box.put({"patch": patch.encode(), "eval.sh": script.encode()})
        done = box.run(
            render("envbuilder.runner", "agent_shell.sh.j2", patched=bool(patch), setup=SETUP), 120
        )
        if done.status != 0:
            raise TransientError(f"The sandbox cannot be set up: {done.output[-300:]}")
        yield box


class AgentShell(ExitStack):
    """It starts its sandbox at the first command, and another after `close`."""

    def __init__(
        self, start: Callable[[], AbstractContextManager[Sandbox]], settings: Settings
    ) -> None:
        super().__init__()
        self._start = start
        self._box: Sandbox | None = None
        self.seconds = min(MAX_SECONDS, settings.run_timeout)

    def box(self) -> Sandbox:
        if not self._box:
            self._box = self.enter_context(self._start())
            self.callback(setattr, self, "_box", None)
        return self._box

    def run(self, form: Command) -> str:
        done = self.execute(form.command)
        endings = {
            124: f"Stopped after {self.seconds:g} s.",
            None: "Stopped. The sandbox starts afresh.",
        }
        return f"{endings.get(done.status, f'Exit status {done.status}.')}\n{done.output}"

    def execute(self, script: str) -> Exit:
        box = self.box()
        box.put({"command.sh": script.encode(errors="replace")})
        # Through a file, as what the command leaves running would hold a pipe open.
        command = f"timeout -k1 {self.seconds:g} bash {SCRATCH}/command.sh"
        done = box.run(
            f"set +e; cd {TESTBED}; . {SETUP} 2>/dev/null\n{command} </dev/null >{SCRATCH}/out 2>&1"
            f"\nstatus=$?; head -c 9000000 {SCRATCH}/out; exit $status",
            self.seconds + 30,
        )
        if done.status is None or not box.is_running():
            self.close()
        return Exit(done.status, shorten(printable(done.output), MAX_OUTPUT_CHARACTERS))
