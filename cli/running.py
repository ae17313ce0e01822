"""What surrounds a flow that a command starts."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock, Timeout

from bugquarry.errors import UsageError
from bugquarry.progress import watcher
from cli.progress import watching
from flows.embedded import embedded_prefect


def make_home(home: Path) -> None:
    if home.exists() and not home.is_dir():
        raise UsageError(f"The home {home} is a file. Name a folder.")
    if not home.exists():
        home.mkdir(parents=True, exist_ok=True)
        (home / ".gitignore").write_text("*\n")


@contextmanager
def alone_in(home: Path) -> Iterator[None]:
    """Runs on one home take turns, so that none builds or removes what another is using."""
    make_home(home)
    lock = FileLock(home / "run.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        watcher.get().say(f"Waiting for another run in {home} to end")
        lock.acquire()
    try:
        yield
    finally:
        lock.release()


@contextmanager
def running_flows(home: Path) -> Iterator[None]:
    with watching(), alone_in(home), embedded_prefect(home):
        yield
