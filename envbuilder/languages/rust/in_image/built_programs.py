"""Putting programs where integration tests expect them after a plain `cargo test`."""

from __future__ import annotations

import os
import re
from contextlib import suppress
from pathlib import Path

from envbuilder.languages.rust.in_image.freshness import TARGET_DIR
from envbuilder.languages.rust.in_image.processes import run_process
from envbuilder.runner.in_image.hidden import TESTBED

_USUAL_FOLDER = re.compile(rb'target/debug|"debug"')
_BUILD_OUTPUT = re.compile(rb'target/debug|"debug"|current_exe')
_EXAMPLES = re.compile(rb'debug/examples|"examples"')


def provide(test_command: list[str], folder: Path, tests_folder: Path) -> None:
    """Link `target` to the build, and build the examples, if the tests' code looks for them.

    `test_command` runs one integration test of the package in `folder`.
    """
    sources = [path.read_bytes() for path in tests_folder.rglob("*.rs") if path.is_file()]
    if any(_USUAL_FOLDER.search(source) for source in sources):
        for place in (folder, TESTBED):
            with suppress(FileExistsError):
                (place / "target").symlink_to(TARGET_DIR)
    if any(_BUILD_OUTPUT.search(source) and _EXAMPLES.search(source) for source in sources):
        features = test_command[test_command.index("--test") + 2 :]
        run_process(["cargo", "build", "--examples", *features], folder, os.environ)
