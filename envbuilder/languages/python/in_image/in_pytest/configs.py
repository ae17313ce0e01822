"""Swapping files that configure both pytest and the project.

pytest must read the real fix's version of each. The patch's version is back before any test loads.
"""

import os
from contextlib import suppress
from pathlib import Path
from typing import Dict, Mapping, Optional

NAMES = ("pyproject.toml", "tox.ini", "setup.cfg")
_TESTBED = Path("/testbed")


def swap_in(texts: Mapping[str, Optional[str]]) -> Dict[str, Optional[str]]:
    """Give each file this text, or remove it for None, and return the backups for `restore`.

    The result has the path of each changed file's backup, or None if there was no such file.
    """
    backups: Dict[str, Optional[str]] = {}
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


def restore(backups: Mapping[str, Optional[str]]) -> None:
    """Undo `swap_in`. It is safe to call this twice."""
    for path, backup in backups.items():
        if backup is None:
            with suppress(FileNotFoundError):
                Path(path).unlink()
        elif os.path.lexists(backup):
            Path(backup).rename(path)


def _has_text(path: Path, text: Optional[str]) -> bool:
    if text is None:
        return not path.is_file()
    return path.is_file() and path.read_bytes() == text.encode()
