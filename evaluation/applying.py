"""Applying a patch as agents write them, to the index of a scratch repository."""

import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from bugquarry.git import GitError, Tree, git, split_paths
from bugquarry.patches import Change
from bugquarry.paths import folders_above
from bugquarry.text import storable
from evaluation.diffs import FileDiff, binary_stubs, file_diffs


class DoesNotApply(Exception):
    """A part of the patch that matters cannot be applied. The message says why."""


class Applied(NamedTuple):
    """What a patch turned out to change."""

    change: Change
    paths: list[str]
    left_out: list[str]
    """The files whose diff could not be used, and that the fix can do without."""

    @property
    def patch(self) -> str:
        """Return the change as an exact patch, which `git apply` takes."""
        return self.change.patch(["."])


def apply_patch(
    base: Tree, patch: str, is_code: Callable[[str], bool], installed: Collection[str] = ()
) -> Applied:
    """Apply as much of a patch as can be used. Raise `DoesNotApply` if any of its code cannot.

    `installed` names what the install added to the checkout, which stays as the image has it.
    """
    installed_paths = set(installed)

    def is_installed(path: str) -> bool:
        return not installed_paths.isdisjoint([path, *folders_above(path)])

    git(base.clone, "read-tree", base.commit)
    diffs = file_diffs(patch)
    left_out = binary_stubs(patch)
    refusals = []
    if not _apply_together(base, diffs):
        for diff in diffs:
            try:
                _apply_with_fuzz(base, diff)
            except DoesNotApply as refusal:
                if is_code(diff.path) and not is_installed(diff.path):
                    cause = str(refusal).removeprefix(f"{diff.path}: ")
                    raise DoesNotApply(f"{diff.path}: {cause}") from None
                refusals.append(refusal)
                left_out.append(diff.path)

    overwritten = [path for path in _changed_paths(base) if is_installed(path)]
    _remove_from_index(base, overwritten)
    left_out += overwritten

    paths = _changed_paths(base)
    if not paths:
        raise refusals[0] if refusals else DoesNotApply("it changes no file")
    tree = git(base.clone, "write-tree", "--missing-ok").decode().strip()
    change = Change(base.clone, base.commit, tree)
    return Applied(change, paths, [storable(path) for path in left_out])


def _apply_together(base: Tree, diffs: list[FileDiff]) -> bool:
    """Apply all the diffs exactly or none of them, and return which."""
    if not all(diff.prefixed for diff in diffs):
        return False
    return _try_to_apply(base, "".join(diff.text for diff in diffs))


def _apply_with_fuzz(base: Tree, diff: FileDiff) -> None:
    """Apply one diff, about as forgivingly as the `patch --fuzz=5` of SWE-bench's harness."""
    strip = "-p1" if diff.prefixed else "-p0"
    contexts = ["-C1"]
    if diff.anchored:
        contexts.append("-C0")
    try:
        _git_apply(base, diff.text, strip)
    except DoesNotApply:
        for context in contexts:
            if _try_to_apply(base, diff.text, strip, "--ignore-whitespace", context):
                return
        raise


def _try_to_apply(base: Tree, patch: str, *options: str) -> bool:
    try:
        _git_apply(base, patch, *options)
    except DoesNotApply:
        return False
    return True


def _git_apply(base: Tree, patch: str, *options: str) -> None:
    try:
        git(base.clone, "apply", "--cached", "--whitespace=nowarn", *options, stdin=patch.encode())
    except GitError as error:
        cause = str(error).removeprefix("git says: ").removeprefix("error: ")
        raise DoesNotApply(cause) from None


def _changed_paths(base: Tree) -> list[str]:
    return split_paths(git(base.clone, "diff-index", "--cached", "--name-only", "-z", base.commit))


def _remove_from_index(base: Tree, paths: list[str]) -> None:
    no_object = b"0" * len(base.commit)
    entries = b"".join(b"0 %s\t%s\0" % (no_object, os.fsencode(path)) for path in paths)
    git(base.clone, "update-index", "-z", "--index-info", stdin=entries)
