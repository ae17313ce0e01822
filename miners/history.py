"""The fixes in a clone's history: squash merges, merge commits and plain commits."""

import re
from collections.abc import Collection, Iterator
from datetime import UTC, datetime
from itertools import islice
from typing import NamedTuple

from bugquarry.errors import InputError
from bugquarry.git import git, resolve_commit
from bugquarry.records import Candidate, instance_id
from miners import messages
from miners.clones import Clone

_BRANCH_COMMITS = 50
_SYNC_MERGE = re.compile(
    r"Merge (remote-tracking )?branch '(\w+/)?(main|master|trunk|develop)'|Merge branch '.*' of "
)


class Commit(NamedTuple):
    sha: str
    parents: list[str]
    date: datetime
    message: str


def find_fixes(
    clone: Clone,
    *,
    pulls: Collection[int] = (),
    since: datetime | None = None,
    limit: int | None = None,
) -> list[Candidate]:
    """Every change that landed on the checked-out branch, newest first."""
    if git(clone.path, "rev-parse", "--is-shallow-repository").strip() == b"true":
        mend = "Run `git fetch --unshallow` in it."
        raise InputError(f"{clone.path} is a shallow clone, with its history cut off. {mend}")
    if not resolve_commit(clone.path, "HEAD"):
        raise InputError(f"{clone.path} is empty: its HEAD has no commits. Name a full clone.")
    landed = list(_landed(log := read_log(clone, "HEAD")))
    places = {commit.sha: place for place, commit in enumerate(log)}
    # A number belongs to its oldest commit, so that no id moves as the history grows.
    owners = {messages.pull_number(commit.message): commit.sha for commit in landed}
    fixes: list[Candidate] = []
    for commit in landed:
        number = messages.pull_number(commit.message)
        number = number if owners[number] == commit.sha else None
        if (not pulls or number in pulls) and (not since or commit.date >= since):
            branch = list(islice(_merged_by(commit, log, places), _BRANCH_COMMITS))
            fixes.append(candidate_of(clone, commit.parents[0], commit, number, branch))
            if len(fixes) == limit:
                break
    return fixes


def candidate_of(
    clone: Clone,
    base: str,
    fix: Commit,
    pull_number: int | None,
    branch: list[Commit] | None = None,
) -> Candidate:
    """`branch` is what a merge brought in, newest first, if the caller knows it."""
    if branch is None and fix.parents[1:]:
        newest = f"--max-count={_BRANCH_COMMITS}"
        branch = read_log(clone, newest, "--no-merges", f"{fix.parents[0]}..{fix.sha}")
    said = [fix.message, *(commit.message for commit in reversed(branch or []))]
    words = messages.statement(fix.message) or "\n\n".join(map(messages.statement, said)).strip()
    issues = {number for text in said for number in messages.issue_numbers(text)}
    return Candidate(
        instance_id=instance_id(clone.repo, pull_number, fix.sha),
        repo=clone.repo,
        base_commit=base,
        fix_commit=fix.sha,
        pull_number=pull_number,
        issue_numbers=sorted(issue for issue in issues if issue != pull_number),
        problem_statement=words,
        merged_at=fix.date,
        clone=str(clone.path),
    )


def read_log(clone: Clone, *selection: str) -> list[Commit]:
    form = ("--date-order", "--encoding=UTF-8", "--format=%x00%H%x00%P%x00%ct%x00%B%x00")
    fields = (
        git(clone.path, "rev-list", *form, *selection, "--").decode(errors="replace").split("\0")
    )
    rows = (fields[at : at + 4] for at in range(1, len(fields), 5))
    return [
        Commit(sha, parents.split(), datetime.fromtimestamp(int(seconds or 0), UTC), text.strip())
        for sha, parents, seconds, text in rows
    ]


def _merged_by(merge: Commit, log: list[Commit], places: dict[str, int]) -> Iterator[Commit]:
    """As `git log --no-merges MERGE^..MERGE^2`. In `log`, each commit is before its parents."""
    own = {places[parent] for parent in merge.parents[1:]}
    older = {places[merge.parents[0]]}
    while own := own - older:
        commit = log[place := min(own | older)]
        side = own if place in own else older
        side.remove(place)
        side.update(places[parent] for parent in commit.parents)
        if side is own and not commit.parents[1:]:
            yield commit


def _landed(log: list[Commit]) -> Iterator[Commit]:
    """The main line and every pull request. A merged branch's own commits count as its merge.

    A merge such as `git pull` makes is no change of its own: both its sides are main line.
    """
    main_line = {log[0].sha}
    for commit in log:
        is_pull = messages.pull_number(commit.message) is not None
        syncs = len(commit.parents) > 1 and not is_pull and _SYNC_MERGE.match(commit.message)
        if commit.sha in main_line:
            main_line.update(commit.parents if syncs else commit.parents[:1])
        if commit.parents and not syncs and (is_pull or commit.sha in main_line):
            yield commit
