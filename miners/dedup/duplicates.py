"""De-duplication: filtering the copies of a fix, and reviving one if the kept candidate fails."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bugquarry.git import GitError
from bugquarry.records import Candidate, Outcome, Result
from bugquarry.settings import Settings
from miners.dedup.copies import COPY_OF, as_copy, find_copies, merged_commits_of, original_id
from miners.dedup.patch_ids import lines_part, patch_id, patch_ids
from miners.progress import ProgressCounter
from warehouse import duplicates, queries, spool


class Deduplication(NamedTuple):
    """What de-duplication has decided for some candidates."""

    to_build: list[Candidate]
    """One candidate for each fix. It may be a stored candidate that was not among those given."""
    copies: list[Candidate]
    """The candidates that have just been stored as `filtered` copies."""
    held_back: list[Candidate]
    """The candidates that keep their earlier outcome while another copy of their fix is tried."""


def deduplicate(wanted: list[Candidate], settings: Settings) -> Deduplication:
    """Decide which of these candidates to build, and store each copy as `filtered`.

    An earlier copy whose kept candidate has failed takes part too, and may be pending again.
    """
    home = settings.home
    orphans = {
        each.instance_id: each.ended(Outcome.PENDING, "waiting to be built")
        for each in duplicates.orphaned_copies(home, COPY_OF)
    }
    candidates = list((orphans | {each.instance_id: each for each in wanted}).values())
    if not candidates:
        return Deduplication([], [], [])
    candidates = with_stored_patch_ids(candidates, settings)
    originals = _find_copies(candidates, settings)
    to_build: dict[str, Candidate] = {}
    copies = []
    held_back = []
    for each in candidates:
        kept = originals.get(each.instance_id)
        if not kept:
            to_build[each.instance_id] = each
            continue
        if kept.outcome == Outcome.PENDING:
            to_build[kept.instance_id] = kept
        if each.outcome == Outcome.PENDING or kept.outcome == Outcome.VERIFIED:
            copies.append(as_copy(each, kept))
        else:
            held_back.append(each)
    revived = [each for each in to_build.values() if each.instance_id in orphans]
    if copies or revived:
        spool.put(home, [Result(candidate=each) for each in copies + revived])
    return Deduplication(list(to_build.values()), copies, held_back)


def waiting_originals(candidates: Iterable[Candidate], settings: Settings) -> list[Candidate]:
    """Return the pending candidates that were kept in the place of any of these."""
    ids = {name for name in map(original_id, candidates) if name}
    if not ids:
        return []
    kept = queries.candidates_named(settings.home, ids).values()
    return [each for each in kept if each.outcome == Outcome.PENDING]


def with_stored_patch_ids(candidates: list[Candidate], settings: Settings) -> list[Candidate]:
    """Return stored candidates with their patch ids, and record those that were missing.

    Where a task's clone is gone, its stored patch gives the id.
    """
    without_id = [each for each in candidates if each.patch_id is None]
    found = {}
    counter = ProgressCounter("Compared", len(without_id), "fixes")
    for clone, group in by_clone(without_id).items():
        with suppress(GitError):  # Building says what is wrong with the clone.
            ids = patch_ids(clone, [(each.base_commit, each.fix_commit) for each in group])
            for each, found_id in zip(group, ids, strict=True):
                counter.add()
                if found_id is not None:
                    found[each.instance_id] = found_id
    unread = [each.instance_id for each in without_id if each.instance_id not in found]
    if unread:
        for name, patch in duplicates.task_patches(settings.home, unread).items():
            found[name] = patch_id(patch.encode(), names_functions=False)
    duplicates.record_patch_ids(settings.home, found)
    completed = []
    for candidate in candidates:
        if candidate.instance_id in found:
            candidate = candidate.but(patch_id=found[candidate.instance_id])
        completed.append(candidate)
    return completed


def by_clone(candidates: Iterable[Candidate]) -> dict[Path, list[Candidate]]:
    """Group candidates by their clones. Those whose clone is gone are left out."""
    groups = defaultdict(list)
    for each in candidates:
        groups[each.clone].append(each)
    return {Path(clone): group for clone, group in groups.items() if clone and Path(clone).is_dir()}


def _find_copies(candidates: list[Candidate], settings: Settings) -> dict[str, Candidate]:
    """Compare the candidates with each other, and with the stored candidates that may match."""
    branches = _merged_commits(candidates)
    repos = {each.repo for each in candidates}
    stored = duplicates.possible_originals(
        settings.home,
        excluding=(each.instance_id for each in candidates),
        repos=repos,
        lines={lines_part(each.patch_id) for each in candidates if each.patch_id},
        commits=set().union(*branches.values()),
    )
    stored = with_stored_patch_ids(stored, settings)
    branches |= _merged_commits(each for each in stored if each.repo in repos)
    return find_copies(candidates, stored, branches)


def _merged_commits(candidates: Iterable[Candidate]) -> dict[str, set[str]]:
    branches: dict[str, set[str]] = {}
    for clone, group in by_clone(candidates).items():
        with suppress(GitError):
            branches |= merged_commits_of(clone, group)
    return branches
