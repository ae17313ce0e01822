"""One fix is one task: setting its copies aside, and taking one back when the kept one fails."""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from bugquarry.git import GitError
from bugquarry.records import Candidate, Outcome, Result
from bugquarry.settings import Settings
from miners.dedup.copies import COPY_OF, as_copy, branches_of, find_copies, kept_for
from miners.dedup.patch_ids import lines_part, patch_id, patch_ids
from miners.tally import Tally
from warehouse import duplicates, queries, spool


class Choice(NamedTuple):
    to_build: list[Candidate]
    """One for each fix. It may be a stored candidate that was not among those given."""
    copies: list[Candidate]
    """Those that were set aside just now, as they are stored."""
    held_back: list[Candidate]
    """Those that keep their earlier outcome while another copy of their fix is tried."""


def set_aside_copies(wanted: list[Candidate], settings: Settings) -> Choice:
    """Decide which of these candidates to build, and store each copy as `filtered`.

    An earlier copy whose kept candidate has failed takes part too, and may be pending again.
    """
    home = settings.home
    orphans = {
        each.instance_id: each.ended(Outcome.PENDING, "waiting to be built")
        for each in duplicates.orphans(home, COPY_OF)
    }
    contenders = list((orphans | {each.instance_id: each for each in wanted}).values())
    if not contenders:
        return Choice([], [], [])
    contenders = with_stored_patch_ids(contenders, settings)
    kept_instead = _find_copies(contenders, settings)
    to_build: dict[str, Candidate] = {}
    copies = []
    held_back = []
    for each in contenders:
        kept = kept_instead.get(each.instance_id, each)
        if kept is each or kept.outcome == Outcome.PENDING:
            to_build[kept.instance_id] = kept
        if kept is each:
            continue
        if each.outcome == Outcome.PENDING or kept.outcome == Outcome.VERIFIED:
            copies.append(as_copy(each, kept))
        else:
            held_back.append(each)
    revived = [each for each in to_build.values() if each.instance_id in orphans]
    if copies or revived:
        spool.put(home, [Result(candidate=each) for each in copies + revived])
    return Choice(list(to_build.values()), copies, held_back)


def waiting_originals(candidates: Iterable[Candidate], settings: Settings) -> list[Candidate]:
    """Return the pending candidates that were kept in the place of any of these."""
    ids = {name for name in map(kept_for, candidates) if name}
    kept = queries.candidates_named(settings.home, ids).values() if ids else []
    return [each for each in kept if each.outcome == Outcome.PENDING]


def with_stored_patch_ids(candidates: list[Candidate], settings: Settings) -> list[Candidate]:
    """Return stored candidates with their patch ids, and record those that were missing.

    Where a task's clone is gone, its stored patch gives the id.
    """
    lacking = [each for each in candidates if each.patch_id is None]
    found = {}
    tally = Tally("Compared", len(lacking), "fixes")
    for clone, group in by_clone(lacking).items():
        with suppress(GitError):  # Building says what is wrong with the clone.
            ids = patch_ids(clone, [(each.base_commit, each.fix_commit) for each in group])
            for each, its_id in zip(group, ids, strict=True):
                tally.add()
                if its_id is not None:
                    found[each.instance_id] = its_id
    if unread := [each.instance_id for each in lacking if each.instance_id not in found]:
        for name, patch in duplicates.task_patches(settings.home, unread).items():
            found[name] = patch_id(patch.encode(), names_functions=False)
    duplicates.record_patch_ids(settings.home, found)
    return [
        each.but(patch_id=found[each.instance_id]) if each.instance_id in found else each
        for each in candidates
    ]


def by_clone(candidates: Iterable[Candidate]) -> dict[Path, list[Candidate]]:
    """Group candidates by their clones. Those whose clone is gone are left out."""
    groups = defaultdict(list)
    for each in candidates:
        groups[each.clone].append(each)
    return {Path(clone): group for clone, group in groups.items() if clone and Path(clone).is_dir()}


def _find_copies(contenders: list[Candidate], settings: Settings) -> dict[str, Candidate]:
    """Compare the contenders with each other, and with the stored candidates that may match."""
    branches = _branches(contenders)
    repos = {each.repo for each in contenders}
    rivals = duplicates.rivals(
        settings.home,
        apart_from=(each.instance_id for each in contenders),
        repos=repos,
        lines={lines_part(each.patch_id) for each in contenders if each.patch_id},
        commits=set().union(*branches.values()),
    )
    rivals = with_stored_patch_ids(rivals, settings)
    branches |= _branches(each for each in rivals if each.repo in repos)
    return find_copies(contenders, rivals, branches)


def _branches(candidates: Iterable[Candidate]) -> dict[str, set[str]]:
    branches: dict[str, set[str]] = {}
    for clone, group in by_clone(candidates).items():
        with suppress(GitError):
            branches |= branches_of(clone, group)
    return branches
