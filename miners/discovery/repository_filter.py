"""From the pool's waiting names to tracked repositories, by search, gates and the judge."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from bugquarry.errors import BugquarryError, CandidatePaused, Paused, UsageError, explained
from bugquarry.records import Judgement, Profile, Repo
from bugquarry.settings import Settings
from judges.judge import RULES, Judge
from judges.repository import REPOSITORY
from miners.discovery import gates
from miners.discovery.inputs import waiting
from miners.github import repos
from miners.github.answers import Gone
from miners.github.client import GitHub
from warehouse import discovery, spool


def search(github: GitHub, settings: Settings) -> None:
    """A merge is a push, so the repositories that were pushed to since yesterday are enough."""
    today = datetime.now(UTC).date()
    for query in settings.searches:
        stars = settings.rust_stars if "language:rust" in query.lower() else settings.agent_stars
        narrowed = f"{query} stars:>={stars} pushed:>={today - timedelta(days=1)} archived:false"
        names = repos.search(github, narrowed, today)
        spool.put(settings.home, repos=[waiting(name, "search") for name in names])


def admit_due(github: GitHub, judge: Judge, settings: Settings) -> Iterator[Repo]:
    """Each repository that this hour's budget covers, once its fate is recorded.

    While the model fails, those that need no judge go on. Its error is raised at the end.
    """
    home = settings.home
    if judge.model and (refused := discovery.refused_by_rule_judge(home)):
        again = [_put_off(repo, "a model is to judge it").but(checked_at=None) for repo in refused]
        spool.put(home, repo_updates=again)
    due = discovery.due_for_lookup(home, settings.lookups_per_hour, settings.refusal_days)
    seeds = {repo.repo: repo for repo in due}
    door = _Door(judge, settings)
    for name, facts in repos.look_up(github, list(seeds)):
        seed = seeds[name].but(checked_at=datetime.now(UTC))
        judgements: list[Judgement] = []
        if isinstance(facts, Gone):
            updates = [seed.but(status="refused", reason=str(facts), track=None)]
        elif isinstance(facts, Exception):
            updates = [seed if seed.track else _put_off(seed, str(facts))]
        else:
            renamed = facts.repo.lower() != name.lower()
            known = discovery.with_id(home, facts.github_id) if renamed else None
            news = facts.model_dump(include={"repo", "github_id", "stars", "language"})
            repo = (known or seed).but(checked_at=seed.checked_at, **news)
            repo, judgements = door.decide(repo, facts)
            moved = Repo(**seed.model_dump(include={"repo", "discovered_by", "checked_at"}))
            moved = moved.but(status="refused", reason=f"it is now {repo.repo}")
            updates = [repo, moved] if renamed else [repo]
        spool.put(home, repo_updates=updates, judgements=judgements)
        yield updates[0]
    if door.trouble:
        raise door.trouble


class _Door:
    def __init__(self, judge: Judge, settings: Settings) -> None:
        self.judge = judge
        self.settings = settings
        self.trouble: BugquarryError | None = None

    def decide(self, repo: Repo, facts: repos.Facts) -> tuple[Repo, list[Judgement]]:
        """A tracked repository has only its facts checked again."""
        try:
            track = gates.check_facts(facts, datetime.now(UTC), self.settings)
            if repo.status == "tracked":
                return repo, []
            if track == "harness" and self.trouble:
                return _put_off(repo, "the judge was not to be had"), []
            if profile := gates.check_files(facts, track, self.settings):
                return self._judged(repo, profile)
        except gates.Refused as refusal:
            return repo.but(status="refused", reason=str(refusal), track=None, judged_by=RULES), []
        except UsageError:
            raise
        except Exception as error:  # Whatever one repository holds, the others go on.
            return _put_off(repo, explained(error)), []
        return repo.but(
            status="tracked", reason="it passes the gates", track=track, judged_by=RULES
        ), []

    def _judged(self, repo: Repo, profile: Profile) -> tuple[Repo, list[Judgement]]:
        repo = repo.but(judged_by=self.judge.name)
        try:
            judgement = self.judge.decide(REPOSITORY, profile, repo.repo).judgements["agentic"]
        except CandidatePaused as pause:
            return repo.but(status="waiting", reason=str(pause)), []
        except (Paused, UsageError) as error:
            self.trouble = error
            return _put_off(repo, str(error)), []
        status = {"yes": "tracked", "no": "refused", None: "waiting"}[judgement.answer]
        track = "harness" if status == "tracked" else None
        return repo.but(status=status, reason=judgement.reason, track=track), [judgement]


def _put_off(repo: Repo, reason: str) -> Repo:
    """With no `judged_by`, it is due again in the next hour. With one, on the next day."""
    return repo.but(status="waiting", reason=reason, judged_by=None)
