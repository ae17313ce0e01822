"""Finding the commits that undid fixes."""

import re
from collections import defaultdict
from pathlib import Path

from bugquarry.git import git
from bugquarry.records import Candidate
from miners.commits import Commit, read_commits, resolve
from miners.dedup.patch_ids import file_names, is_same_fix, lines_part, patch_ids

_HASH_LENGTH = 7
_MAX_FURTHER_FILES = 2
"""How many more files of code than its fix a silent revert may change, as in their comments."""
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
    fixes = [fix for fix in fixes if fix.fix_commit in dates]
    inverse_ids = _inverse_ids(clone, later, fixes)
    index = _FixIndex(fixes)
    reverts: dict[str, str] = {}
    for commit in later:
        for fix in index.named_by(commit) + index.with_patch(inverse_ids.get(commit.sha) or ""):
            if fix.instance_id in reverts or commit.date < dates[fix.fix_commit]:
                continue
            # The commit that brought in a bug is the opposite of its fix too, but comes before it.
            if not _is_in_history_of(clone, commit.sha, fix.fix_commit):
                reverts[fix.instance_id] = commit.sha
    return reverts


def _inverse_ids(
    clone: Path, commits: list[Commit], fixes: list[Candidate]
) -> dict[str, str | None]:
    """Return, by hash, the id of the opposite of each commit whose files are like some fix's.

    The other commits are not diffed, which would take minutes in a long history.
    """
    most_files: defaultdict[bytes, int] = defaultdict(int)
    for names in file_names(clone, [(fix.base_commit, fix.fix_commit) for fix in fixes]):
        for name in names:
            most_files[name] = max(most_files[name], len(names) + _MAX_FURTHER_FILES)
    inverses = [(commit.sha, commit.parents[0]) for commit in commits]
    near = [
        inverse
        for inverse, names in zip(inverses, file_names(clone, inverses), strict=True)
        if any(len(names) <= most_files[name] for name in names)
    ]
    return dict(zip((sha for sha, _ in near), patch_ids(clone, near), strict=True))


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
