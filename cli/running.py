"""What surrounds a flow that a command starts."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bugquarry.errors import FULL_DISK, BugquarryError
from bugquarry.home import Work, lock_home
from cli.progress import reporting_progress
from flows.runtime.command_server import prefect_for_command

_LAST_BYTES = 1 << 20


@contextmanager
def running_flows(home: Path, work: Work = "run") -> Iterator[None]:
    with reporting_progress(), lock_home(home, work):
        try:
            with prefect_for_command(home, work):
                yield
        except Exception:  # Prefect reports a full disk as a server error, or as a failed start.
            if shutil.disk_usage(home).free < _LAST_BYTES:
                raise BugquarryError(FULL_DISK) from None
            raise
