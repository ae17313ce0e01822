"""Issues and pull requests as the statements of fixes that were found in a clone's history.

The clone decides which fixes there are, with their ids and commits. GitHub only tells of them.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

from bugquarry.git import GitError
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome
from miners.github import fixes, pulls, repos
from miners.github.answers import Gone, Node, TooHeavy
from miners.github.bases import base_and_fix
from miners.github.client import GitHub, nodes
from miners.github.issues import Unpaired
from miners.github.pulls import Pull
from miners.tally import Tally

_BATCH = 50


def with_statements(
    github: GitHub, remotes: list[str], found: list[Candidate], *, chosen: bool
) -> Iterator[Candidate]:
    """Yield each fix that is exactly one merged pull request, with what GitHub says of it."""
    github_ids = _repository_ids(github, remotes) if found else []
    tally = Tally("Looked up", len(found), "fixes on GitHub")
    for start in range(0, len(found) if github_ids else 0, _BATCH):
        batch = found[start : start + _BATCH]
        by_commit = {each.fix_commit: each for each in batch}
        for github_id in github_ids:
            for candidate in _merged_in(github, github_id, by_commit, chosen):
                del by_commit[candidate.fix_commit]
                yield candidate
        for _ in batch:
            tally.add()


def _repository_ids(github: GitHub, remotes: list[str]) -> list[str]:
    """A fork's history was mostly merged in its parent, so that is asked first."""
    github_ids = []
    for name, facts in repos.look_up(github, remotes):
        if isinstance(facts, TooHeavy):
            raise facts
        if isinstance(facts, Gone):
            reporter.get().say(f"The issues of {name} cannot be read. {facts}")
        else:
            github_ids += [facts.parent_id, facts.github_id]
    return [each for each in dict.fromkeys(github_ids) if each]


def _merged_in(
    github: GitHub, github_id: str, by_commit: dict[str, Candidate], chosen: bool
) -> list[Candidate]:
    """Return those that are whole pull requests of this repository, with their statements."""
    numbers = _pull_numbers(github, github_id, list(by_commit))
    answers = pulls.by_number(github, "pulls", github_id, numbers)
    merged = [pulls.read_pull(node) for node in _answered(answers, "Pull request")]
    whole = {
        pull.merge_commit: pull
        for pull in merged
        if pull.merge_commit in by_commit and _is_all_of(pull, by_commit[pull.merge_commit])
    }
    told = []
    for pull, paired in fixes.with_issues(github, github_id, list(whole.values()), chosen):
        if paired.outcome == Outcome.ERROR:
            _pass_over(f"The issue of pull request {pull.number}", paired.reason)
        else:
            told.append(_with_statement(by_commit[pull.merge_commit], pull, paired))
    return told


def _pull_numbers(github: GitHub, github_id: str, commits: list[str]) -> list[int]:
    """Return the repository's merged pull requests that hold any of these commits."""

    def variables(batch: list[str]) -> Node:
        return {"id": github_id} | {f"n{index}": commit for index, commit in enumerate(batch)}

    return [
        pull["number"]
        for node in _answered(github.each("commits", commits, _BATCH, variables), "Commit")
        for pull in nodes(node["associatedPullRequests"])
        if pull["mergedAt"] and pull["repository"]["id"] == github_id
    ]


def _answered(
    answers: Iterable[tuple[object, Node | Gone | TooHeavy]], kind: str
) -> Iterator[Node]:
    for key, node in answers:
        if isinstance(node, TooHeavy):
            _pass_over(f"{kind} {key}", str(node))
        elif isinstance(node, dict):
            yield node


def _pass_over(what: str, reason: str) -> None:
    reporter.get().say(f"{what} cannot be read, so a commit message stands in. {reason}")


def _is_all_of(pull: Pull, candidate: Candidate) -> bool:
    """One commit of a rebased series is less than its pull request, and a stack's merge is more."""
    if not pull.parents:
        return False
    try:
        commits = base_and_fix(pull, Path(candidate.clone), fetch_head=lambda: None)
    except (Unpaired, GitError):
        return False
    return commits == (candidate.base_commit, candidate.fix_commit)


def _with_statement(candidate: Candidate, pull: Pull, paired: Candidate) -> Candidate:
    """A pull request that has only a title says no more than its commits do."""
    if paired.statement_source != "issue" and "\n" not in pull.text:
        return candidate
    return candidate.but(
        pull_number=pull.number,
        problem_statement=paired.problem_statement,
        statement_source=paired.statement_source,
        issue_numbers=paired.issue_numbers,
        issue_opened_at=paired.issue_opened_at,
    )
