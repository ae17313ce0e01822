"""Merged pull requests as candidates: each paired with its issue, or turned away with a reason."""

from functools import partial

from bugquarry.errors import InputError
from bugquarry.git import resolve_commit
from bugquarry.records import Candidate, Outcome, Repo, instance_id
from bugquarry.settings import Settings
from miners.clones.opening import Clone, fetch_pull, open_repo
from miners.github import issues
from miners.github.answers import Gone, Node, TooHeavy
from miners.github.bases import base_and_fix
from miners.github.client import GitHub, moment
from miners.github.issues import Unpaired
from miners.github.pulls import Pull, by_number, read_pull


def candidates(
    github: GitHub, repo: Repo, numbers: list[int], settings: Settings, *, chosen: bool = False
) -> list[Candidate]:
    """One for each number that is a merged pull request.

    Where the user has `chosen` them, a loose pair will do.
    """
    github_id = repo.github_id or ""
    pulls, unread = [], []
    for number, node in by_number(github, "pulls", github_id, numbers):
        if isinstance(node, TooHeavy):
            unread.append(_unread(repo.repo, number, node))
        elif isinstance(node, dict) and node["mergedAt"]:
            pulls.append(read_pull(node))
    return _from_pulls(github, github_id, pulls, settings, chosen) + unread


def _unread(repo: str, number: int, error: TooHeavy) -> Candidate:
    name = instance_id(repo, number, "")
    blank = Candidate(
        instance_id=name, repo=repo, base_commit="", fix_commit="", pull_number=number
    )
    return blank.but(statement_source="pull_request").ended(Outcome.ERROR, str(error))


def _from_pulls(
    github: GitHub, github_id: str, pulls: list[Pull], settings: Settings, chosen: bool
) -> list[Candidate]:
    found = with_issues(github, github_id, pulls, chosen)
    wanted = [pull for pull, candidate in found if candidate.outcome == Outcome.PENDING]
    try:
        if wanted:
            clone = open_repo(wanted[0].repo, settings, [pull.merge_commit for pull in wanted])
    except InputError as error:
        return [c.ended(Outcome.ERROR, str(error)) if pull in wanted else c for pull, c in found]
    return [_placed(c, pull, clone, settings) if pull in wanted else c for pull, c in found]


def with_issues(
    github: GitHub, github_id: str, pulls: list[Pull], chosen: bool
) -> list[tuple[Pull, Candidate]]:
    """Return each pull request with its candidate, which has its statement but no sure base yet."""
    known = dict(by_number(github, "issues", github_id, [n for p in pulls for n in p.issues]))
    return [(pull, _paired(pull, known, github_id, chosen)) for pull in pulls]


def _paired(
    pull: Pull, known: dict[int, Node | Gone | TooHeavy], github_id: str, chosen: bool
) -> Candidate:
    named = [known[number] for number in pull.issues]
    if failure := next((each for each in named if isinstance(each, TooHeavy)), None):
        return _unread(pull.repo, pull.number, failure)
    closed = issues.closed_by(pull, [each for each in named if isinstance(each, dict)], github_id)
    candidate = Candidate(
        instance_id=instance_id(pull.repo, pull.number, pull.merge_commit),
        repo=pull.repo,
        base_commit=next(iter(pull.parents), ""),
        fix_commit=pull.merge_commit,
        pull_number=pull.number,
        issue_numbers=[issue["number"] for issue in closed],
        problem_statement=pull.text,
        statement_source="pull_request",
        merged_at=pull.merged_at,
        issue_opened_at=min((moment(issue["createdAt"]) for issue in closed), default=None),
    )
    if not pull.parents:
        return candidate.ended(Outcome.FILTERED, "GitHub names no commit before its merge")
    try:
        if not chosen:
            issues.check_pair(pull, closed, github_id)
        text = "\n\n".join(issues.statement(issue, pull.opened_at) for issue in closed)
    except Unpaired as unpaired:
        return candidate if chosen else candidate.ended(Outcome.FILTERED, str(unpaired))
    return candidate.but(problem_statement=text, statement_source="issue") if text else candidate


def _placed(candidate: Candidate, pull: Pull, clone: Clone, settings: Settings) -> Candidate:
    """Until its base is sure, a candidate has no clone, and so is never built."""
    try:
        if not resolve_commit(clone.path, pull.merge_commit):
            raise InputError(f"{clone.path} lacks {pull.merge_commit}. Update the mirror.")
        fetch_head = partial(fetch_pull, clone, pull.number, settings)
        base, fix = base_and_fix(pull, clone.path, fetch_head)
    except Unpaired as unpaired:
        return candidate.ended(Outcome.FILTERED, str(unpaired))
    except InputError as error:
        return candidate.ended(Outcome.ERROR, str(error))
    return candidate.but(base_commit=base, fix_commit=fix, clone=str(clone.path))
