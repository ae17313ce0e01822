"""Where `bugquarry trace` builds. Not in the home, which by default lies inside the project."""

import fcntl
import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from solvers.rust.trace.copying import root_of

KEPT = 3


def work_folder(project: Path) -> Path:
    """One for each project and version of the tools. All but the latest few are removed."""
    cache = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
    tools = sorted(Path(__file__).parent.glob("*.rs"))
    identity = bytes(root_of(project.resolve())) + b"".join(map(Path.read_bytes, tools))
    folder = cache / "bugquarry" / "trace" / hashlib.sha256(identity).hexdigest()[:16]
    others = (lock for lock in folder.parent.glob("*/lock") if lock.parent != folder)
    for lock in sorted(others, key=lambda lock: -lock.stat().st_mtime)[KEPT - 1 :]:
        with suppress(OSError), lock.open() as held:
            fcntl.flock(held, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock.parent)
    return folder
