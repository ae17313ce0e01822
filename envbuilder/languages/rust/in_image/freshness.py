"""Making Cargo build the checkout as it is now, whatever the files' modification times say."""

import os
import shutil
import subprocess
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from envbuilder.runner.in_image.hidden import TESTBED

TARGET = Path("/opt/target")
_STAMP = TARGET / "last-run"
_HASH = "[0-9a-f]" * 16


@contextmanager
def fresh_builds(packages: Iterable[str]) -> Iterator[None]:
    """Discard what the checkout's packages built from files that have changed since the last run.

    Cargo goes by modification times, which a copied file can keep. Change times it cannot keep.
    """
    changed = _changed_since_the_last_run()
    for path in changed:
        if path.is_file():
            os.utime(path)
    # A build script or a macro may read any other file without telling Cargo.
    has_other_inputs = any(path.suffix != ".rs" for path in changed)
    if has_other_inputs or not _STAMP.exists():
        for name in packages:
            for kind in (".fingerprint", "build"):
                for folder in TARGET.glob(f"*/{kind}/{name}-{_HASH}"):
                    shutil.rmtree(folder)
    TARGET.mkdir(exist_ok=True)
    _STAMP.touch()
    yield
    _STAMP.touch()  # What the run itself wrote is no reason to build again.


def _changed_since_the_last_run() -> list[Path]:
    if not _STAMP.exists():
        return []
    newer = ["!", "-type", "d", "!", "-name", "Cargo.lock", "-cnewer", str(_STAMP), "-print0"]
    command = ["find", str(TESTBED), "-name", ".git", "-prune", "-o", *newer]
    names = subprocess.run(command, capture_output=True).stdout.split(b"\0")
    return [Path(os.fsdecode(name)) for name in names if name]
