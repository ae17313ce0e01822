"""Finding the commits of a candidate or a task again."""

import re
from contextlib import suppress
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.git import GitError, resolve_commit
from bugquarry.last_used import LastUsed
from bugquarry.records import Candidate, Task
from bugquarry.settings import Settings
from miners.clones.opening import REPO_NAME, open_repo
from miners.clones.remote import Throttled
from miners.clones.saved_bases import find_saved_base
from warehouse import queries


def commits_of(item: Candidate | Task) -> list[str]:
    """Return the commits that work on the item reads. A task carries its fix as a patch."""
    if isinstance(item, Candidate):
        return [item.base_commit, item.fix_commit]
    return [item.base_commit]


def clone_for(item: Candidate | Task, settings: Settings) -> Path:
    """Return a repository with the item's commits.

    That is the clone that was mined; or a task's saved base commit; or what `clone_url` gives.
    """
    clone = _mined_clone(item, settings.home)
    if clone:
        return clone
    if not re.fullmatch(REPO_NAME, item.repo):
        raise InputError(f"{item.repo} is no repository's name: the row was edited")
    saved_base = None
    if isinstance(item, Task):
        saved_base = find_saved_base(settings.home, item.repo, item.base_commit)
    if not saved_base:
        return _fetched_clone(item, settings)
    if settings.dask_scheduler:
        # A worker adds what it is sent to its clone, in which candidates need the whole history.
        with suppress(InputError, Throttled):
            clone = _fetched_clone(item, settings)
            if has_commits(clone, commits_of(item)):
                return clone
    return saved_base


def has_commits(clone: Path, commits: list[str]) -> bool:
    """Return whether a clone exists and has these commits. An evicted one may be half fetched."""
    try:
        return clone.is_dir() and all(resolve_commit(clone, commit) for commit in commits)
    except GitError:
        return False


def _fetched_clone(item: Candidate | Task, settings: Settings) -> Path:
    if item.repo.startswith("local/") and "clone_url" not in settings.model_fields_set:
        raise InputError(f"{item.repo} came from a local clone. Name it with --clone-url.")
    return open_repo(item.repo, settings, commits_of(item)).path


def _mined_clone(item: Candidate | Task, home: Path) -> Path | None:
    """Return the clone that the item was mined from, if it can still serve."""
    if isinstance(item, Candidate):
        mined: Candidate | None = item
    else:
        mined = queries.candidates_named(home, [item.instance_id]).get(item.instance_id)
    if not mined or not mined.clone:
        return None
    clone = Path(mined.clone)
    if clone.is_relative_to(home):
        LastUsed(home).use(clone)
    elif isinstance(item, Candidate) and clone.is_dir():
        return clone  # If the user's own clone lacks a commit, triage says which.
    return clone if has_commits(clone, commits_of(item)) else None
