"""Parting tasks into a training side and a test side that share no repository."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping

from bugquarry.errors import UsageError
from bugquarry.records import Record


class Split(Record):
    train: list[str]
    test: list[str]
    train_repos: list[str]
    test_repos: list[str]


def split_tasks(repos: Mapping[str, str], share: float, held_out: Collection[str] = ()) -> Split:
    """`repos` has each task's. Unless some are `held_out`, the test side gets about `share`."""
    sizes = Counter(map(_project, repos.values()))
    if len(sizes) < 2:
        raise UsageError("distill needs tasks of two repositories or more. Mine another.")
    if unknown := [repo for repo in held_out if _project(repo) not in sizes]:
        raise UsageError(f"No task is of {unknown[0]}. Name one such as {min(repos.values())}.")
    tested = set(map(_project, held_out)) or _nearest(sizes, share * len(repos))
    if len(tested) == len(sizes):
        raise UsageError("--test-repo leaves nothing to learn from. Name fewer.")
    test = {name: repo for name, repo in repos.items() if _project(repo) in tested}
    train = {name: repo for name, repo in repos.items() if name not in test}
    return Split(
        train=sorted(train, key=_shuffled),
        test=sorted(test),
        train_repos=sorted(set(train.values())),
        test_repos=sorted(set(test.values())),
    )


def _nearest(sizes: Counter[str], wanted: float) -> set[str]:
    chosen: set[str] = set()
    for project in sorted(sizes, key=_shuffled):
        if sizes[project] < 2 * wanted and len(chosen) + 1 < len(sizes):
            chosen.add(project)
            wanted -= sizes[project]
    return chosen or {min(sizes, key=lambda project: (sizes[project], _shuffled(project)))}


def _project(repo: str) -> str:
    """A fork, or a repository that has moved to another owner, is the same project."""
    return repo.rpartition("/")[2].lower()


def _shuffled(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()
