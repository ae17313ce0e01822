"""Applying a patch as agents write them, to the index of a scratch repository."""

import os
import re
from collections.abc import Callable, Collection
from typing import NamedTuple

from bugquarry.git import GitError, Tree, git, split_paths
from bugquarry.patches import Change
from bugquarry.paths import folders_above

_LOOSE = ("--recount", "--ignore-whitespace")
_WAYS = ((), ("-p0",), _LOOSE, (*_LOOSE, "-C1"), (*_LOOSE, "-C0"))
"""The last is about as forgiving as the `patch --fuzz=5` of SWE-bench's harness."""
_GIT_SECTION = re.compile(r"(?m)^(?=diff --git )")
_PLAIN_SECTION = re.compile(r"(?m)^(?=--- .*\n\+\+\+ )")
_PATH = re.compile(
    r'(?m)^(?:diff --git .* "?b/|(?:---|\+\+\+) (?!/dev/null)"?(?:[ab]/)?)([^\t\r\n"]+)'
)
_NO_CONTENT = re.compile(r"(?m)^Binary files .* differ\r?$")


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
    sections = _sections(patch)
    left_out = [_path(section) for section in sections if _NO_CONTENT.search(section)]
    sections = [section for section in sections if not _NO_CONTENT.search(section)]
    complaint = _refusal(base, "".join(sections), _WAYS[:1])
    for section in sections if complaint else ():
        if refusal := _refusal(base, section, _WAYS):
            if is_code(path := _path(section)) and not is_made(path):
                raise DoesNotApply(f"{path}: {refusal}")
            left_out.append(path)
    left_out += (taken := list(filter(is_made, changed())))
    removals = b"".join(b"0 %s\t%s\0" % (b"0" * len(base.commit), os.fsencode(p)) for p in taken)
    git(clone, "update-index", "-z", "--index-info", stdin=removals)
    if not (paths := changed()):
        raise DoesNotApply(complaint if sections and complaint else "it changes no file")
    tree = git(clone, "write-tree", "--missing-ok").decode().strip()
    change = Change(clone, base.commit, tree)
    return Applied(change, paths, [path.encode(errors="replace").decode() for path in left_out])


def _sections(patch: str) -> list[str]:
    """One for each file. A patch that an editor saved with CRLF has it in its headers too."""
    if re.search(r"(?m)^(diff --git|\+\+\+) .*\r$", patch) and not re.search(r"[^\r]\n", patch):
        patch = patch.replace("\r\n", "\n")
    patch += "" if patch.endswith("\n") else "\n"
    return (_GIT_SECTION if _GIT_SECTION.search(patch) else _PLAIN_SECTION).split(patch)[1:]


def _path(section: str) -> str:
    found = _PATH.search(section)
    return found[1] if found else "(no name)"


def _refusal(base: Tree, patch: str, ways: tuple[tuple[str, ...], ...]) -> str | None:
    """Why git refuses the patch as it is, unless one of the ways applies it."""
    first = None
    for way in ways:
        try:
            git(base.clone, "apply", "--cached", "--whitespace=nowarn", *way, stdin=patch.encode())
        except GitError as error:
            first = first or str(error).removeprefix("git says: ").removeprefix("error: ")
        else:
            return None
    return first
