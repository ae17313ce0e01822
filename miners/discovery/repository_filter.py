"""Deciding which repositories to track: by GitHub's search, the gates and the repository judge."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from bugquarry.errors import BugquarryError, CandidatePaused, Paused, UsageError, explained
from bugquarry.records import Judgement, Profile, Repo
from bugquarry.settings import Settings
from judges.judge import RULES, Judge
from judges.repository import REPOSITORY
from miners import languages
from miners.discovery import gates
from miners.discovery.inputs import waiting
from miners.github import repos
from miners.github.client import GitHub
from miners.github.responses import QueryTooLarge, Unavailable
from warehouse import discovery, spool


class _RepoDecision(NamedTuple):
    repo: Repo
    judgement: Judgement | None = None
    """The repository judge's verdict, if it was asked."""


def search(github: GitHub, settings: Settings) -> None:
    """Run the configured searches, and add their results to the pool.

    A merge is a push, so it is enough to search the repositories pushed to since yesterday.
    """
    today = datetime.now(UTC).date()
    yesterday = today - timedelta(days=1)
    for query in settings.searches:
        stars = languages.min_stars_of_search(query, settings)
        narrowed = f"{query} stars:>={stars} pushed:>={yesterday} archived:false"
        names = repos.search(github, narrowed, today)
        spool.put(settings.home, repos=[waiting(name, "search") for name in names])


def filter_due_repositories(github: GitHub, judge: Judge, settings: Settings) -> Iterator[Repo]:
    """Decide on the repositories that a user tracks, and those that this hour's budget covers.

    If the judge's model fails, those that need no judge go on, and its error is raised at the end.
    """
    home = settings.home
    due = discovery.wanted_and_not_tracked(home)
    if settings.discovery:
        if judge.model:
            _reopen_keyword_refusals(settings)
        due += discovery.due_for_lookup(home, settings.lookups_per_hour, settings.refusal_days)
    return decide_each(github, judge, due, settings)


def decide_each(
    github: GitHub, judge: Judge, due: list[Repo], settings: Settings
) -> Iterator[Repo]:
    """Look these repositories up, and yield each in turn once its decision is stored."""
    home = settings.home
    by_name = {repo.repo: repo for repo in due}
    repo_filter = _RepositoryFilter(judge, settings)
    for name, metadata in repos.look_up(github, list(by_name)):
        stored = by_name[name].but(checked_at=datetime.now(UTC))
        decision = repo_filter.decide(stored, metadata)
        updates = [decision.repo]
        if decision.repo.repo.lower() != name.lower():
            updates.append(_old_name(stored, decision.repo.repo))
        judgements = [decision.judgement] if decision.judgement else []
        spool.put(home, repo_updates=updates, judgements=judgements)
        yield decision.repo
    if repo_filter.judge_error:
        raise repo_filter.judge_error


