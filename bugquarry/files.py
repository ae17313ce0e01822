"""Writing files so that a reader, or the run after a crash, never sees half of one."""

import os
import uuid
from pathlib import Path


def atomic_write(path: Path, text: str) -> None:
    """Write a text file under another name, flush it to the disk, and rename it into place."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        with temporary.open("w", encoding="utf-8") as file:
            file.write(text)
            file.flush()
            os.fsync(file.fileno())
        temporary.replace(path)
    finally:
        temporary.unlink(missing_ok=True)
