"""Finding the commits that undid fixes."""

import re
from collections import defaultdict
from pathlib import Path

from bugquarry.git import git
from bugquarry.records import Candidate
from miners.commits import Commit, read_commits, resolve
from miners.dedup.patch_ids import is_same_fix, lines_part, patch_ids

_HASH_LENGTH = 7
_REVERTED_COMMIT = re.compile(r"(?im)^(?:this )?reverts? (?:commit )?([0-9a-f]{7,64})\b")
_REVERTED_PULL = re.compile(
    r"(?im)^reverts? (?:PR |pull request |[\w.-]+/[\w.-]+)?#(\d{1,9})\b"
    r'|^revert ".*\(#(\d{1,9})\)"'
)


def find_reverts(clone: Path, fixes: list[Candidate]) -> dict[str, str]:
    """Return, by instance id, the first commit on the clone's branch that undid each fix.

    Such a commit says that it reverts the fix, or makes the opposite change.
    """
    present = resolve(clone, (fix.fix_commit for fix in fixes))
    dates = {commit.sha: commit.date for commit in read_commits(clone, present, "--no-walk")}
    if not dates:
        return {}
    oldest = min(dates, key=dates.__getitem__)
    later = [each for each in read_commits(clone, ["HEAD", f"^{oldest}"]) if each.parents]
    later.reverse()
    inverse_ids = patch_ids(clone, [(commit.sha, commit.parents[0]) for commit in later])
    index = _FixIndex([fix for fix in fixes if fix.fix_commit in dates])
    reverts: dict[str, str] = {}
    for commit, inverse_id in zip(later, inverse_ids, strict=True):
        for fix in index.named_by(commit) + index.with_patch(inverse_id or ""):
            if fix.instance_id in reverts or commit.date < dates[fix.fix_commit]:
                continue
            # The commit that brought in a bug is the opposite of its fix too, but comes before it.
            if not _is_in_history_of(clone, commit.sha, fix.fix_commit):
                reverts[fix.instance_id] = commit.sha
    return reverts


def _is_in_history_of(clone: Path, commit: str, tip: str) -> bool:
    return not git(clone, "rev-list", "-1", commit, f"^{tip}", "--")


class _FixIndex:
    """Fixes by commit, by pull request and by patch id."""

    def __init__(self, fixes: list[Candidate]) -> None:
        self._by_hash: defaultdict[str, list[Candidate]] = defaultdict(list)
        self._by_pull: defaultdict[int | None, list[Candidate]] = defaultdict(list)
        self._by_lines: defaultdict[str, list[Candidate]] = defaultdict(list)
        for fix in fixes:
            self._by_hash[fix.fix_commit[:_HASH_LENGTH]].append(fix)
            self._by_pull[fix.pull_number].append(fix)
            self._by_lines[lines_part(fix.patch_id or "")].append(fix)

    def named_by(self, commit: Commit) -> list[Candidate]:
        """Return the fixes that a commit's message says it reverts."""
        named = []
        for start in _REVERTED_COMMIT.findall(commit.message):
            alike = self._by_hash[start[:_HASH_LENGTH]]
            named += [fix for fix in alike if fix.fix_commit.startswith(start)]
        for plain, quoted in _REVERTED_PULL.findall(commit.message):
            named += self._by_pull[int(plain or quoted)]
        return named

    def with_patch(self, patch_id: str) -> list[Candidate]:
        """Return the fixes that have this patch id."""
        alike = self._by_lines[lines_part(patch_id)]
        return [fix for fix in alike if is_same_fix(patch_id, fix.patch_id or "")]
