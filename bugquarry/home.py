"""The folder where all data lives, and the locks that keep runs in it apart."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal, get_args

from filelock import FileLock, Timeout

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.liveness import live_file, writer_is_alive
from bugquarry.progress import reporter
from bugquarry.records import Record

Work = Literal[
    "run",
    "ingest",
    "release",
    "serve",
    "grade",
    "solve",
    "winbench",
    "recheck",
    "export",
    "eviction",
]
"""Each kind has a lock of its own, so that no build delays ingestion."""


_RUNNING = "running"


class RunningWork(Record):
    work: Work
    since: datetime
    is_alive: bool


class Busy(BugquarryError):
    """Another process holds the lock for this kind of work."""


def make_home(home: Path) -> None:
    """Create the home if it is missing, with a `.gitignore` that hides all of it from git."""
    if home.exists() and not home.is_dir():
        raise UsageError(f"The home {home} is a file. Name a folder.")
    if not home.exists():
        home.mkdir(parents=True, exist_ok=True)
        (home / ".gitignore").write_text("*\n")


@contextmanager
def lock_home(home: Path, work: Work = "run", *, wait: bool = True) -> Iterator[None]:
    """Hold the home's lock for a kind of work, so that no run removes what another is using.

    Without `wait`, it raises `Busy` if the lock is taken. A Prefect limit cannot do this job,
    because runs on one home need not share a server.
    """
    make_home(home)
    lock = FileLock(home / f"{work}.lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        if not wait:
            raise Busy(f"Another {work} is at work in {home}. Let it end first.") from None
        reporter.get().say(f"Waiting for another {work} in {home} to end")
        lock.acquire()
    try:
        with _shown_as_running(home / _RUNNING / work):
            yield
    finally:
        lock.release()


def work_in(home: Path) -> list[RunningWork]:
    """Return the work that runs in the home, and any that was killed. It holds up neither."""
    found = []
    for work in get_args(Work):
        path = home / _RUNNING / work
        with suppress(FileNotFoundError), path.open() as file:
            is_alive = writer_is_alive(file)
            since = datetime.fromtimestamp(path.stat().st_mtime, UTC)
            found.append(RunningWork(work=work, since=since, is_alive=is_alive))
    return found


def is_running(home: Path, work: Work) -> bool:
    return any(each.work == work and each.is_alive for each in work_in(home))


@contextmanager
def _shown_as_running(path: Path) -> Iterator[None]:
    with ExitStack() as stack:
        with suppress(OSError):  # On a full disk, the work may be to free some.
            stack.enter_context(live_file(path))
            stack.callback(path.unlink, missing_ok=True)
        yield
