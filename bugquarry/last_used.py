"""When each thing on the disk was last used, and whether any process is using it now."""

import fcntl
import hashlib
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import IO, NamedTuple

_held: ContextVar[dict[Path, IO[str]] | None] = ContextVar("held", default=None)


class Evictable(NamedTuple):
    """Something that the disk budget may remove, such as an image or a clone."""

    name: str
    size: int
    used_at: float
    remove: Callable[[], bool]
    """Tries to remove it, and returns whether it is gone."""


class LastUsed:
    """The record of what a home has used, as one stamp file for each thing.

    A stamp's modification time is the last use. Whoever uses the thing has a shared lock on it.
    """

    def __init__(self, home: Path) -> None:
        self.folder = home / "used"

    def use(self, thing: object, note: str | None = None) -> None:
        """Record a use of the thing. Within `holding`, also protect it from eviction.

        Call this before you look for the thing, so that it cannot vanish in between.
        """
        stamp = self._stamp(thing)
        held = _held.get()
        file = held.get(stamp) if held else None
        if file is None:
            file = self._locked(stamp, fcntl.LOCK_SH)
        if note is not None:
            stamp.write_text(note)
        stamp.touch()
        if held is None:
            file.close()
        else:
            held[stamp] = file

    def has_used(self, thing: object) -> bool:
        """Return whether the home has used the thing, and has not since given it up."""
        return os.path.exists(self._stamp(thing))  # noqa: PTH110 - another user's may be closed

    def used_at(self, thing: object, otherwise: float) -> float:
        """Return the timestamp of the last use, or `otherwise` if none is recorded."""
        try:
            return self._stamp(thing).stat().st_mtime
        except FileNotFoundError:
            return otherwise

    def note(self, thing: object) -> str:
        """Return the note that was given to `use`, which may be empty."""
        try:
            return self._stamp(thing).read_text()
        except FileNotFoundError:
            return ""

    def remove(self, thing: object, how: Callable[[], bool]) -> bool:
        """Remove the thing by calling `how`, unless it is in use. Return whether it is gone.

        A process that wants the thing meanwhile waits, and then finds it gone.
        """
        # Locking makes a stamp, which must not pass for a use.
        stamp = self._stamp(thing)
        had_stamp = stamp.exists()
        try:
            file = self._locked(stamp, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        with file:
            gone = how()
            if gone or not had_stamp:
                stamp.unlink(missing_ok=True)
        return gone

    def forget(self, thing: object) -> None:
        """Drop the record of the thing's use."""
        self._stamp(thing).unlink(missing_ok=True)

    def _stamp(self, thing: object) -> Path:
        return self.folder / hashlib.sha256(os.fsencode(str(thing))).hexdigest()[:24]

    def _locked(self, stamp: Path, lock_type: int) -> IO[str]:
        """Return the stamp, open and locked. If it was removed meanwhile, a new one is made."""
        self.folder.mkdir(parents=True, exist_ok=True)
        while True:
            file = stamp.open("a")
            try:
                fcntl.flock(file, lock_type)
            except OSError:
                file.close()
                raise
            if os.fstat(file.fileno()).st_nlink:
                return file
            file.close()


@contextmanager
def holding() -> Iterator[None]:
    """Keep every process from evicting what this thread uses, until the block ends."""
    held: dict[Path, IO[str]] = {}
    token = _held.set(held)
    try:
        yield
    finally:
        _held.reset(token)
        for file in held.values():
            file.close()
