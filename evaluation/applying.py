"""Applying a patch as agents write them, to the index of a scratch repository."""

import os
from collections.abc import Callable, Collection
from typing import NamedTuple

from bugquarry.git import GitError, Tree, git, split_paths
from bugquarry.patches import Change
from bugquarry.paths import folders_above
from bugquarry.text import storable
from evaluation.diffs import Part, parts_of


class DoesNotApply(Exception):
    pass


class Applied(NamedTuple):
    change: Change
    paths: list[str]
    left_out: list[str]
    """The files whose part of the patch could not be used, and that the fix can do without."""

    @property
    def patch(self) -> str:
        """Exact, so that `git apply` takes it."""
        return self.change.patch(["."])


def apply_patch(
    base: Tree, patch: str, is_code: Callable[[str], bool], made: Collection[str] = ()
) -> Applied:
    """`made` names what the install added to the checkout, which stays as the image has it."""
    clone, made = base.clone, set(made)

    def is_made(path: str) -> bool:
        return not made.isdisjoint([path, *folders_above(path)])

    def changed() -> list[str]:
        return split_paths(git(clone, "diff-index", "--cached", "--name-only", "-z", base.commit))

    git(clone, "read-tree", base.commit)
    parts, left_out = parts_of(patch)
    complaint = None
    whole = "".join(part.text for part in parts)
    if not all(part.prefixed for part in parts) or _try_to_apply(base, whole):
        for part in parts:
            if refusal := _apply_somehow(base, part):
                if is_code(part.path) and not is_made(part.path):
                    raise DoesNotApply(f"{part.path}: " + refusal.removeprefix(f"{part.path}: "))
                complaint = complaint or refusal
                left_out.append(part.path)
    left_out += (taken := list(filter(is_made, changed())))
    removals = b"".join(b"0 %s\t%s\0" % (b"0" * len(base.commit), os.fsencode(p)) for p in taken)
    git(clone, "update-index", "-z", "--index-info", stdin=removals)
    if not (paths := changed()):
        raise DoesNotApply(complaint or "it changes no file")
    tree = git(clone, "write-tree", "--missing-ok").decode().strip()
    change = Change(clone, base.commit, tree)
    return Applied(change, paths, list(map(storable, left_out)))


def _apply_somehow(base: Tree, part: Part) -> str | None:
    """About as forgiving as the `patch --fuzz=5` of SWE-bench's harness. Returns why not."""
    strip = f"-p{int(part.prefixed)}"
    if refusal := _try_to_apply(base, part.text, strip):
        for context in ("-C1", "-C0") if part.anchored else ("-C1",):
            if not _try_to_apply(base, part.text, strip, "--ignore-whitespace", context):
                return None
    return refusal


def _try_to_apply(base: Tree, patch: str, *options: str) -> str | None:
    """Returns why not."""
    try:
        git(base.clone, "apply", "--cached", "--whitespace=nowarn", *options, stdin=patch.encode())
    except GitError as error:
        return str(error).removeprefix("git says: ").removeprefix("error: ")
    return None
