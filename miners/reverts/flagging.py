"""Flagging the fixes that were reverted, before they are built and after."""

from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.git import GitError, resolve_commit
from bugquarry.records import Candidate
from bugquarry.settings import Settings
from miners.clones.opening import open_repo
from miners.clones.remote import Throttled
from miners.dedup.copies import COPY_OF, kept_for
from miners.dedup.duplicates import by_clone, with_stored_patch_ids
from miners.reverts.finding import find_reverts
from warehouse import duplicates


def with_reverts(due: list[Candidate], settings: Settings) -> list[Candidate]:
    """Return the candidates, with `reverted_by` set where the fix or a copy of it was reverted."""
    copies = duplicates.copies_of(settings.home, COPY_OF, (each.instance_id for each in due))
    reverts: dict[str, str] = {}
    for clone, fixes in by_clone(due + copies).items():
        reverts |= _reverts_in(clone, fixes)
    return [each.but(reverted_by=reverts.get(each.instance_id, each.reverted_by)) for each in due]


def flag_reverted_tasks(clones: Sequence[tuple[str, Path | None]], settings: Settings) -> None:
    """Flag these repositories' tasks that have been reverted. With no clone given, it fetches."""
    watched = duplicates.unreverted(settings.home, COPY_OF, (repo for repo, _ in clones))
    watched = with_stored_patch_ids(watched, settings)
    for repo, given in clones:
        fixes = [each for each in watched if each.repo.lower() == repo.lower()]
        if fixes and (clone := given or _fetched(repo, settings)):
            duplicates.record_reverts(settings.home, _reverts_in(clone, fixes))


def follow_reverts(repo: str, settings: Settings, *, has_merged: bool) -> None:
    """After a sweep, bring a repository's clone up to date, and flag its reverted tasks.

    A revert is seldom a candidate itself, so nothing else would fetch it.
    """
    watched = duplicates.unreverted(settings.home, COPY_OF, [repo])
    if has_merged:
        if watched or duplicates.has_pending(settings.home, repo):
            flag_reverted_tasks([(repo, _fetched(repo, settings))], settings)
    elif heads := {clone: _head(clone) for clone in by_clone(watched)}:
        # It may have been pushed with no pull request. A mirror moves without our fetching.
        clone = _fetched(repo, settings)
        if clone and (_head(clone) != heads.get(clone) or not clone.is_relative_to(settings.home)):
            flag_reverted_tasks([(repo, clone)], settings)


def _reverts_in(clone: Path, fixes: list[Candidate]) -> dict[str, str]:
    """Return the reverts by instance id. That of a copy counts for the candidate that was kept."""
    try:
        reverts = find_reverts(clone, fixes)
    except GitError:
        return {}
    reverted = (each for each in fixes if each.instance_id in reverts)
    return {kept_for(each) or each.instance_id: reverts[each.instance_id] for each in reverted}


def _fetched(repo: str, settings: Settings) -> Path | None:
    with suppress(InputError, Throttled):
        return open_repo(repo, settings).path
    return None


def _head(clone: Path) -> str | None:
    with suppress(GitError):
        return resolve_commit(clone, "HEAD")
    return None
