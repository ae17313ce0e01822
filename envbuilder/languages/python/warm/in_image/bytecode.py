"""The bytecode of the project and its tests, kept between runs in the server's memory.

A file is written back only beside the very source that it was compiled from.
"""

from __future__ import annotations

import contextlib
import hashlib
import os
import struct
from pathlib import Path

from envbuilder.runner.in_image.hidden import TESTBED

MAX_BYTES = 100 << 20
_HEADER = struct.Struct("<4sIII")
"""The start of a `.pyc` file: a version, flags, and its source's modification time and size."""
_LONG_AGO = 1_000_000_000


class BytecodeCache:
    def __init__(self) -> None:
        self._compiled: dict[Path, dict[bytes, dict[str, bytes]]] = {}
        """By a source's path and then by its hash, the name and the content of each `.pyc` file."""
        self._size = 0

    def collect(self) -> None:
        """Keep the bytecode that is in the checkout now."""
        for folder, _, names in os.walk(TESTBED):
            if folder.endswith("/__pycache__"):
                for name in names:
                    with contextlib.suppress(OSError, struct.error):
                        self._keep(Path(folder, name))

    def restore(self) -> None:
        """Write the bytecode of each source that is known as it is now."""
        for source, versions in self._compiled.items():
            with contextlib.suppress(OSError):
                for name, content in versions.get(_hash_of(source), {}).items():
                    os.utime(source, (_LONG_AGO, _LONG_AGO))
                    (source.parent / "__pycache__").mkdir(exist_ok=True)
                    (source.parent / "__pycache__" / name).write_bytes(content)

    def _keep(self, file: Path) -> None:
        source = file.parent.with_name(file.name.partition(".")[0] + ".py")
        status = source.stat()
        if not file.is_file() or self._size + file.stat().st_size > MAX_BYTES:
            return
        content = file.read_bytes()
        version, *stamp = _HEADER.unpack_from(content)
        if stamp != [0, int(status.st_mtime), status.st_size]:
            return
        known = self._compiled.setdefault(source, {}).setdefault(_hash_of(source), {})
        if file.name not in known:
            header = _HEADER.pack(version, 0, _LONG_AGO, status.st_size)
            known[file.name] = header + content[_HEADER.size :]
            self._size += len(content)


def _hash_of(source: Path) -> bytes:
    if not source.is_file():  # A patch may have put a link to a device there.
        raise FileNotFoundError(source)
    return hashlib.sha256(source.read_bytes()).digest()
