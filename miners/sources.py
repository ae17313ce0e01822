"""Finding the candidates in all the sources that one call names. A bad source stops no other."""

from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path

from bugquarry.errors import BugquarryError, InputError, Paused, TransientError
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome, Record, Repo
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from miners.clones.opening import GitHubSource, github_remotes, on_github, open_repo, open_source
from miners.clones.remote import Throttled
from miners.github import fixes, pulls, repos, statements
from miners.github.client import GitHub
from miners.history import find_fixes, fixes_at
from miners.pairs import Pair, candidates_from, commits_in, error_candidate, read_pairs
from miners.progress import ProgressCounter

_NO_TOKEN = (
    "With no GITHUB_TOKEN, {} is mined from its git history: commit messages stand in for issues."
)

CandidateFilter = Callable[[list[Candidate]], list[Candidate]]


class Scope(Record):
    """Which of a source's fixes to take."""

    pulls: list[int] = []
    commits: list[str] = []
    since: datetime | None = None
    limit: int | None = None


@dataclass
class Findings:
    """The repositories and candidates that were found, and the problems met on the way."""

    repos: list[Repo] = field(default_factory=list)
    candidates: list[Candidate] = field(default_factory=list)
    listed: set[str] = field(default_factory=set)
    """The ids whose commits and statement came from the user or from GitHub, not from a guess."""
    from_file: set[str] = field(default_factory=set)
    """The ids that a pairs file lists. Such a row may correct a stored candidate."""
    from_history: dict[tuple[str, str], Candidate] = field(default_factory=dict)
    """By id and clone, each fix as it was before GitHub supplied its statement."""
    clones: list[tuple[str, Path | None]] = field(default_factory=list)
    """Each repository that was mined, with the clone whose history was read, if one was."""
    problems: list[str] = field(default_factory=list)
    incomplete: bool = False
    """Whether a whole source was unusable."""

    def report_problem(self, problem: str, *, whole_source: bool = False) -> None:
        """Tell the user of a problem, and keep it for the run's result."""
        problem = redact(problem)
        reporter.get().say(problem)
        self.problems.append(problem)
        if whole_source:
            self.incomplete = True


def find(
    sources: list[str],
    pairs: Path | None,
    scope: Scope,
    settings: Settings,
    to_look_up: CandidateFilter = list,
) -> Findings:
    """Return the fixes in these repositories, and in a pairs file.

    `to_look_up` picks those of a clone's fixes whose statements are worth asking GitHub for.
    """
    findings = Findings()
    for source in sources:
        try:
            github_source = on_github(source)
            if github_source and settings.github_token and not scope.commits:
                _add_from_github(github_source, scope, settings, findings)
                continue
            if github_source and not settings.github_token:
                reporter.get().say(_NO_TOKEN.format(github_source.repo))
            _add_from_history(source, scope, settings, findings, to_look_up)
        except (InputError, Paused, TransientError) as error:
            findings.report_problem(str(error), whole_source=True)
    if pairs:
        try:
            _add_from_file(pairs, scope, settings, findings)
        except InputError as error:
            findings.report_problem(str(error), whole_source=True)
    return findings


def _add_from_github(
    source: GitHubSource, scope: Scope, settings: Settings, findings: Findings
) -> None:
    github = GitHub(settings)
    metadata = repos.look_up_one(github, source.repo)
    if isinstance(metadata, Exception):
        remedy = "Check the name and the token's access."
        raise InputError(f"{source.repo} cannot be mined. {metadata} {remedy}")
    repo = Repo(
        repo=metadata.repo,
        discovered_by="mine",
        language=metadata.language,
        stars=metadata.stars,
        github_id=metadata.github_id,
    )
    chosen = [source.pull_number] if source.pull_number else scope.pulls
    numbers = chosen or pulls.newest(github, metadata.github_id, scope.since, scope.limit)
    found = fixes.candidates(github, repo, numbers, settings, chosen=bool(chosen))
    for number in sorted(set(chosen) - {fix.pull_number for fix in found}):
        problem = f"{repo.repo} has no merged pull request {number}. Check the number."
        findings.report_problem(problem, whole_source=not found)
    for reason in {fix.reason for fix in found if fix.outcome == Outcome.ERROR}:
        findings.report_problem(reason, whole_source=not any(fix.clone for fix in found))
    # Only the repository filter stores an id, which marks the row as looked up.
    findings.repos.append(repo.but(github_id=None))
    findings.clones.append((repo.repo, None))
    findings.candidates += found
    findings.listed |= {fix.instance_id for fix in found if fix.outcome == Outcome.PENDING}


