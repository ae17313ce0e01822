"""Putting a tracked repository's newly merged fixes into the queue."""

from collections.abc import Iterator
from datetime import UTC, datetime
from functools import partial

from bugquarry.errors import Paused
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome, Repo, Result, instance_id
from bugquarry.settings import Settings
from miners.dedup.duplicates import deduplicate
from miners.dedup.identity import KnownFixes
from miners.github import repos
from miners.github.client import GitHub, GitHubOutage
from miners.github.pulls import PullSummary
from miners.github.responses import Unavailable
from miners.github.sweep import sweep
from miners.reverts.flagging import follow_reverts
from verifier.queue.triaging import triage_with_time
from warehouse import discovery, spool


def enqueue_new_fixes(
    github: GitHub, repo: Repo, unread_pulls: list[int], settings: Settings
) -> Iterator[Candidate]:
    """Sweep a repository, and yield each new candidate once it is stored.

    `unread_pulls` are the numbers of pull requests that an earlier sweep failed to read.
    """
    home = settings.home
    now = datetime.now(UTC)
    old_name = repo.repo
    find_stored = partial(_stored_pull_numbers, old_name, settings)
    has_merged = False
    try:
        for batch in sweep(github, repo, find_stored, unread_pulls, now, settings):
            repo = batch.repo
            if repo.repo != old_name:
                spool.put(home, repo_updates=[repo])
            if batch.candidates:
                has_merged = True
            results = _triage_new(batch.candidates, settings)
            spool.put(home, results, repo_updates=[repo])
            yield from _mark_duplicates([result.candidate for result in results], settings)
        follow_reverts(repo.repo, settings, has_merged=has_merged)
    except Unavailable as error:
        spool.put(home, repo_updates=[_untracked(github, repo, error)])
        reporter.get().say(f"{repo.repo} is no longer tracked. {error}")
    except Exception as error:
        if isinstance(error, GitHubOutage) or not isinstance(error, Paused):
            # The repository may be the cause, so the next run sweeps it last. Its cursor stays.
            spool.put(home, repo_updates=[repo.but(swept_at=now)])
        raise


def _untracked(github: GitHub, repo: Repo, error: Unavailable) -> Repo:
    """Return a repository that is gone as refused, or as waiting if a new one has its name."""
    metadata = repos.look_up_one(github, repo.repo)
    repo = repo.but(track=None)
    if isinstance(metadata, Exception) or metadata.github_id == repo.github_id:
        return repo.but(status="refused", reason=str(error), checked_at=datetime.now(UTC))
    reason = "it was made again under its old name"
    return repo.but(status="waiting", reason=reason, checked_at=None, judged_by=None)


def _stored_pull_numbers(repo: str, settings: Settings, pulls: list[PullSummary]) -> set[int]:
    """Return the numbers of the pull requests that are stored, and need not be read again."""
    listed = [
        Candidate(
            instance_id=instance_id(repo, pull.number, pull.commit),
            repo=repo,
            base_commit="",
            fix_commit=pull.commit,
            pull_number=pull.number,
            statement_source="pull_request",
            merged_at=pull.merged_at,
        )
        for pull in pulls
    ]
    known = KnownFixes(discovery.related_candidates(settings.home, listed))
    numbers = set()
    for pull, candidate in zip(pulls, listed, strict=True):
        stored = known.match(candidate)
        if stored and stored.fix_commit in (pull.commit, "") and _has_final_statement(stored):
            numbers.add(pull.number)
    return numbers


def _has_final_statement(stored: Candidate) -> bool:
    """Return False for a fix that was mined from history and not built: it may gain its issue."""
    return stored.statement_source != "commit_message" or stored.env_built


def _triage_new(found: list[Candidate], settings: Settings) -> list[Result]:
    """Triage the fixes under their ids, leaving out those that add nothing to a stored one."""
    known = KnownFixes(discovery.related_candidates(settings.home, found))
    new = [candidate for candidate in found if _improves_on(candidate, known.match(candidate))]
    return [
        triage_with_time(candidate.but(instance_id=name), settings)
        for name, candidate in zip(known.ids_for(new), new, strict=True)
    ]


def _improves_on(found: Candidate, stored: Candidate | None) -> bool:
    if not stored or not stored.clone:
        return True
    return found.outcome == Outcome.PENDING and not _has_final_statement(stored)


def _mark_duplicates(found: list[Candidate], settings: Settings) -> list[Candidate]:
    """Store each candidate that repeats a known fix as `filtered`, and return them all."""
    pending = [candidate for candidate in found if candidate.outcome == Outcome.PENDING]
    if not pending:
        return found
    copies = {copy.instance_id: copy for copy in deduplicate(pending, settings).copies}
    return [copies.get(candidate.instance_id, candidate) for candidate in found]
