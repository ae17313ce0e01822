"""Filling a bare repository of ours from a remote, whatever git's defaults and the file system."""

import os
import shutil
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.git import git, init_bare, is_bare_repository
from miners.clones.remote import Remote

_HEAD = "refs/bugquarry/head"
_SET_ASIDE = "refs/bugquarry/aside"


def fetch_everything(path: Path, remote: Remote) -> None:
    """Fetch the default branch as HEAD, and every branch and tag."""
    offered = remote.branches_and_tags(path)
    held = _refs(path)
    if not held:
        _start(path, remote, offered)
    refspecs = [f"+HEAD:{_HEAD}", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
    for name in _clashing(held, sorted(offered)):
        refspecs += [f"^{name}", f"{offered[name]}:{_SET_ASIDE}/{offered[name]}"]
    remote.fetch(path, *dict.fromkeys(refspecs))


def fetch_newest(path: Path, remote: Remote) -> None:
    """Fetch only the last commit of the default branch, into an empty folder."""
    _start(path, remote, remote.branches_and_tags(path))
    remote.fetch(path, f"+HEAD:{_HEAD}", options=["--depth=1"])


def _start(path: Path, remote: Remote, offered: dict[str, str]) -> None:
    """Make an empty repository with the remote's hash, in place of one that a failed fetch left."""
    if not offered:
        raise InputError(f"{remote.shown} has no commits on its default branch.")
    for entry in path.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        elif not entry.name.startswith("bugquarry."):
            entry.unlink()
    init_bare(path, next(iter(offered.values())))
    git(path, "symbolic-ref", "HEAD", _HEAD)


def _refs(path: Path) -> list[str]:
    if not is_bare_repository(path):
        return []
    return [os.fsdecode(name) for name in git(path, "for-each-ref", "--format=%(refname)").split()]


def _clashing(held: list[str], offered: list[str]) -> list[str]:
    """Return the new refs that cannot be files beside the others, where names ignore case.

    Such are `Fix` beside `fix`, and `fix/crash` beside either.
    """
    files: set[str] = set()
    folders: set[str] = set()
    known = set(held)
    clashing = []
    for name in dict.fromkeys(held + offered):
        folded = name.casefold()
        above = {folded[:index] for index, letter in enumerate(folded) if letter == "/"}
        if name not in known and (folded in files or folded in folders or above & files):
            clashing.append(name)
        else:
            files.add(folded)
            folders |= above
    return clashing
