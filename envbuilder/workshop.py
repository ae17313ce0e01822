"""A sandbox in which a model tries commands. Nothing that it does there enters an image."""

import shlex
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack

from pydantic import BaseModel, Field

from bugquarry.text import printable, shorten
from envbuilder.recipe import TESTBED
from envbuilder.sandbox import SCRATCH, Sandbox

MAX_OUTPUT_CHARACTERS = 8000
MAX_SECONDS = 300
SETUP = f"{SCRATCH}/setup.sh"
"""Read before each command, if whoever starts the sandbox has written it."""


class Command(BaseModel):
    command: str = Field(
        description=f"Cut at {MAX_SECONDS} s and {MAX_OUTPUT_CHARACTERS} characters"
    )


class Workshop(ExitStack):
    """It starts its sandbox at the first command, and another after `close`."""

    def __init__(self, start: Callable[[], AbstractContextManager[Sandbox]]) -> None:
        super().__init__()
        self._start = start
        self._box: Sandbox | None = None

    def box(self) -> Sandbox:
        if not self._box:
            self._box = self.enter_context(self._start())
            self.callback(setattr, self, "_box", None)
        return self._box

    def run(self, form: Command) -> str:
        box = self.box()
        seconds = min(MAX_SECONDS, box.engine.settings.run_timeout)
        box.put({"command.sh": form.command.encode(errors="replace")})
        # Through a file, as what the command leaves running would hold a pipe open.
        command = shlex.join(["timeout", "-k1", f"{seconds:g}", "bash", f"{SCRATCH}/command.sh"])
        done = box.run(
            f"set +e; cd {TESTBED}; . {SETUP} 2>/dev/null\n{command} </dev/null >{SCRATCH}/out 2>&1"
            f"\nstatus=$?; head -c 9000000 {SCRATCH}/out; exit $status",
            seconds + 30,
        )
        if done.status is None or not box.is_running():
            self.close()
        endings = {
            124: f"Stopped after {seconds:g} s.",
            None: "Stopped. The sandbox starts afresh.",
        }
        output = shorten(printable(done.output), MAX_OUTPUT_CHARACTERS)
        return f"{endings.get(done.status, f'Exit status {done.status}.')}\n{output}"
