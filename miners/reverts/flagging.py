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
from miners.dedup.copies import COPY_OF, original_id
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
    """Flag the reverted tasks of these repositories. A repository with no clone is fetched."""
    unflagged = duplicates.unreverted(settings.home, COPY_OF, (repo for repo, _ in clones))
    unflagged = with_stored_patch_ids(unflagged, settings)
    for repo, known_clone in clones:
        fixes = [each for each in unflagged if each.repo.lower() == repo.lower()]
        if not fixes:
            continue
        clone = known_clone or _fetched(repo, settings)
        if clone:
            duplicates.record_reverts(settings.home, _reverts_in(clone, fixes))


def follow_reverts(repo: str, settings: Settings, *, has_merged: bool) -> None:
    """After a sweep, bring a repository's clone up to date, and flag its reverted tasks.

    A revert is seldom a candidate itself, so nothing else would fetch it.
    """
    unflagged = duplicates.unreverted(settings.home, COPY_OF, [repo])
    if has_merged:
        if unflagged or duplicates.has_pending(settings.home, repo):
            flag_reverted_tasks([(repo, _fetched(repo, settings))], settings)
        return

    # A revert may also have been pushed with no pull request.
    old_heads = {clone: _head(clone) for clone in by_clone(unflagged)}
    if not old_heads:
        return
    clone = _fetched(repo, settings)
    if not clone:
        return
    # A user's own mirror is updated by others, so its old head is not known.
    is_users_mirror = not clone.is_relative_to(settings.home)
    if is_users_mirror or _head(clone) != old_heads.get(clone):
        flag_reverted_tasks([(repo, clone)], settings)


def _reverts_in(clone: Path, fixes: list[Candidate]) -> dict[str, str]:
    """Return the reverts by instance id. That of a copy counts for the candidate that was kept."""
    try:
        reverts = find_reverts(clone, fixes)
    except GitError:
        return {}
    reverted = (each for each in fixes if each.instance_id in reverts)
    return {original_id(each) or each.instance_id: reverts[each.instance_id] for each in reverted}


def _fetched(repo: str, settings: Settings) -> Path | None:
    with suppress(InputError, Throttled):
        return open_repo(repo, settings).path
    return None


def _head(clone: Path) -> str | None:
    with suppress(GitError):
        return resolve_commit(clone, "HEAD")
    return None
