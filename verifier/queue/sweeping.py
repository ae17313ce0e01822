"""Recording one tracked repository's new fixes."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from bugquarry.errors import Paused
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome, Repo, Result, instance_id
from bugquarry.settings import Settings
from miners.dedup.duplicates import set_aside_copies
from miners.dedup.identity import KnownFixes
from miners.github import repos
from miners.github.answers import Gone
from miners.github.client import GitHub, Outage
from miners.github.pulls import Merge
from miners.github.sweep import sweep
from miners.reverts.flagging import follow_reverts
from verifier.queue.intake import sorted_by_rules
from warehouse import discovery, spool


def sweep_repo(
    github: GitHub, repo: Repo, again: list[int], settings: Settings
) -> Iterator[Candidate]:
    """Each new candidate, once it is recorded. `again` are pull requests to read once more."""
    home = settings.home
    now = datetime.now(UTC)
    name = repo.repo
    has_merged = False
    try:
        for step in sweep(github, repo, partial(_recorded, name, settings), again, now, settings):
            repo = step.repo
            if repo.repo != name:
                spool.put(home, repo_updates=[repo])
            has_merged |= bool(step.candidates)
            found = _worth_storing(step.candidates, settings)
            spool.put(home, (Result(candidate=each) for each in found), repo_updates=[repo])
            yield from _without_copies(found, settings)
        follow_reverts(repo.repo, settings, has_merged=has_merged)
    except Gone as gone:
        spool.put(home, repo_updates=[_after_leaving(github, repo, gone)])
        reporter.get().say(f"{repo.repo} is no longer tracked. {gone}")
    except Exception as error:
        if isinstance(error, Outage) or not isinstance(error, Paused):
            # The fault may be its own, so it goes to the back. It keeps its cursor.
            spool.put(home, repo_updates=[repo.but(swept_at=now)])
        raise


def _after_leaving(github: GitHub, repo: Repo, gone: Gone) -> Repo:
    """Return a repository that is gone as refused, or as waiting if a new one has its name."""
    ((_, facts),) = repos.look_up(github, [repo.repo])
    repo = repo.but(track=None)
    if isinstance(facts, Exception) or facts.github_id == repo.github_id:
        return repo.but(status="refused", reason=str(gone), checked_at=datetime.now(UTC))
    reason = "it was made again under its old name"
    return repo.but(status="waiting", reason=reason, checked_at=None, judged_by=None)


def _recorded(repo: str, settings: Settings, merges: list[Merge]) -> set[int]:
    """Return the numbers of the pull requests that need not be read again."""
    listed = [
        Candidate(
            instance_id=instance_id(repo, merge.number, merge.commit),
            repo=repo,
            base_commit="",
            fix_commit=merge.commit,
            pull_number=merge.number,
            statement_source="pull_request",
            merged_at=merge.merged_at,
        )
        for merge in merges
    ]
    stored = KnownFixes(discovery.namesakes(settings.home, listed))
    numbers = set()
    for merge, each in zip(merges, listed, strict=True):
        known = stored.match(each)
        if known and known.fix_commit in (merge.commit, "") and _is_settled(known):
            numbers.add(merge.number)
    return numbers


def _is_settled(known: Candidate) -> bool:
    """A fix that was mined from history, and not yet built, may still gain its issue."""
    return known.statement_source != "commit_message" or known.env_built


def _worth_storing(found: list[Candidate], settings: Settings) -> list[Candidate]:
    """Return the candidates under their ids, but for those that know less than the stored ones."""
    stored = KnownFixes(discovery.namesakes(settings.home, found))
    worth = [each for each in found if _adds_to(stored.match(each), each)]
    return [
        sorted_by_rules(each.but(instance_id=name), settings)
        for name, each in zip(stored.ids_for(worth), worth, strict=True)
    ]


def _adds_to(known: Candidate | None, found: Candidate) -> bool:
    if not (known and known.clone):
        return True
    return found.outcome == Outcome.PENDING and not _is_settled(known)


def _without_copies(found: list[Candidate], settings: Settings) -> list[Candidate]:
    """Return the new candidates, with each that repeats a known fix set aside."""
    pending = [each for each in found if each.outcome == Outcome.PENDING]
    copies = set_aside_copies(pending, settings).copies if pending else []
    set_aside = {each.instance_id: each for each in copies}
    return [set_aside.get(each.instance_id, each) for each in found]
