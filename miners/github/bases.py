"""Finding the commits before and after a pull request's own change, however it was merged.

GitHub's `base.sha` is not reliably the base. Nor is its `mergeCommit` always the fix: a stack
of pull requests lands at once, and each of them may report the commit that holds them all.
"""

from collections.abc import Callable
from pathlib import Path

from bugquarry.git import git
from bugquarry.patches import Change
from miners import messages
from miners.github.issues import UnusablePull
from miners.github.pulls import PullRequest


def base_and_fix(pull: PullRequest, clone: Path, fetch_head: Callable[[], None]) -> tuple[str, str]:
    """Return two commits that differ by this pull request alone, or raise `UnusablePull`."""
    if len(pull.parents) > 1:
        base, fix = _of_merge_commit(pull, clone, fetch_head)
    else:
        base, fix = _of_squash_or_rebase(pull, clone, fetch_head)
    for stacked in pull.built_on:
        if not any(
            _is_in_history_of(clone, commit, base) for commit in (stacked.head, stacked.merge)
        ):
            raise UnusablePull(f"it holds the commits of #{stacked.number} too")
    return base, fix


def _of_merge_commit(
    pull: PullRequest, clone: Path, fetch_head: Callable[[], None]
) -> tuple[str, str]:
    """Return M^1 and the merge commit M, or the branch's own ends if M brought in other work."""
    merge = pull.merge_commit
    # A branch that merged the main line, and was then pushed to it, has itself as M^1.
    main_line = [parent for parent in pull.parents if parent not in pull.commits]
    base = main_line[0] if main_line else pull.parents[0]
    brought_in = set(_rev_list(clone, merge, f"^{base}")) - {merge}
    unlisted = pull.commit_count - len(pull.commits)
    if len(brought_in - set(pull.commits)) <= unlisted:
        return base, merge
    if not _has_commit(clone, pull.head_commit):
        fetch_head()
    fork = _fork_point(pull, clone)
    if not fork:
        raise UnusablePull(
            "it landed together with other commits, and its own cannot be told apart"
        )
    return fork, pull.head_commit


def _of_squash_or_rebase(
    pull: PullRequest, clone: Path, fetch_head: Callable[[], None]
) -> tuple[str, str]:
    """Return the base and the landed commit M. The base is M^1, or M~N for N rebased commits."""
    merge = pull.merge_commit
    named = messages.pull_number(pull.merge_message)
    repeats_a_message = pull.merge_message in pull.commit_messages
    if (named == pull.number and not repeats_a_message) or (
        pull.commit_count == 1 and repeats_a_message
    ):
        return pull.parents[0], merge
    bases = _rev_list(clone, "--first-parent", f"--max-count={pull.commit_count}", f"{merge}^")
    if not _has_commit(clone, pull.head_commit):
        fetch_head()
    # Only the patches tell a squash from a rebase, which also drops empty commits and merges.
    fork = _fork_point(pull, clone)
    if fork:
        wanted = _patch_id(clone, fork, pull.head_commit)
        for base in bases:
            if _patch_id(clone, base, merge) == wanted:
                return base, merge
    # Two changes may have the same size, so sizes decide only if nothing speaks against M.
    names_another_pull = named not in (None, pull.number, *pull.issues)
    if repeats_a_message or not (fork or names_another_pull):
        for base in bases:
            if Change(clone, base, merge).line_count() == pull.lines:
                return base, merge
    if fork:
        return fork, pull.head_commit
    raise UnusablePull("its base cannot be told, as the clone lacks refs/pull/*")


def _fork_point(pull: PullRequest, clone: Path) -> str | None:
    """Return the newest commit in the pull request's history that is not its own, if one is."""
    head = pull.head_commit
    if not _has_commit(clone, head):
        return None
    starts: set[str] = set()
    if pull.commit_count == len(pull.commits):
        parents = _rev_list(clone, "--no-walk", "--parents", "--ignore-missing", *pull.commits)
        starts = set(parents) - set(pull.commits)
    # GitHub may still list commits that have since reached the main line by another way.
    if head != pull.merge_commit:
        shared = git(clone, "merge-base", pull.parents[0], head, accept=(0, 1)).decode().split()
        starts |= set(shared) - {head}
    if not starts:
        return None
    newest = git(clone, "merge-base", "--independent", *starts).decode().split()
    if len(newest) > 1 or len(_rev_list(clone, head, f"^{newest[0]}")) > pull.commit_count:
        return None
    return newest[0]


def _has_commit(clone: Path, commit: str) -> bool:
    """Return whether the clone has a commit, without making a partial clone download it."""
    options = ("--no-walk", "--ignore-missing", "--missing=allow-any")
    if not commit:
        return False
    return bool(_rev_list(clone, *options, commit))


def _is_in_history_of(clone: Path, commit: str, tip: str) -> bool:
    return _has_commit(clone, commit) and not _rev_list(clone, "-1", commit, f"^{tip}")


def _rev_list(clone: Path, *arguments: str) -> list[str]:
    return git(clone, "rev-list", *arguments, "--").decode().split()


def _patch_id(clone: Path, before: str, after: str) -> bytes:
    """Return git's id of a diff without its context, which other changes may have altered."""
    patch = git(clone, "diff-tree", "-r", "-p", "-U0", "--binary", before, after)
    return git(clone, "patch-id", "--stable", stdin=patch).partition(b" ")[0]
