"""Finding the commits of a candidate or a task again."""

import re
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.git import GitError, resolve_commit
from bugquarry.records import Candidate, Task
from bugquarry.settings import Settings
from bugquarry.usage import Usage
from miners.clones import REPO_NAME, open_repo
from warehouse import queries


def commits_of(item: Candidate | Task) -> list[str]:
    return [item.base_commit, *([item.fix_commit] if isinstance(item, Candidate) else [])]


def clone_for(item: Candidate | Task, settings: Settings) -> Path:
    """The clone that was mined, unless it is gone, or `clone_url` is set for a task."""
    given = "clone_url" in settings.model_fields_set
    mined = item if isinstance(item, Candidate) else None
    if not (mined or given):
        mined = queries.candidates_named(settings.home, [item.instance_id]).get(item.instance_id)
    if mined and mined.clone:
        if ours := (clone := Path(mined.clone)).is_relative_to(settings.home):
            Usage(settings.home).use(clone)
        if clone.is_dir() and (not ours or _holds(clone, commits_of(item))):
            return clone
    if item.repo.startswith("local/") and not given:
        raise InputError(f"{item.repo} came from a local clone. Name it with --clone-url.")
    if not re.fullmatch(REPO_NAME, item.repo):
        raise InputError(f"{item.repo} is no repository's name: the row was edited")
    return open_repo(item.repo, settings, commits_of(item)).path


def _holds(clone: Path, commits: list[str]) -> bool:
    """After an eviction, it may be on its way back, or be back without some."""
    try:
        return all(resolve_commit(clone, commit) for commit in commits)
    except GitError:
        return False
