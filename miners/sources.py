"""The candidates of everything that one call names. A bad source stops no other."""

from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.progress import watcher
from bugquarry.records import Candidate, Record, Repo
from bugquarry.settings import Settings
from miners.clones import open_repo, open_source
from miners.history import find_fixes
from miners.pairs import Pair, candidate_from, read_pairs, unusable


class Scope(Record):
    """Which of a source's fixes to take."""

    pulls: list[int] = []
    since: datetime | None = None
    limit: int | None = None


@dataclass
class Findings:
    repos: list[Repo] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    listed: set[str] = field(default_factory=set)
    """Ids whose commits the user gave."""
    problems: list[str] = field(default_factory=list)
    incomplete: bool = False
    """A whole source was of no use."""

    def complain(self, problem: str, *, whole_source: bool = False) -> None:
        watcher.get().say(problem)
        self.problems.append(problem)
        self.incomplete |= whole_source


def find(sources: list[str], pairs: Path | None, scope: Scope, settings: Settings) -> Findings:
    findings = Findings()
    for source in sources:
        try:
            _from_history(source, scope, settings, findings)
        except InputError as error:
            findings.complain(str(error), whole_source=True)
    if pairs:
        try:
            _from_file(pairs, scope, settings, findings)
        except InputError as error:
            findings.complain(str(error), whole_source=True)
    return findings


def _from_history(source: str, scope: Scope, settings: Settings, findings: Findings) -> None:
    clone = open_source(source, settings)
    pulls = [clone.pull_number] if clone.pull_number else scope.pulls
    fixes = find_fixes(clone, pulls=pulls, since=scope.since, limit=scope.limit)
    findings.repos.append(Repo(repo=clone.repo, discovered_by="mine"))
    findings.candidates += fixes
    for number in sorted(set(pulls) - {fix.pull_number for fix in fixes}):
        findings.complain(
            f"No commit of {clone.repo} in this range names pull request {number}. "
            "List its commits in a --pairs file.",
            whole_source=not fixes,
        )


def _from_file(path: Path, scope: Scope, settings: Settings, findings: Findings) -> None:
    pairs, problems = read_pairs(path)
    for problem in problems:
        findings.complain(problem)
    if not pairs:
        raise InputError(
            f"{path} lists no usable fix. Each row needs repo, base_commit, fix_commit."
        )
    by_repo: dict[str, list[Pair]] = {}
    for pair in [p for p in pairs if not scope.pulls or p.pull_number in scope.pulls][
        : scope.limit
    ]:
        by_repo.setdefault(pair.repo, []).append(pair)
    for repo, listed in by_repo.items():
        found = _from_pairs(repo, listed, settings, findings)
        found = [
            c for c in found if not (scope.since and c.merged_at and c.merged_at < scope.since)
        ]
        findings.candidates += found
        findings.listed |= {candidate.instance_id for candidate in found}


def _from_pairs(
    repo: str, pairs: list[Pair], settings: Settings, findings: Findings
) -> list[Candidate]:
    try:
        commits = [commit for pair in pairs for commit in (pair.base_commit, pair.fix_commit)]
        clone = open_repo(repo, settings, commits)
    except InputError as error:
        findings.complain(f"{repo}: {error}", whole_source=True)
        return [unusable(pair, error) for pair in pairs]
    findings.repos.append(Repo(repo=repo, discovered_by="pairs"))
    found = []
    for pair in pairs:
        try:
            found.append(candidate_from(pair, clone))
        except InputError as error:
            findings.complain(str(error))
            found.append(unusable(pair, error))
    return found
