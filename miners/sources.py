"""The candidates of everything that one call names. A bad source stops no other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from bugquarry.errors import BugquarryError, InputError, Paused, TransientError
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome, Record, Repo
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from miners.clones.opening import github_remotes, on_github, open_repo, open_source
from miners.clones.remote import Throttled
from miners.github import fixes, pulls, repos, statements
from miners.github.client import GitHub
from miners.history import find_fixes
from miners.pairs import Pair, candidates_from, commits_of, read_pairs, unusable
from miners.tally import Tally

_NO_TOKEN = (
    "With no GITHUB_TOKEN, {} is mined from its git history: commit messages stand in for issues."
)

Filter = Callable[[list[Candidate]], list[Candidate]]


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
    """Ids whose commits and statement came from the user or from GitHub, not from a guess."""
    from_file: set[str] = field(default_factory=set)
    """Those of them that a pairs file lists. Such a row may correct a known candidate."""
    from_history: dict[tuple[str, str], Candidate] = field(default_factory=dict)
    """By id and clone, each fix that GitHub gave its statement, as history alone has it."""
    clones: list[tuple[str, Path | None]] = field(default_factory=list)
    """Each repository that was mined, and the clone in which its history was read, if it was."""
    problems: list[str] = field(default_factory=list)
    incomplete: bool = False
    """A whole source was of no use."""

    def complain(self, problem: str, *, whole_source: bool = False) -> None:
        problem = redact(problem)
        reporter.get().say(problem)
        self.problems.append(problem)
        self.incomplete |= whole_source


def find(
    sources: list[str],
    pairs: Path | None,
    scope: Scope,
    settings: Settings,
    to_look_up: Filter = list,
) -> Findings:
    """`to_look_up` picks those of a clone's fixes whose statements are worth asking GitHub for."""
    findings = Findings()
    for source in sources:
        try:
            named = on_github(source)
            if named and settings.github_token:
                _from_github(*named, scope, settings, findings)
            else:
                if named:
                    reporter.get().say(_NO_TOKEN.format(named[0]))
                _from_history(source, scope, settings, findings, to_look_up)
        except (InputError, Paused, TransientError) as error:
            findings.complain(str(error), whole_source=True)
    if pairs:
        try:
            _from_file(pairs, scope, settings, findings)
        except InputError as error:
            findings.complain(str(error), whole_source=True)
    return findings


def _from_github(
    name: str, pull_number: int | None, scope: Scope, settings: Settings, findings: Findings
) -> None:
    github = GitHub(settings)
    ((_, facts),) = repos.look_up(github, [name])
    if isinstance(facts, Exception):
        raise InputError(f"{name} cannot be mined. {facts} Check the name and the token's access.")
    known = facts.model_dump(include={"repo", "language", "stars", "github_id"})
    repo = Repo(discovered_by="mine", **known)
    chosen = [pull_number] if pull_number else scope.pulls
    numbers = chosen or pulls.newest(github, facts.github_id, scope.since, scope.limit)
    found = fixes.candidates(github, repo, numbers, settings, chosen=bool(chosen))
    for number in sorted(set(chosen) - {each.pull_number for each in found}):
        problem = f"{repo.repo} has no merged pull request {number}. Check the number."
        findings.complain(problem, whole_source=not found)
    for reason in {each.reason for each in found if each.outcome == Outcome.ERROR}:
        findings.complain(reason, whole_source=not any(each.clone for each in found))
    findings.repos.append(repo.but(github_id=None))  # A row with an id is one that was looked up.
    findings.clones.append((repo.repo, None))
    findings.candidates += found
    findings.listed |= {each.instance_id for each in found if each.outcome == Outcome.PENDING}


def _from_history(
    source: str, scope: Scope, settings: Settings, findings: Findings, to_look_up: Filter
) -> None:
    clone = open_source(source, settings)
    numbers = [clone.pull_number] if clone.pull_number else scope.pulls
    found = find_fixes(clone, pulls=numbers, since=scope.since, limit=scope.limit)
    absent = set(numbers) - {fix.pull_number for fix in found}
    remotes = github_remotes(clone)
    if remotes and settings.github_token:
        asked = found if numbers else to_look_up(found)
        better = _with_statements(asked, remotes, bool(numbers), settings, findings)
        found = [better.get(each.instance_id, each) for each in found]
    elif remotes and not on_github(source):
        reporter.get().say(_NO_TOKEN.format(clone.repo))
    findings.repos.append(Repo(repo=clone.repo, discovered_by="mine"))
    findings.clones.append((clone.repo, clone.path))
    findings.candidates += found
    for number in sorted(absent):
        findings.complain(
            f"No commit of {clone.repo} in this range names pull request {number}. "
            "List its commits in a --pairs file.",
            whole_source=not found,
        )


def _with_statements(
    found: list[Candidate], remotes: list[str], chosen: bool, settings: Settings, findings: Findings
) -> dict[str, Candidate]:
    """Return, by id, a clone's fixes as GitHub tells them. The clone can be mined without that."""
    by_id = {each.instance_id: each for each in found}
    better = {}
    try:
        for told in statements.with_statements(GitHub(settings), remotes, found, chosen=chosen):
            findings.from_history[told.instance_id, told.clone] = by_id[told.instance_id]
            better[told.instance_id] = told
    except BugquarryError as error:
        findings.complain(f"Commit messages stand in for the issues of {remotes[0]}. {error}")
    return better


def _from_file(path: Path, scope: Scope, settings: Settings, findings: Findings) -> None:
    pairs, problems = read_pairs(path)
    for problem in problems:
        findings.complain(problem)
    if not pairs:
        raise InputError(
            f"{path} lists no usable fix. Each row needs repo, base_commit, fix_commit."
        )
    chosen = [pair for pair in pairs if not scope.pulls or pair.pull_number in scope.pulls]
    chosen = chosen[: scope.limit]
    by_repo: dict[str, list[Pair]] = {}
    for pair in chosen:
        by_repo.setdefault(pair.repo, []).append(pair)
    tally = Tally("Read", len(chosen), "listed fixes")
    for repo, listed in by_repo.items():
        for found in _from_pairs(repo, listed, settings, findings):
            tally.add()
            if not (scope.since and found.merged_at and found.merged_at < scope.since):
                findings.candidates.append(found)
                findings.listed.add(found.instance_id)
                findings.from_file.add(found.instance_id)


def _from_pairs(
    repo: str, pairs: list[Pair], settings: Settings, findings: Findings
) -> list[Candidate]:
    try:
        clone = open_repo(repo, settings, commits_of(pairs))
        found = candidates_from(pairs, clone)
    except Throttled as throttled:
        findings.complain(str(throttled), whole_source=True)
        return []
    except InputError as error:
        findings.complain(f"{repo}: {error}", whole_source=True)
        return [unusable(pair, error) for pair in pairs]
    findings.repos.append(Repo(repo=repo, discovered_by="pairs"))
    findings.clones.append((repo, clone.path))
    for each in found:
        if each.outcome == Outcome.ERROR:
            findings.complain(each.reason)
    return found
