"""Fetching a remote into a bare repository, whatever git's defaults and the file system are."""

import os
import shutil
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.git import git, init_bare, is_bare_repository
from miners.clones.remote import Remote

_HEAD = "refs/bugquarry/head"
_CLASHING_REFS = "refs/bugquarry/aside"


def fetch_everything(path: Path, remote: Remote) -> None:
    """Fetch the default branch as HEAD, and every branch and tag."""
    remote_refs = remote.branches_and_tags(path)
    local_refs = _refs(path)
    if not local_refs:
        _initialize(path, remote, remote_refs)
    refspecs = [f"+HEAD:{_HEAD}", "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*"]
    for name in _clashing(local_refs, sorted(remote_refs)):
        commit = remote_refs[name]  # It is fetched under its hash, in place of its name.
        refspecs += [f"^{name}", f"{commit}:{_CLASHING_REFS}/{commit}"]
    remote.fetch(path, *dict.fromkeys(refspecs))


def fetch_newest(path: Path, remote: Remote) -> None:
    """Fetch only the last commit of the default branch, into an empty folder."""
    _initialize(path, remote, remote.branches_and_tags(path))
    remote.fetch(path, f"+HEAD:{_HEAD}", options=["--depth=1"])


def _initialize(path: Path, remote: Remote, remote_refs: dict[str, str]) -> None:
    """Make an empty repository with the remote's hash function, removing what a failure left."""
    if not remote_refs:
        raise InputError(f"{remote.shown} has no commits on its default branch.")
    for entry in path.iterdir():
        if entry.is_dir():
            shutil.rmtree(entry)
        elif not entry.name.startswith("bugquarry."):
            entry.unlink()
    init_bare(path, next(iter(remote_refs.values())))
    git(path, "symbolic-ref", "HEAD", _HEAD)


def _refs(path: Path) -> list[str]:
    if not is_bare_repository(path):
        return []
    return [os.fsdecode(name) for name in git(path, "for-each-ref", "--format=%(refname)").split()]


def _clashing(local_refs: list[str], remote_refs: list[str]) -> list[str]:
    """Return the new refs that would clash with others on a file system that ignores case.

    Examples are `Fix` beside `fix`, and `fix/crash` beside either.
    """
    files: set[str] = set()
    folders: set[str] = set()
    known = set(local_refs)
    clashing = []
    for name in dict.fromkeys(local_refs + remote_refs):
        folded = name.casefold()
        parents = {folded[:index] for index, letter in enumerate(folded) if letter == "/"}
        if name not in known and (folded in files or folded in folders or parents & files):
            clashing.append(name)
        else:
            files.add(folded)
            folders |= parents
    return clashing
