"""Reading many commits from a clone at once, with one git process for each call."""

from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import NamedTuple

from bugquarry.clock import from_timestamp
from bugquarry.git import git


class Commit(NamedTuple):
    sha: str
    parents: list[str]
    date: datetime
    message: str


class CommitGraph:
    """Some commits and all their ancestors, read into memory. Each comes before its parents."""

    def __init__(self, clone: Path, tips: Iterable[str]) -> None:
        self.commits = read_commits(clone, tips, "--date-order")
        self._positions = {commit.sha: position for position, commit in enumerate(self.commits)}

    def __getitem__(self, sha: str) -> Commit:
        return self.commits[self._positions[sha]]

    def merged_by(self, merge: Commit) -> Iterator[Commit]:
        """Yield the commits that a merge brought in, newest first, as `git log MERGE^..MERGE^2`."""
        branch = {self._positions[parent] for parent in merge.parents[1:]}
        main_line = {self._positions[parent] for parent in merge.parents[:1]}
        while branch := branch - main_line:
            position = min(branch | main_line)
            commit = self.commits[position]
            side = branch if position in branch else main_line
            side.remove(position)
            side.update(self._positions[parent] for parent in commit.parents)
            if side is branch:
                yield commit


def resolve(clone: Path, names: Iterable[str], kind: str = "commit") -> dict[str, str]:
    """Return the full hash of the commit, or of its tree, for each name that the clone has."""
    distinct = list(dict.fromkeys(names))
    requests = _lines(f"{name}^{{{kind}}}" for name in distinct)
    output = git(clone, "cat-file", "--batch-check=%(objectname)", "--buffer", stdin=requests)
    replies = zip(distinct, output.decode().splitlines(), strict=True)
    # For a name that it cannot resolve, git replies "NAME missing".
    return {name: reply for name, reply in replies if " " not in reply}


def read_commits(clone: Path, revisions: Iterable[str], *options: str) -> list[Commit]:
    """Return what `git rev-list` lists for these revisions and options."""
    wanted = _lines(revisions)
    if not wanted:
        return []
    output_format = ("--encoding=UTF-8", "--format=%x00%H%x00%P%x00%ct%x00%B%x00")
    output = git(clone, "rev-list", *output_format, *options, "--stdin", "--", stdin=wanted)
    fields = output.decode(errors="replace").split("\0")
    rows = (fields[start : start + 4] for start in range(1, len(fields), 5))
    return [
        Commit(sha, parents.split(), from_timestamp(int(timestamp or 0)), message.strip())
        for sha, parents, timestamp, message in rows
    ]


def _lines(texts: Iterable[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()
