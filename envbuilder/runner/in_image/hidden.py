"""Putting the hidden tests in place, and undoing whatever a patch did to the other tests."""

from __future__ import annotations

import hashlib
import os
import re
import shutil
import subprocess
import tarfile
from pathlib import Path, PurePosixPath
from typing import Any

TESTBED = Path("/testbed")
_PLAIN_FILE = "100644"
_SUBMODULE = "160000"
_SUBMODULES_AS_BUILT = TESTBED / ".git/submodules.tar"


def git(*arguments: str, stdin: bytes = b"", index: Path | None = None) -> bytes:
    """Run git in the checkout, with none of its hooks, and return the output."""
    variables = dict(os.environ)
    if index:
        variables["GIT_INDEX_FILE"] = str(index)
    return subprocess.run(
        ["git", "-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null", *arguments],
        input=stdin,
        stdout=subprocess.PIPE,
        cwd=TESTBED,
        env=variables,
        check=True,
    ).stdout


def patched_paths(base: str) -> list[str]:
    """Return all that differs from the base, even ignored ones, unless the install made them."""
    changed = git("diff", "--name-only", "--no-renames", "--no-ext-diff", "-z", base, "--")
    added = git("ls-files", "-zo", "--exclude-from=.git/info/exclude", "--exclude=!__pycache__/")
    return _names(changed + added)


def is_hidden(name: str, test_spec: dict[str, Any], steering: re.Pattern[str]) -> bool:
    """Return whether a patch's changes to a file are undone before the tests run.

    That is so for the tests' own files, and for those that `steering` matches: files such as
    `conftest.py`, which decide how tests run.
    """
    if steering.search(name) and name not in test_spec["spared"]:
        return True
    file_and_folders = {name, *map(str, PurePosixPath(name).parents)}
    return not file_and_folders.isdisjoint(test_spec["hidden"])


def place_tests(test_spec: dict[str, Any], steering: re.Pattern[str], index: Path) -> None:
    """Make the tests' files what `test_patch` makes of the base, whatever stands there now.

    A file that is already right is left alone, so that nothing is compiled again for it.
    """
    base = test_spec["base_commit"]
    git("read-tree", base, index=index)
    test_patch = test_spec["test_patch"].encode()
    git("apply", "--cached", "--whitespace=nowarn", stdin=test_patch, index=index)
    names = _names(git("diff-index", "--cached", "--name-only", "-z", base, index=index))
    names += [name for name in patched_paths(base) if is_hidden(name, test_spec, steering)]
    entries = _index_entries(index)
    to_check_out = b""
    for name in sorted(set(names) - set(test_spec["inline_tests"])):
        mode, blob = entries.get(name, ("", ""))
        if mode == _SUBMODULE or (mode == _PLAIN_FILE and _holds(TESTBED / name, blob)):
            continue
        clear(TESTBED / name)
        if name in entries:
            to_check_out += os.fsencode(name) + b"\0"
    git("checkout-index", "--force", "-z", "--stdin", stdin=to_check_out, index=index)
    if _SUBMODULES_AS_BUILT.exists():
        _restore_submodules()


def _restore_submodules() -> None:
    """Undo what a patch did inside the submodules. Their files may be tests or expected output."""
    with tarfile.open(_SUBMODULES_AS_BUILT) as archive:
        members = archive.getmembers()
        known = {TESTBED / member.name for member in members}
        for member in members:  # A folder comes before its files.
            path = TESTBED / member.name
            if member.isdir() and path.is_dir() and not path.is_symlink():
                for added in set(path.iterdir()) - known:
                    clear(added)
            elif not _is_unchanged(path, member):
                clear(path)
                archive.extract(member, TESTBED)


def _is_unchanged(path: Path, member: tarfile.TarInfo) -> bool:
    if not member.isfile() or path.is_symlink() or not path.is_file():
        return False
    status = path.stat()
    return (status.st_size, int(status.st_mtime)) == (member.size, int(member.mtime))


def clear(path: Path) -> None:
    """Remove whatever is at a path: a file, a link or a folder."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    elif os.path.lexists(path):
        path.unlink()


def _index_entries(index: Path) -> dict[str, tuple[str, str]]:
    """Return the mode and the blob id of each file in an index."""
    entries = {}
    for line in _names(git("ls-files", "-sz", index=index)):
        details, _, name = line.partition("\t")
        mode, blob, _ = details.split()
        entries[name] = (mode, blob)
    return entries


def _names(listing: bytes) -> list[str]:
    return [os.fsdecode(name).rstrip("/") for name in listing.split(b"\0") if name]


def _holds(path: Path, blob: str) -> bool:
    """Return whether a path is a plain file, reached by no link, with exactly this content."""
    if not path.is_file() or path.resolve() != path or path.stat().st_mode & 0o100:
        return False
    data = path.read_bytes()
    algorithm = hashlib.sha256 if len(blob) == 64 else hashlib.sha1
    return algorithm(b"blob %d\0" % len(data) + data).hexdigest() == blob
