"""Finding the fixes in a clone's history: squash merges, merge commits and plain commits."""

import re
from collections.abc import Collection, Iterable, Iterator
from datetime import datetime
from itertools import islice

from bugquarry.errors import InputError
from bugquarry.git import git, resolve_commit
from bugquarry.records import Candidate, instance_id
from miners import messages
from miners.clones.opening import Clone
from miners.commits import Commit, CommitGraph

_MAX_BRANCH_MESSAGES = 50
_SYNC_MERGE = re.compile(
    r"Merge (remote-tracking )?branch '(\w+/)?(main|master|trunk|develop)'|Merge branch '.*' of "
)


def find_fixes(
    clone: Clone,
    *,
    pulls: Collection[int] = (),
    since: datetime | None = None,
    limit: int | None = None,
) -> list[Candidate]:
    """Return every change that landed on the checked-out branch, newest first."""
    if git(clone.path, "rev-parse", "--is-shallow-repository").strip() == b"true":
        remedy = "Run `git fetch --unshallow` in it."
        raise InputError(f"{clone.path} is a shallow clone, with its history cut off. {remedy}")
    if not resolve_commit(clone.path, "HEAD"):
        raise InputError(f"{clone.path} is empty: its HEAD has no commits. Name a full clone.")
    graph = CommitGraph(clone.path, ["HEAD"])
    landed = list(_landed(graph))
    # A number belongs to its oldest commit, so that no id moves as the history grows.
    first_with_number = {messages.pull_number(commit.message): commit.sha for commit in landed}
    fixes: list[Candidate] = []
    for commit in landed:
        number = messages.pull_number(commit.message)
        if first_with_number[number] != commit.sha:
            number = None
        if pulls and number not in pulls:
            continue
        if since and commit.date < since:
            continue
        branch = graph.merged_by(commit)
        fixes.append(candidate_of(clone, commit.parents[0], commit, number, branch))
        if len(fixes) == limit:
            break
    return fixes


def fixes_at(clone: Clone, names: Iterable[str]) -> list[Candidate]:
    """Return the change of each of these commits, from its first parent. It may be on any branch.

    One that landed on the checked-out branch is the same candidate as `find_fixes` gives.
    """
    landed = {fix.fix_commit: fix for fix in find_fixes(clone)}
    fixes = {}
    for name in names:
        is_hash = re.fullmatch(r"[0-9a-fA-F]{4,64}", name)
        sha = resolve_commit(clone.path, name) if is_hash else None
        if not sha:
            remedy = "Give a hash that it has, or fetch the commit's branch."
            raise InputError(f"{clone.repo} has no commit {name}. {remedy}")
        fixes[sha] = landed.get(sha) or _change_of(clone, sha)
    return list(fixes.values())


def _change_of(clone: Clone, sha: str) -> Candidate:
    graph = CommitGraph(clone.path, [sha])
    commit = graph[sha]
    if not commit.parents:
        raise InputError(f"{sha} is a first commit, so it fixes nothing. Name a later one.")
    return candidate_of(clone, commit.parents[0], commit, None, graph.merged_by(commit))


def candidate_of(
    clone: Clone, base: str, fix: Commit, pull_number: int | None, branch: Iterable[Commit]
) -> Candidate:
    """Return a candidate whose statement and issue numbers come from commit messages.

    `branch` holds the commits that a merge brought in, newest first.
    """
    own_commits = (commit for commit in branch if len(commit.parents) < 2)
    newest = list(islice(own_commits, _MAX_BRANCH_MESSAGES))
    all_messages = [fix.message, *(commit.message for commit in reversed(newest))]
    statement = messages.statement(fix.message)
    if not statement:
        statement = "\n\n".join(map(messages.statement, all_messages)).strip()
    issues = {number for text in all_messages for number in messages.issue_numbers(text)}
    return Candidate(
        instance_id=instance_id(clone.repo, pull_number, fix.sha),
        repo=clone.repo,
        base_commit=base,
        fix_commit=fix.sha,
        pull_number=pull_number,
        issue_numbers=sorted(issue for issue in issues if issue != pull_number),
        problem_statement=statement,
        merged_at=fix.date,
        clone=str(clone.path),
    )


def _landed(graph: CommitGraph) -> Iterator[Commit]:
    """Yield the main line and every pull request. A merged branch's own commits count as its merge.

    A merge such as `git pull` makes is no change of its own: both its sides are main line.
    A branch that takes pull requests is a main line too.
    """
    main_line = {graph.commits[0].sha}
    for commit in graph.commits:
        is_pull = _is_pull(commit)
        is_branch_merge = len(commit.parents) > 1 and not is_pull
        is_sync = is_branch_merge and bool(_SYNC_MERGE.match(commit.message))
        if commit.sha in main_line:
            main_line.update(commit.parents[:1])
            if is_sync or (is_branch_merge and any(map(_is_pull, graph.merged_by(commit)))):
                main_line.update(commit.parents)
        if commit.parents and not is_sync and (is_pull or commit.sha in main_line):
            yield commit


def _is_pull(commit: Commit) -> bool:
    return messages.pull_number(commit.message) is not None
