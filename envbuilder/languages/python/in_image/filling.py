"""The committed files that a project's install writes over, such as a placeholder for a table.

The checkout keeps them as they were committed, so that patches apply and diffs are clean. The
image has the install's versions aside, and they are in place only while tests run.
"""

from __future__ import annotations

import contextlib
import shutil
from collections.abc import Iterator
from pathlib import Path

from envbuilder.runner.in_image import hidden
from envbuilder.runner.in_image.hidden import TESTBED

FILLED = Path("/opt/project/filled")


def filled_files() -> list[str]:
    """Return their paths in the checkout."""
    return [str(path.relative_to(FILLED)) for path in FILLED.rglob("*") if path.is_file()]


def keep_aside(name: str) -> None:
    """Take what a new build has written into a file as the install's version."""
    if (TESTBED / name).is_file():
        (FILLED / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(TESTBED / name, FILLED / name)


@contextlib.contextmanager
def in_place(base_commit: str) -> Iterator[None]:
    """Give each file the install's content until the block ends, unless a patch has changed it."""
    names = set(filled_files())
    if names:
        names -= set(hidden.patched_paths(base_commit))
    committed = {name: (TESTBED / name).read_bytes() for name in names}
    for name in names:
        shutil.copyfile(FILLED / name, TESTBED / name)
    yield
    for name, content in committed.items():
        with contextlib.suppress(OSError):  # A test may have removed its folder.
            (TESTBED / name).write_bytes(content)