def _add_from_history(
    source: str, scope: Scope, settings: Settings, findings: Findings, to_look_up: CandidateFilter
) -> None:
    clone = open_source(source, settings)
    numbers = [clone.pull_number] if clone.pull_number else scope.pulls
    if scope.commits:
        found = fixes_at(clone, scope.commits)
    else:
        found = find_fixes(clone, pulls=numbers, since=scope.since, limit=scope.limit)
    absent = set(numbers) - {fix.pull_number for fix in found}
    remotes = [clone.repo] if on_github(source) else github_remotes(clone)
    chosen = bool(numbers or scope.commits)
    if remotes and settings.github_token:
        wanted = found if chosen else to_look_up(found)
        improved = _look_up_statements(wanted, remotes, chosen, settings, findings)
        found = [improved.get(fix.instance_id, fix) for fix in found]
    elif remotes and not on_github(source):
        reporter.get().say(_NO_TOKEN.format(clone.repo))
    findings.repos.append(Repo(repo=clone.repo, discovered_by="mine"))
    findings.clones.append((clone.repo, clone.path))
    findings.candidates += found
    for number in sorted(absent):
        findings.report_problem(
            f"No commit of {clone.repo} in this range names pull request {number}. "
            "List its commits in a --pairs file.",
            whole_source=not found,
        )


def _look_up_statements(
    found: list[Candidate], remotes: list[str], chosen: bool, settings: Settings, findings: Findings
) -> dict[str, Candidate]:
    """Return, by id, a clone's fixes with GitHub's statements, as far as GitHub answers."""
    by_id = {fix.instance_id: fix for fix in found}
    improved = {}
    try:
        for fix in statements.with_statements(GitHub(settings), remotes, found, chosen=chosen):
            findings.from_history[fix.instance_id, fix.clone] = by_id[fix.instance_id]
            improved[fix.instance_id] = fix
    except BugquarryError as error:
        findings.report_problem(f"Commit messages stand in for the issues of {remotes[0]}. {error}")
    return improved


def _add_from_file(path: Path, scope: Scope, settings: Settings, findings: Findings) -> None:
    pairs, problems = read_pairs(path)
    for problem in problems:
        findings.report_problem(problem)
    if not pairs:
        raise InputError(
            f"{path} lists no usable fix. Each row needs repo, base_commit, fix_commit."
        )
    if scope.pulls:
        pairs = [pair for pair in pairs if pair.pull_number in scope.pulls]
    pairs = pairs[: scope.limit]
    by_repo: dict[str, list[Pair]] = {}
    for pair in pairs:
        by_repo.setdefault(pair.repo, []).append(pair)
    counter = ProgressCounter("Read", len(pairs), "listed fixes")
    for repo, listed in by_repo.items():
        for fix in _read_from_clone(repo, listed, settings, findings):
            counter.add()
            if scope.since and fix.merged_at and fix.merged_at < scope.since:
                continue
            findings.candidates.append(fix)
            findings.listed.add(fix.instance_id)
            findings.from_file.add(fix.instance_id)


def _read_from_clone(
    repo: str, pairs: list[Pair], settings: Settings, findings: Findings
) -> list[Candidate]:
    """Return the candidates for one repository's pairs, and report those that cannot be read."""
    try:
        clone = open_repo(repo, settings, commits_in(pairs))
        found = candidates_from(pairs, clone)
    except Throttled as throttled:
        findings.report_problem(str(throttled), whole_source=True)
        return []
    except InputError as error:
        findings.report_problem(f"{repo}: {error}", whole_source=True)
        return [error_candidate(pair, error) for pair in pairs]
    findings.repos.append(Repo(repo=repo, discovered_by="pairs"))
    findings.clones.append((repo, clone.path))
    for fix in found:
        if fix.outcome == Outcome.ERROR:
            findings.report_problem(fix.reason)
    return found
