"""The commits before and after a pull request, however it was merged.

GitHub's own `base.sha` is not reliably either.
"""

from collections.abc import Callable

from bugquarry.git import git, resolve_commit
from bugquarry.patches import Change
from miners.clones import Clone
from miners.github.issues import Unpaired
from miners.github.pulls import Pull


def base_and_fix(pull: Pull, clone: Clone, fetch_head: Callable[[], None]) -> tuple[str, str]:
    """With M the merge commit, the base is M^1, but M~N where N commits were rebased."""
    merge = pull.merge_commit
    if len(pull.parents) > 1 or pull.commit_count == 1:
        # A branch that merged the main line, and was then pushed to it, has itself as M^1.
        return next((p for p in pull.parents if p not in pull.commits), pull.parents[0]), merge
    listing = ("rev-list", "--first-parent", f"--max-count={pull.commit_count}", f"{merge}^")
    bases = git(clone.path, *listing).decode().split()
    if not resolve_commit(clone.path, pull.head_commit):
        fetch_head()
    # Only the patches tell a squash from a rebase, which also drops empty commits and merges.
    if fork := _fork_point(pull, clone):
        wanted = _patch_id(clone, fork, pull.head_commit)
        if base := next((b for b in bases if _patch_id(clone, b, merge) == wanted), None):
            return base, merge
    for base in bases:
        if Change(clone.path, base, merge).line_count() == pull.lines:
            return base, merge
    if fork:
        return fork, pull.head_commit
    raise Unpaired("its base cannot be told, as the clone lacks refs/pull/*")


def _fork_point(pull: Pull, clone: Clone) -> str | None:
    """A head that was pushed to the main line as it was has none."""
    if pull.head_commit == pull.merge_commit or not resolve_commit(clone.path, pull.head_commit):
        return None
    found = git(clone.path, "merge-base", pull.parents[0], pull.head_commit, accept=(0, 1))
    return found.decode().strip() or None


def _patch_id(clone: Clone, before: str, after: str) -> bytes:
    """Without context, which other changes on the main line may have altered."""
    patch = git(clone.path, "diff-tree", "-r", "-p", "-U0", "--binary", before, after)
    return git(clone.path, "patch-id", "--stable", stdin=patch)[:40]
