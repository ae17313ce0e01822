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
_TIMEOUT_STATUS = 124
SETUP = f"{SCRATCH}/setup.sh"
"""A script that is sourced before each command, if whoever starts the sandbox has written it."""


# The arguments of a model's shell tool. A docstring here would be sent to the model.
class Command(BaseModel):
    command: str = Field(
        description=f"It has {MAX_SECONDS} s. Output is cut to {MAX_OUTPUT_CHARACTERS} characters."
    )


@contextmanager
def task_sandbox(
    docker: DockerClient, image: str, driver: Driver, base_commit: str, patch: str = ""
) -> Iterator[Sandbox]:
    """Start an offline sandbox with `patch` applied, set up as for a test run.

    The mock model server runs in it, and it holds no hidden test.
    """
    script = eval_script(TestSpec(base_commit=base_commit, suites=[], test_timeout=1), driver)
    with offline(docker, image) as box:
        box.put({"patch": patch.encode(), "eval.sh": script.encode()})
        set_up = render("envbuilder.runner", "agent_shell.sh.j2", patched=bool(patch), setup=SETUP)
        done = box.run(set_up, 120)
        if done.status != 0:
            raise TransientError(f"The sandbox cannot be set up: {done.output[-300:]}")
        yield box


class AgentShell(ExitStack):
    """Runs a model's commands. It starts a sandbox at the first, and a new one after `close`."""

    def __init__(
        self, start: Callable[[], AbstractContextManager[Sandbox]], settings: Settings
    ) -> None:
        super().__init__()
        self._start = start
        self._box: Sandbox | None = None
        self.seconds = min(MAX_SECONDS, settings.run_timeout)

    def box(self) -> Sandbox:
        """Return the sandbox, and start it if none is running."""
        if not self._box:
            self._box = self.enter_context(self._start())
            self.callback(self._forget_box)
        return self._box

    def _forget_box(self) -> None:
        self._box = None

    def run(self, form: Command) -> str:
        """Run a model's command, and return what to tell the model."""
        done = self.execute(form.command)
        if done.status is None:
            heading = "Stopped. The sandbox starts afresh."
        elif done.status == _TIMEOUT_STATUS:
            heading = f"Stopped after {self.seconds:g} s."
        else:
            heading = f"Exit status {done.status}."
        return f"{heading}\n{done.output}"

    def execute(self, script: str) -> Exit:
        """Run a script in the checkout, and return its status and its shortened output."""
        box = self.box()
        box.put({"command.sh": script.encode(errors="replace")})
        # The output goes through a file, as a process that is left running would hold a pipe open.
        command = f"timeout -k1 {self.seconds:g} bash {SCRATCH}/command.sh"
        done = box.run(
            f"set +e; cd {TESTBED}; . {SETUP} 2>/dev/null\n{command} </dev/null >{SCRATCH}/out 2>&1"
            f"\nstatus=$?; head -c 9000000 {SCRATCH}/out; exit $status",
            self.seconds + 30,
        )
        if done.status is None or not box.is_running():
            self.close()
        return Exit(done.status, shorten(printable(done.output), MAX_OUTPUT_CHARACTERS))
