"""Making Cargo build the checkout as it is now, whatever the files' modification times say."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from envbuilder.runner.in_image.hidden import TESTBED

TARGET_DIR = Path("/opt/target")
_LAST_RUN = TARGET_DIR / "last-run"
_HASH_GLOB = "[0-9a-f]" * 16


@contextmanager
def fresh_builds(packages: Iterable[str]) -> Iterator[None]:
    """Discard what the checkout's packages built from files that have changed since the last run.

    Cargo goes by modification times, which a copied file can keep. We go by change times.
    """
    changed = _files_changed_since_last_run()
    for path in changed:
        if path.is_file():
            os.utime(path)
    # A build script or a macro may read any other file without telling Cargo.
    has_other_inputs = any(path.suffix != ".rs" for path in changed)
    if has_other_inputs or not _LAST_RUN.exists():
        for package in packages:
            _discard_build(package)
    TARGET_DIR.mkdir(exist_ok=True)
    _LAST_RUN.touch()
    yield
    _LAST_RUN.touch()  # What the run itself wrote is no reason to build again.


def _discard_build(package: str) -> None:
    for kind in (".fingerprint", "build"):
        for folder in TARGET_DIR.glob(f"*/{kind}/{package}-{_HASH_GLOB}"):
            shutil.rmtree(folder)


def _files_changed_since_last_run() -> list[Path]:
    if not _LAST_RUN.exists():
        return []
    newer = ["!", "-type", "d", "!", "-name", "Cargo.lock", "-cnewer", str(_LAST_RUN), "-print0"]
    command = ["find", str(TESTBED), "-name", ".git", "-prune", "-o", *newer]
    names = subprocess.run(command, capture_output=True).stdout.split(b"\0")
    return [Path(os.fsdecode(name)) for name in names if name]
