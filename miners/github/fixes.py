"""Merged pull requests as candidates: each paired with its issue, or filtered with a reason."""

from datetime import datetime
from functools import partial
from typing import NamedTuple

from bugquarry.errors import InputError
from bugquarry.git import resolve_commit
from bugquarry.records import Candidate, Outcome, Repo, instance_id
from bugquarry.settings import Settings
from miners.clones.opening import Clone, fetch_pull, open_repo
from miners.github import issues
from miners.github.bases import base_and_fix
from miners.github.client import GitHub, NodeOrError
from miners.github.issues import UnusablePull
from miners.github.pulls import PullRequest, by_number, read_pull
from miners.github.responses import QueryTooLarge


class PairedPull(NamedTuple):
    """A pull request, with the candidate that was made from it and its issues."""

    pull: PullRequest
    candidate: Candidate
    """It has its statement, but its base commit is not checked against a clone yet."""


def candidates(
    github: GitHub, repo: Repo, numbers: list[int], settings: Settings, *, chosen: bool = False
) -> list[Candidate]:
    """Return a candidate for each number that is a merged pull request.

    If the user has `chosen` these numbers, a pull request need not close exactly one issue.
    """
    github_id = repo.github_id or ""
    pulls = []
    unread = []
    for number, node in by_number(github, "pulls", github_id, numbers):
        if isinstance(node, QueryTooLarge):
            unread.append(_unread(repo.repo, number, node))
        elif isinstance(node, dict) and node["mergedAt"]:
            pulls.append(read_pull(node))
    paired = pair_with_issues(github, github_id, pulls, chosen)
    return _find_commits(paired, settings) + unread


def pair_with_issues(
    github: GitHub, github_id: str, pulls: list[PullRequest], chosen: bool
) -> list[PairedPull]:
    """Fetch the issues of these pull requests, and return each pull request with its candidate."""
    numbers = [number for pull in pulls for number in pull.issues]
    fetched = dict(by_number(github, "issues", github_id, numbers))
    return [PairedPull(pull, _candidate_of(pull, fetched, github_id, chosen)) for pull in pulls]


def _unread(repo: str, number: int, error: QueryTooLarge) -> Candidate:
    """Return the `error` candidate for a pull request that GitHub failed to show."""
    candidate = Candidate(
        instance_id=instance_id(repo, number, ""),
        repo=repo,
        base_commit="",
        fix_commit="",
        pull_number=number,
        statement_source="pull_request",
    )
    return candidate.ended(Outcome.ERROR, str(error))


def _candidate_of(
    pull: PullRequest, fetched_issues: dict[int, NodeOrError], github_id: str, chosen: bool
) -> Candidate:
    referenced = []
    for number in pull.issues:
        issue = fetched_issues[number]
        if isinstance(issue, QueryTooLarge):
            return _unread(pull.repo, pull.number, issue)
        if isinstance(issue, dict):
            referenced.append(issue)
    closed = issues.closed_by(pull, referenced, github_id)
    opened = [datetime.fromisoformat(issue["createdAt"]) for issue in closed]
    candidate = Candidate(
        instance_id=instance_id(pull.repo, pull.number, pull.merge_commit),
        repo=pull.repo,
        base_commit=pull.parents[0] if pull.parents else "",
        fix_commit=pull.merge_commit,
        pull_number=pull.number,
        issue_numbers=[issue["number"] for issue in closed],
        problem_statement=pull.text,
        statement_source="pull_request",
        merged_at=pull.merged_at,
        issue_opened_at=min(opened, default=None),
    )
    if not pull.parents:
        return candidate.ended(Outcome.FILTERED, "GitHub names no commit before its merge")
    try:
        if not chosen:
            issues.check_pair(pull, closed, github_id)
        text = "\n\n".join(issues.statement(issue, pull.opened_at) for issue in closed)
    except UnusablePull as error:
        if chosen:
            return candidate
        return candidate.ended(Outcome.FILTERED, str(error))
    if not text:
        return candidate
    return candidate.but(problem_statement=text, statement_source="issue")


def _find_commits(paired: list[PairedPull], settings: Settings) -> list[Candidate]:
    """Return the candidates, each pending one with its clone and its exact base and fix."""
    pending = [pull for pull, candidate in paired if candidate.outcome == Outcome.PENDING]
    if not pending:
        return [candidate for _, candidate in paired]
    clone: Clone | InputError
    try:
        clone = open_repo(pending[0].repo, settings, [pull.merge_commit for pull in pending])
    except InputError as error:
        clone = error

    found = []
    for pull, candidate in paired:
        if candidate.outcome != Outcome.PENDING:
            found.append(candidate)
        elif isinstance(clone, InputError):
            found.append(candidate.ended(Outcome.ERROR, str(clone)))
        else:
            found.append(_with_commits(candidate, pull, clone, settings))
    return found


def _with_commits(
    candidate: Candidate, pull: PullRequest, clone: Clone, settings: Settings
) -> Candidate:
    """Return the candidate with its commits. If they are in doubt, it gets no clone."""
    try:
        if not resolve_commit(clone.path, pull.merge_commit):
            raise InputError(f"{clone.path} lacks {pull.merge_commit}. Update the mirror.")
        fetch_head = partial(fetch_pull, clone, pull.number, settings)
        base, fix = base_and_fix(pull, clone.path, fetch_head)
    except UnusablePull as error:
        return candidate.ended(Outcome.FILTERED, str(error))
    except InputError as error:
        return candidate.ended(Outcome.ERROR, str(error))
    return candidate.but(base_commit=base, fix_commit=fix, clone=str(clone.path))
