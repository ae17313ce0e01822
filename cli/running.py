"""What a command sets up around the flow that it runs."""

import gc
import shutil
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from bugquarry.errors import FULL_DISK, BugquarryError

if TYPE_CHECKING:
    from bugquarry.home import Work
    from bugquarry.progress import ProgressReporter

_FULL_DISK_BYTES = 1 << 20


@contextmanager
def running_flows(
    home: Path, work: "Work" = "run", *, verbose: bool = False, quiet: bool = False
) -> "Iterator[ProgressReporter]":
    """Show progress, hold the home's lock and provide a Prefect server, until the block ends."""
    from bugquarry.home import lock_home
    from cli.progress import reporting_progress
    from flows.runtime.command_server import prefect_for_command

    with reporting_progress(verbose=verbose, quiet=quiet) as progress, lock_home(home, work):
        try:
            with ExitStack() as stack:
                with _garbage_collection_paused():
                    stack.enter_context(prefect_for_command(home, work))
                yield progress
        except Exception:  # Prefect reports a full disk as a server error, or as a failed start.
            if shutil.disk_usage(home).free < _FULL_DISK_BYTES:
                raise BugquarryError(FULL_DISK) from None
            raise


@contextmanager
def _garbage_collection_paused() -> Iterator[None]:
    """Spare the collector the objects that the block creates. Those of an import all stay alive."""
    gc.disable()
    try:
        yield
    finally:
        if "torch" not in sys.modules:  # Its extensions report what is left uncollected as leaks.
            gc.freeze()
        gc.enable()
