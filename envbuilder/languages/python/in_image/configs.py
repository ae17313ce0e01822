"""Files that configure both pytest and the project.

pytest reads the real fix's, and by the time that tests load, the patch's are back.
"""

from __future__ import annotations

import os
from pathlib import Path

NAMES = ("pyproject.toml", "tox.ini", "setup.cfg")
_TESTBED = Path("/testbed")


def lend(configs: dict[str, str | None]) -> dict[str, str | None]:
    """Put these texts in place. Returns where each displaced file waits, if there was one."""
    loans: dict[str, str | None] = {}
    for name, text in configs.items():
        path, wanted = _TESTBED / name, None if text is None else text.encode()
        if path.parent.is_dir() and wanted != (path.read_bytes() if path.is_file() else None):
            aside = f"{path}.{os.getpid()}.patched"
            loans[str(path)] = str(path.rename(aside)) if os.path.lexists(path) else None
            if wanted is not None:
                path.write_bytes(wanted)
    return loans


def give_back(loans: dict[str, str | None]) -> None:
    for path, aside in loans.items():
        if aside is None:
            Path(path).unlink(missing_ok=True)
        elif os.path.lexists(aside):
            Path(aside).rename(path)
