"""Private files that tell other processes whether their writer is still alive.

The writer holds a lock on its file. The kernel drops that lock however the writer ends.
"""

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import IO


@contextmanager
def live_file(path: Path, text: str = "") -> Iterator[IO[str]]:
    """Write a file that only its owner can read, and hold it until the block ends.

    The file is removed, unless the block ends in an exception.
    """
    path.parent.mkdir(0o700, exist_ok=True)
    with NamedTemporaryFile("w", buffering=1, dir=path.parent, prefix=".", delete=False) as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        file.write(text)
        file.flush()
        Path(file.name).replace(path)
        yield file
        path.unlink(missing_ok=True)


def writer_is_alive(file: IO[str]) -> bool:
    """Return whether the process that wrote an open `live_file` still holds it."""
    try:
        fcntl.flock(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    return False
