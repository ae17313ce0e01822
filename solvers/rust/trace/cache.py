"""Where `bugquarry trace` builds. It is not the home, which by default lies inside the project."""

import fcntl
import hashlib
import os
import shutil
from contextlib import suppress
from pathlib import Path

from solvers.rust.trace.copying import workspace_root

MAX_PROJECTS = 3


def work_folder(project: Path) -> Path:
    """Return the folder for a project's copy and builds, and remove all but the latest few others.

    Each version of the tracer's Rust sources gets a folder of its own.
    """
    identity = hashlib.sha256(bytes(workspace_root(project.resolve())))
    for source in sorted(Path(__file__).parent.glob("*.rs")):
        identity.update(source.read_bytes())
    cache = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
    folder = cache / "bugquarry" / "trace" / identity.hexdigest()[:16]
    _remove_old_folders(folder)
    return folder


def _remove_old_folders(current: Path) -> None:
    """A folder that another trace has locked stays."""
    locks = [lock for lock in current.parent.glob("*/lock") if lock.parent != current]
    locks.sort(key=lambda lock: lock.stat().st_mtime, reverse=True)
    for lock in locks[MAX_PROJECTS - 1 :]:
        with suppress(OSError), lock.open() as file:
            fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            shutil.rmtree(lock.parent)