class _RepositoryFilter:
    """Applies the gates and the judge. After the judge has failed once, it is not asked again."""

    def __init__(self, judge: Judge, settings: Settings) -> None:
        self.judge = judge
        self.settings = settings
        self.judge_error: BugquarryError | None = None

    def decide(self, stored: Repo, metadata: repos.MetadataOrError) -> _RepoDecision:
        """Return the repository as tracked, refused or still waiting, under its current name."""
        if isinstance(metadata, Unavailable):
            return _RepoDecision(stored.but(status="refused", reason=str(metadata), track=None))
        if isinstance(metadata, QueryTooLarge):
            if stored.track:
                return _RepoDecision(stored)
            return _RepoDecision(_postponed(stored, str(metadata)))

        repo = self._updated(stored, metadata)
        if stored.wanted and not repo.wanted:  # The user has tracked it by its old name.
            repo = repo.as_wanted(True)
            spool.put(self.settings.home, repo_choices=[repo])
        try:
            return self._apply_gates(repo, metadata)
        except gates.GateFailed as failure:
            refused = repo.but(status="refused", reason=str(failure), track=None, judged_by=RULES)
            return _RepoDecision(refused)
        except UsageError:
            raise
        except Exception as error:  # Whatever one repository holds, the others go on.
            return _RepoDecision(_postponed(repo, explained(error)))

    def _updated(self, stored: Repo, metadata: repos.RepoMetadata) -> Repo:
        """Return the repository's row with GitHub's facts. After a rename, its id finds the row."""
        repo = stored
        if metadata.repo.lower() != stored.repo.lower():
            repo = discovery.repo_with_id(self.settings.home, metadata.github_id) or stored
        return repo.but(
            checked_at=stored.checked_at,
            repo=metadata.repo,
            github_id=metadata.github_id,
            stars=metadata.stars,
            language=metadata.language,
        )

    def _apply_gates(self, repo: Repo, metadata: repos.RepoMetadata) -> _RepoDecision:
        if repo.wanted is not None:
            return _RepoDecision(_as_the_user_wants(repo, metadata))
        # Keywords only spare the model the repositories that nobody has asked for.
        by_keywords = not (self.judge.model and repo.discovered_by == "list")
        now = datetime.now(UTC)
        track = gates.check_metadata(metadata, now, self.settings, by_keywords=by_keywords)
        if repo.status == "tracked":
            return _RepoDecision(repo)  # Only its metadata is checked again.
        if track == "harness" and self.judge_error:
            return _RepoDecision(_postponed(repo, "the judge was not to be had"))
        profile = gates.check_files(metadata, track, self.settings)
        if profile:
            return self._ask_judge(repo, profile)
        reason = "it passes the gates"
        tracked = repo.but(status="tracked", reason=reason, track=track, judged_by=RULES)
        return _RepoDecision(tracked)

    def _ask_judge(self, repo: Repo, profile: Profile) -> _RepoDecision:
        repo = repo.but(judged_by=self.judge.name)
        try:
            judgement = self.judge.decide(REPOSITORY, profile, repo.repo).judgements["agentic"]
        except CandidatePaused as pause:
            return _RepoDecision(repo.but(status="waiting", reason=str(pause)))
        except (Paused, UsageError) as error:
            self.judge_error = error
            return _RepoDecision(_postponed(repo, str(error)))
        status = {"yes": "tracked", "no": "refused", None: "waiting"}[judgement.answer]
        track = "harness" if status == "tracked" else None
        judged = repo.but(status=status, reason=judgement.reason, track=track)
        return _RepoDecision(judged, judgement)


def _as_the_user_wants(repo: Repo, metadata: repos.RepoMetadata) -> Repo:
    if not repo.wanted:
        return repo
    track = gates.check_language(metadata)
    return repo.but(status="tracked", reason="a user tracks it", track=track, judged_by=None)


def _reopen_keyword_refusals(settings: Settings) -> None:
    """Make the repositories that only keyword rules refused due again, for a model to judge."""
    listed = discovery.refused_from_lists(settings.home)
    refused = [repo for repo in listed if repo.reason == gates.OFF_TOPIC]
    refused += discovery.refused_by_rule_judge(settings.home)
    reopened = [_postponed(repo, "a model is to judge it").but(checked_at=None) for repo in refused]
    if reopened:
        spool.put(settings.home, repo_updates=reopened)


def _old_name(stored: Repo, new_name: str) -> Repo:
    """Return the row that keeps a renamed repository's old name from being looked up again."""
    return Repo(
        repo=stored.repo,
        discovered_by=stored.discovered_by,
        checked_at=stored.checked_at,
        status="refused",
        reason=discovery.RENAMED + new_name,
        wanted=stored.wanted,
    )


def _postponed(repo: Repo, reason: str) -> Repo:
    """Return the repository as waiting. With no `judged_by`, it is due again in the next hour."""
    return repo.but(status="waiting", reason=reason, judged_by=None)
