"""Replacing the commit messages of a clone's fixes with their issues or pull requests.

The clone decides which fixes there are, with their ids and commits. GitHub supplies only the text.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from bugquarry.git import GitError
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome
from miners.github import fixes, pulls, repos
from miners.github.bases import base_and_fix
from miners.github.client import GitHub, NodeOrError
from miners.github.issues import UnusablePull
from miners.github.pulls import PullRequest
from miners.github.responses import Node, QueryTooLarge, Unavailable, nodes
from miners.progress import ProgressCounter

_BATCH_SIZE = 50


def with_statements(
    github: GitHub, remotes: list[str], found: list[Candidate], *, chosen: bool
) -> Iterator[Candidate]:
    """Yield each fix that is exactly one merged pull request, with its statement from GitHub."""
    if not found:
        return
    github_ids = _repository_ids(github, remotes)
    if not github_ids:
        return
    counter = ProgressCounter("Looked up", len(found), "fixes on GitHub")
    for start in range(0, len(found), _BATCH_SIZE):
        batch = found[start : start + _BATCH_SIZE]
        by_commit = {candidate.fix_commit: candidate for candidate in batch}
        for github_id in github_ids:
            for candidate in _merged_in(github, github_id, by_commit, chosen):
                del by_commit[candidate.fix_commit]
                yield candidate
        for _ in batch:
            counter.add()


def _repository_ids(github: GitHub, remotes: list[str]) -> list[str]:
    """Return the ids to ask. A fork's parent, where most of its history was merged, is first."""
    github_ids = []
    for name, metadata in repos.look_up(github, remotes):
        if isinstance(metadata, QueryTooLarge):
            raise metadata
        if isinstance(metadata, Unavailable):
            reporter.get().say(f"The issues of {name} cannot be read. {metadata}")
            continue
        if metadata.parent_id:
            github_ids.append(metadata.parent_id)
        github_ids.append(metadata.github_id)
    return list(dict.fromkeys(github_ids))


def _merged_in(
    github: GitHub, github_id: str, by_commit: dict[str, Candidate], chosen: bool
) -> list[Candidate]:
    """Return the fixes that are whole pull requests of this repository, with their statements."""
    numbers = _pull_numbers(github, github_id, list(by_commit))
    fetched = pulls.by_number(github, "pulls", github_id, numbers)
    merged = [pulls.read_pull(node) for node in _readable(fetched, "Pull request")]
    whole = {
        pull.merge_commit: pull
        for pull in merged
        if pull.merge_commit in by_commit and _is_whole_pull(pull, by_commit[pull.merge_commit])
    }
    improved = []
    for pull, paired in fixes.pair_with_issues(github, github_id, list(whole.values()), chosen):
        if paired.outcome == Outcome.ERROR:
            _report_unread(f"The issue of pull request {pull.number}", paired.reason)
        else:
            improved.append(_with_statement(by_commit[pull.merge_commit], pull, paired))
    return improved


def _pull_numbers(github: GitHub, github_id: str, commits: list[str]) -> list[int]:
    """Return the repository's merged pull requests that hold any of these commits."""

    def variables_for(batch: list[str]) -> Node:
        return {"id": github_id} | {f"n{index}": commit for index, commit in enumerate(batch)}

    fetched = github.fetch_nodes("commits", commits, _BATCH_SIZE, variables_for)
    return [
        pull["number"]
        for node in _readable(fetched, "Commit")
        for pull in nodes(node["associatedPullRequests"])
        if pull["mergedAt"] and pull["repository"]["id"] == github_id
    ]


def _readable(fetched: Iterable[tuple[object, NodeOrError]], kind: str) -> Iterator[Node]:
    """Yield the nodes that GitHub returned, and report those that it failed to return."""
    for key, node in fetched:
        if isinstance(node, QueryTooLarge):
            _report_unread(f"{kind} {key}", str(node))
        elif isinstance(node, dict):
            yield node


def _report_unread(what: str, reason: str) -> None:
    reporter.get().say(f"{what} cannot be read, so a commit message stands in. {reason}")


def _is_whole_pull(pull: PullRequest, candidate: Candidate) -> bool:
    """Return whether the candidate's change is exactly the pull request's.

    One commit of a rebased series is less than its pull request, and a stack's merge is more.
    """
    if not pull.parents:
        return False
    try:
        commits = base_and_fix(pull, Path(candidate.clone), fetch_head=lambda: None)
    except (UnusablePull, GitError):
        return False
    return commits == (candidate.base_commit, candidate.fix_commit)


def _with_statement(candidate: Candidate, pull: PullRequest, paired: Candidate) -> Candidate:
    """Return the candidate with GitHub's statement, unless that is only a pull request's title."""
    if paired.statement_source != "issue" and "\n" not in pull.text:
        return candidate
    return candidate.but(
        pull_number=pull.number,
        problem_statement=paired.problem_statement,
        statement_source=paired.statement_source,
        issue_numbers=paired.issue_numbers,
        issue_opened_at=paired.issue_opened_at,
    )
