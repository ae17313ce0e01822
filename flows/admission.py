"""From the pool's waiting names to tracked repositories, by search, gates and the judge."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta

from bugquarry.errors import CandidatePaused, InputError, Paused
from bugquarry.records import Judgement, Repo
from bugquarry.settings import Settings
from flows.inputs import waiting
from judges.panel import RULES, Panel
from judges.repository import REPOSITORY
from miners import gates
from miners.github import repos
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


def admit_due(github: GitHub, panel: Panel, settings: Settings) -> Iterator[Repo]:
    """Each repository that this hour's budget covers, once its fate is recorded.

    While the model is paused, those that need no judge go on. The pause is raised at the end.
    """
    home = settings.home
    due = discovery.due_for_lookup(home, settings.lookups_per_hour, settings.refusal_days)
    seeds = {repo.repo: repo for repo in due}
    found = list(repos.look_up(github, list(seeds)))
    known = discovery.with_ids(home, (f.github_id for _, f in found if not isinstance(f, str)))
    pause = None
    for name, facts in found:
        seed = seeds[name].but(checked_at=datetime.now(UTC))
        judgements: list[Judgement] = []
        if isinstance(facts, str):
            updates = [seed.but(status="refused", reason=facts)]
        else:
            repo = known.get(facts.github_id, seed).but(
                **facts.model_dump(include={"repo", "github_id", "stars", "language"})
            )
            try:
                if repo.status != "tracked":
                    repo = repo.but(checked_at=seed.checked_at)
                    repo, judgements = _decided(repo, facts, None if pause else panel, settings)
            except Paused as error:
                pause = pause or error
                continue
            known[facts.github_id] = repo
            moved = seed.but(status="refused", reason=f"it is now {repo.repo}", github_id=None)
            updates = [repo] if repo.repo.lower() == name.lower() else [moved, repo]
        spool.put(home, repo_updates=updates, judgements=judgements)
        yield updates[-1]
    if pause:
        raise pause


def _decided(
    repo: Repo, facts: repos.Facts, panel: Panel | None, settings: Settings
) -> tuple[Repo, list[Judgement]]:
    """What cannot be decided today waits for tomorrow."""
    repo = repo.but(track=None, judged_by=RULES)
    try:
        track, profile = gates.admit(facts, datetime.now(UTC), settings)
        if not profile:
            return repo.but(status="tracked", reason="it passes the gates", track=track), []
        if not panel:
            raise Paused
        judgement = panel.decide(REPOSITORY, profile, repo.repo).judgements["agentic"]
    except gates.Refused as refusal:
        return repo.but(status="refused", reason=str(refusal)), []
    except (InputError, CandidatePaused) as error:
        return repo.but(status="waiting", reason=str(error), judged_by=None), []
    status = {"yes": "tracked", "no": "refused", None: "waiting"}[judgement.answer]
    repo = repo.but(status=status, reason=judgement.reason, judged_by=judgement.judged_by)
    return repo.but(track=track if status == "tracked" else None), [judgement]
