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
    name: str
    size: int
    used_at: float
    remove: Callable[[], bool]
    """False where it had to stay."""


class LastUsed:
    """A stamp for each thing. Its time is the last use, and users hold a shared lock on it."""

    def __init__(self, home: Path) -> None:
        self.folder = home / "used"

    def use(self, thing: object, note: str | None = None) -> None:
        """Call it before looking for the thing. Within `holding`, the thing then stays."""
        stamp, held = self._stamp(thing), _held.get()
        file = (held or {}).get(stamp) or self._locked(stamp, fcntl.LOCK_SH)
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
        try:
            return self._stamp(thing).stat().st_mtime
        except FileNotFoundError:
            return otherwise

    def note(self, thing: object) -> str:
        try:
            return self._stamp(thing).read_text()
        except FileNotFoundError:
            return ""

    def remove(self, thing: object, how: Callable[[], bool]) -> bool:
        """Unless it is held. Whoever wants it meanwhile waits, and finds it gone."""
        # Locking makes a stamp, which must not pass for a use.
        stamped = (stamp := self._stamp(thing)).exists()
        try:
            file = self._locked(stamp, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        with file:
            if (gone := how()) or not stamped:
                stamp.unlink(missing_ok=True)
        return gone

    def forget(self, thing: object) -> None:
        self._stamp(thing).unlink(missing_ok=True)

    def _stamp(self, thing: object) -> Path:
        return self.folder / hashlib.sha256(os.fsencode(str(thing))).hexdigest()[:24]

    def _locked(self, stamp: Path, how: int) -> IO[str]:
        self.folder.mkdir(parents=True, exist_ok=True)
        while True:
            file = stamp.open("a")
            try:
                fcntl.flock(file, how)
            except OSError:
                file.close()
                raise
            if os.fstat(file.fileno()).st_nlink:
                return file
            file.close()


@contextmanager
def holding() -> Iterator[None]:
    """What this thread uses is not evicted, by any process, until the block ends."""
    held: dict[Path, IO[str]] = {}
    token = _held.set(held)
    try:
        yield
    finally:
        _held.reset(token)
        for file in held.values():
            file.close()
