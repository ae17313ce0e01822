"""Putting the hidden tests in place, and undoing whatever a patch did to the other tests."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
from pathlib import Path, PurePosixPath
from typing import Any

TESTBED = Path("/testbed")


def git(*arguments: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
    return subprocess.run(
        ["git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", *arguments],
        input=stdin,
        stdout=subprocess.PIPE,
        cwd=TESTBED,
        env={**os.environ, **({"GIT_INDEX_FILE": str(index)} if index else {})},
        check=True,
    ).stdout


def patched_paths(base: str) -> list[str]:
    """All that differs from the base, ignored files included, but for what the install made."""
    changed = git("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", base, "--")
    added = git("ls-files", "-zo", "--exclude-from=.git/info/exclude", "--exclude=!__pycache__/")
    return _names(changed + added)


def is_hidden(name: str, test_spec: dict[str, Any], steering: re.Pattern[str]) -> bool:
    """Whether a file is the tests' or steers them, so that no patch has a say in it."""
    places = {name, *map(str, PurePosixPath(name).parents)}
    steers = bool(steering.search(name)) and name not in test_spec["spared"]
    return steers or not places.isdisjoint(test_spec["hidden"])


def place_tests(test_spec: dict[str, Any], steering: re.Pattern[str], index: Path) -> None:
    """Make the tests' files what `test_patch` makes of the base, whatever stands there now.

    A file that is already right is left alone, so that nothing is compiled again for it.
    """
    base = test_spec["base_commit"]
    git("read-tree", base, index=index)
    git(
        "apply",
        "--cached",
        "--whitespace=nowarn",
        stdin=test_spec["test_patch"].encode(),
        index=index,
    )
    names = _names(git("diff-index", "--cached", "--name-only", "-z", base, index=index))
    names += [name for name in patched_paths(base) if is_hidden(name, test_spec, steering)]
    listed = (entry.partition("\t") for entry in _names(git("ls-files", "-sz", index=index)))
    blobs = {name: entry.split()[:2] for entry, _, name in listed}
    wanted = b""
    for name in sorted(set(names) - set(test_spec["inline_tests"])):
        mode, blob = blobs.get(name, ("", ""))
        if mode != "100644" or not _holds(TESTBED / name, blob):
            clear(TESTBED / name)
            wanted += os.fsencode(name) + b"\0" if mode else b""
    git("checkout-index", "--force", "-z", "--stdin", stdin=wanted, index=index)


def clear(path: Path) -> None:
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name).rstrip("/") for name in listing.split(b"\0") if name]


def _holds(path: Path, blob: str) -> bool:
    if not path.is_file() or path.resolve() != path or path.stat().st_mode & 0o100:
        return False
    data = path.read_bytes()
    algorithm = hashlib.sha256 if len(blob) == 64 else hashlib.sha1
    return algorithm(b"blob %d\0" % len(data) + data).hexdigest() == blob
