"""Reading a file that a user names, within limits of size and time."""

import os
import select
import time
from pathlib import Path
from typing import IO

from bugquarry.errors import InputError
from bugquarry.text import decode

PATIENCE = 60
"""The seconds within which a pipe must end."""
_CHUNK_BYTES = 1 << 20


def read_bytes(path: Path, max_megabytes: int) -> bytes:
    """Return the content of a file or a pipe. Raises `InputError` if it is too long or endless."""
    limit = max_megabytes << 20
    too_large = InputError(f"{path} is over the limit of {max_megabytes} MB. Split it.")
    deadline = time.monotonic() + PATIENCE
    data = bytearray()
    try:
        if path.stat().st_size > limit:
            raise too_large
        with open(path, "rb", buffering=0, opener=_open_without_waiting) as file:
            while len(data) <= limit:
                seconds_left = deadline - time.monotonic()
                if not _becomes_readable(file, seconds_left):
                    raise InputError(f"{path} has not ended in {PATIENCE} s. Save it to a file.")
                chunk = file.read(_CHUNK_BYTES)
                if chunk == b"":
                    return bytes(data)
                data += chunk or b""
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    raise too_large


def read_text(path: Path, max_megabytes: int = 16) -> str:
    """Return a file's exact text. Raises `InputError`, with the line, at a byte that is no text."""
    return decode_file(path, read_bytes(path, max_megabytes), "strict")


def decode_file(path: Path, data: bytes, errors: str) -> str:
    """Decode a file's content. Raises `InputError` at a byte that the handler `errors` refuses."""
    try:
        return decode(data, errors)
    except UnicodeDecodeError as error:
        line = error.object[: error.start].decode(error.encoding, "replace").count("\n") + 1
        problem = f"{path}, line {line} has a byte that is not {error.encoding.upper()}"
        raise InputError(f"{problem}. Save the file as UTF-8.") from None


def _becomes_readable(file: IO[bytes], seconds: float) -> bool:
    if seconds <= 0:
        return False
    readable, _, _ = select.select([file], [], [], seconds)
    return bool(readable)


def _open_without_waiting(path: str, flags: int) -> int:
    """Open a file at once. A plain `open` of a pipe waits for a writer, perhaps for ever."""
    return os.open(path, flags | os.O_NONBLOCK)
