"""Splitting tasks into a training set and a test set that share no repository."""

import hashlib
from collections import Counter
from collections.abc import Collection, Mapping

from bugquarry.errors import UsageError
from bugquarry.records import Record


class TrainTestSplit(Record):
    """The ids of the training and test tasks, and their repositories."""

    train: list[str]
    test: list[str]
    train_repos: list[str]
    test_repos: list[str]


def split_tasks(
    repos: Mapping[str, str], share: float, held_out: Collection[str] = ()
) -> TrainTestSplit:
    """Split the tasks, given the repository of each.

    The test set is the `held_out` repositories, or if none is named, about `share` of the tasks.
    """
    sizes = Counter(map(_project, repos.values()))
    if len(sizes) < 2:
        raise UsageError("distill needs tasks of two repositories or more. Mine another.")
    unknown = [repo for repo in held_out if _project(repo) not in sizes]
    if unknown:
        raise UsageError(f"No task is of {unknown[0]}. Name one such as {min(repos.values())}.")
    tested = set(map(_project, held_out)) or _pick_projects(sizes, share * len(repos))
    if len(tested) == len(sizes):
        raise UsageError("--test-repo leaves nothing to learn from. Name fewer.")
    test = {name: repo for name, repo in repos.items() if _project(repo) in tested}
    train = {name: repo for name, repo in repos.items() if name not in test}
    return TrainTestSplit(
        train=sorted(train, key=_shuffle_key),
        test=sorted(test),
        train_repos=sorted(set(train.values())),
        test_repos=sorted(set(test.values())),
    )


def _pick_projects(sizes: Counter[str], wanted: float) -> set[str]:
    """Return some projects, but not all, that have about `wanted` tasks together."""
    chosen: set[str] = set()
    for project in sorted(sizes, key=_shuffle_key):
        if sizes[project] < 2 * wanted and len(chosen) + 1 < len(sizes):
            chosen.add(project)
            wanted -= sizes[project]
    return chosen or {min(sizes, key=lambda project: (sizes[project], _shuffle_key(project)))}


def _project(repo: str) -> str:
    """Return a repository's name without its owner, so that a fork is the same project."""
    return repo.rpartition("/")[2].lower()


def _shuffle_key(name: str) -> bytes:
    return hashlib.sha256(name.encode()).digest()
