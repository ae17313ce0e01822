"""Running one test's process within its time limit."""

import contextlib
import os
import re
import signal
import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from envbuilder.runner.in_image.stopwatch import TICK, Stopwatch
from envbuilder.runner.in_image.tail import Tail

_POLL_SECONDS = TICK / 2
_MAX_OUTPUT_BYTES = 4 << 20


class ProcessResult(NamedTuple):
    status: int | None
    """The exit status, or `None` if time ran out."""
    output: str
    seconds: float


def run_process(
    command: Sequence[str], folder: Path, variables: Mapping[str, str], limit: float | None = None
) -> ProcessResult:
    """Run a command until it ends, or has spent `limit` seconds computing and sleeping.

    The clock stands still while the compiler runs, as UI tests and doctests call it.
    """
    process = subprocess.Popen(
        command,
        cwd=folder,
        env=variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        start_new_session=True,
    )
    assert process.stdout
    output = Tail(process.stdout, keep=_MAX_OUTPUT_BYTES)
    stopwatch = Stopwatch(process.pid)
    seconds = 0.0
    last_reading = 0.0
    while process.poll() is None and (limit is None or seconds < limit):
        # This returns as soon as the output ends, where `wait` alone would oversleep.
        output.reader.join(_POLL_SECONDS)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(_POLL_SECONDS)
        now = stopwatch.read()
        if process.returncode is not None or limit is None or not _is_compiling(process.pid):
            seconds += now - last_reading
        last_reading = now
    status = process.returncode
    with contextlib.suppress(ProcessLookupError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()
    return ProcessResult(status, output.finish(), seconds)


def _is_compiling(session: int) -> bool:
    """Return whether rustc is running in a process session."""
    live_rustc = re.compile(rf"\d+ \(rustc\) [^Z] \d+ \d+ {session} ")
    for stat in Path("/proc").glob("[0-9]*/stat"):
        with contextlib.suppress(OSError):
            if live_rustc.match(stat.read_text(errors="replace")):
                return True
    return False
