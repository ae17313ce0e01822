"""Choosing one candidate for each fix, among forks, re-lands, backports and merges."""

import re
from collections import defaultdict
from collections.abc import Iterable, Mapping
from pathlib import Path

from bugquarry.records import Candidate, Outcome
from miners.commits import CommitGraph, read_commits, resolve
from miners.dedup.patch_ids import is_same_fix, lines_part

COPY_OF = "it repeats the fix of "
"""A copy's reason is this text, followed by the id of the candidate that is kept."""
_STATEMENT_RANKS = {"issue": 0, "provided": 0, "pull_request": 1, "commit_message": 2}

MergedCommits = Mapping[str, set[str]]
"""By instance id, the commits that each merge brought in."""


def as_copy(candidate: Candidate, kept: Candidate) -> Candidate:
    """Return the candidate as `filtered`, with a reason that names the one that is kept."""
    return candidate.ended(Outcome.FILTERED, COPY_OF + kept.instance_id)


def original_id(candidate: Candidate) -> str | None:
    """Return the id of the candidate that was kept in this one's place, if it is a copy."""
    if candidate.outcome != Outcome.FILTERED:
        return None
    match = re.fullmatch(rf"{COPY_OF}(\S+)", candidate.reason)
    return match[1] if match else None


def merged_commits_of(clone: Path, candidates: list[Candidate]) -> MergedCommits:
    """Return the commits that each of these candidates merged into its base, if it is a merge."""
    present = resolve(clone, (each.fix_commit for each in candidates)).values()
    merges = {commit.sha for commit in read_commits(clone, present, "--no-walk", "--merges")}
    graph = CommitGraph(clone, merges)
    branches = {}
    for each in candidates:
        if each.fix_commit in merges and each.base_commit in graph[each.fix_commit].parents:
            merge = graph[each.fix_commit]
            others = [parent for parent in merge.parents if parent != each.base_commit]
            merged = graph.merged_by(merge._replace(parents=[each.base_commit, *others]))
            branches[each.instance_id] = {commit.sha for commit in merged}
    return branches


def find_copies(
    arriving: Iterable[Candidate], stored: Iterable[Candidate], branches: MergedCommits
) -> dict[str, Candidate]:
    """Return, by the id of each copy, the candidate that is kept in its place.

    A verified task is never a copy. Next come the `stored`, which were waiting first. Then the
    better statement wins, a pull request wins over the merge that holds it, and the older wins.
    """

    def rank(each: Candidate) -> tuple[float, ...]:
        return (
            each.outcome != Outcome.PENDING,
            _STATEMENT_RANKS[each.statement_source],
            len(branches.get(each.instance_id, ())),
            each.merged_at.timestamp() if each.merged_at else 0,
        )

    by_priority = sorted(stored, key=rank) + sorted(arriving, key=rank)
    by_priority.sort(key=lambda each: each.outcome != Outcome.VERIFIED)
    kept_fixes = _KeptFixes(branches)
    copies = {}
    for candidate in by_priority:
        kept = kept_fixes.original_of(candidate)
        if kept and candidate.outcome != Outcome.VERIFIED:
            copies[candidate.instance_id] = kept
            kept_fixes.add_copy(candidate, kept)
        else:
            kept_fixes.add(candidate)
    return copies


class _KeptFixes:
    """The fixes of the candidates that are kept so far."""

    def __init__(self, branches: MergedCommits) -> None:
        self._branches = branches
        self._by_lines: defaultdict[str, list[Candidate]] = defaultdict(list)
        self._by_fix_commit: dict[str, Candidate] = {}
        self._by_merged_commit: dict[str, Candidate] = {}

    def add(self, kept: Candidate) -> None:
        self._by_lines[lines_part(kept.patch_id or "")].append(kept)
        self._by_fix_commit.setdefault(kept.fix_commit, kept)
        for commit in self._branches.get(kept.instance_id, ()):
            self._by_merged_commit.setdefault(commit, kept)

    def add_copy(self, copy: Candidate, kept: Candidate) -> None:
        """Remember a copy's commit, since a merge that brings it in repeats the fix too."""
        self._by_fix_commit.setdefault(copy.fix_commit, kept)

    def original_of(self, candidate: Candidate) -> Candidate | None:
        """Return the kept candidate that makes the same change, merges it, or is merged by it."""
        patch_id = candidate.patch_id
        if patch_id:
            for kept in self._by_lines[lines_part(patch_id)]:
                if is_same_fix(patch_id, kept.patch_id or ""):
                    return kept
        for commit in sorted(self._branches.get(candidate.instance_id, ())):
            if commit in self._by_fix_commit:
                return self._by_fix_commit[commit]
        return self._by_merged_commit.get(candidate.fix_commit)
