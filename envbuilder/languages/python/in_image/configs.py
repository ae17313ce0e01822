"""Swapping files that configure both pytest and the project.

pytest must read the real fix's version of each. The patch's version is back before any test loads.
"""

from __future__ import annotations

import os
from collections.abc import Mapping
from pathlib import Path

NAMES = ("pyproject.toml", "tox.ini", "setup.cfg")
_TESTBED = Path("/testbed")


def swap_in(texts: Mapping[str, str | None]) -> dict[str, str | None]:
    """Give each file this text, or remove it for None, and return the backups for `restore`.

    The result has the path of each changed file's backup, or None if there was no such file.
    """
    backups: dict[str, str | None] = {}
    for name, text in texts.items():
        path = _TESTBED / name
        if not path.parent.is_dir() or _has_text(path, text):
            continue
        backup = None
        if os.path.lexists(path):
            backup = f"{path}.{os.getpid()}.patched"
            path.rename(backup)
        backups[str(path)] = backup
        if text is not None:
            path.write_bytes(text.encode())
    return backups


def restore(backups: Mapping[str, str | None]) -> None:
    """Undo `swap_in`. It is safe to call this twice."""
    for path, backup in backups.items():
        if backup is None:
            Path(path).unlink(missing_ok=True)
        elif os.path.lexists(backup):
            Path(backup).rename(path)


def _has_text(path: Path, text: str | None) -> bool:
    if text is None:
        return not path.is_file()
    return path.is_file() and path.read_bytes() == text.encode()
