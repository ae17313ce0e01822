"""Matching a found fix to a stored candidate, and choosing the id of a new one."""

from collections import defaultdict
from collections.abc import Container, Iterable

from bugquarry.records import Candidate, instance_id

_FROM_GITHUB = ("issue", "pull_request")


class KnownFixes:
    """Stored candidates, by commit and by pull request. Names of repositories ignore case."""

    def __init__(self, stored: Iterable[Candidate]) -> None:
        self._ids: set[str] = set()
        self._by_commit: defaultdict[str, list[Candidate]] = defaultdict(list)
        self._by_pull: defaultdict[tuple[str, int | None], list[Candidate]] = defaultdict(list)
        for candidate in stored:
            self._add(candidate)

    def match(self, found: Candidate) -> Candidate | None:
        """Return the known candidate that is this very change, under whichever id."""
        return self._match_by_commit(found) or self._match_by_number(found)

    def ids_for(self, found: list[Candidate], corrections: Container[str] = ()) -> list[str]:
        """Return the id of each found fix. A new one whose id is taken is named after its commit.

        The ids in `corrections` are a user's own rows, which may give a pull request other commits.
        """
        claimed = set()
        for fix in found:
            known = self._match_by_commit(fix)
            if known:
                claimed.add(known.instance_id)
        ids = []
        for fix in found:
            known = self._match_by_commit(fix)
            if not known:
                any_commit = fix.instance_id in corrections
                known = self._match_by_number(fix, excluding=claimed, any_commit=any_commit)
            if not known:
                known = self._add_new(fix)
            claimed.add(known.instance_id)
            ids.append(known.instance_id)
        return ids

    def _match_by_commit(self, found: Candidate) -> Candidate | None:
        """Return the same change with the same fix commit, preferring one with the same id."""
        same = [each for each in self._by_commit[found.fix_commit] if _is_same_change(found, each)]
        return min(same, key=lambda each: each.instance_id != found.instance_id, default=None)

    def _match_by_number(
        self, found: Candidate, excluding: Container[str] = (), any_commit: bool = False
    ) -> Candidate | None:
        """Return the known candidate for the same pull request.

        A number alone is not enough, since a repository that is created again counts from 1.
        """
        for known in self._by_pull[found.repo.lower(), found.pull_number]:
            if known.instance_id in excluding:
                continue
            if any_commit or _may_be_same_pull(found, known):
                return known
        return None

    def _add_new(self, found: Candidate) -> Candidate:
        if found.instance_id.lower() in self._ids and found.fix_commit:
            found = found.but(instance_id=instance_id(found.repo, None, found.fix_commit))
        self._add(found)
        return found

    def _add(self, candidate: Candidate) -> None:
        self._ids.add(candidate.instance_id.lower())
        if candidate.fix_commit:
            self._by_commit[candidate.fix_commit].append(candidate)
        if candidate.pull_number:
            self._by_pull[candidate.repo.lower(), candidate.pull_number].append(candidate)


def _is_same_change(found: Candidate, known: Candidate) -> bool:
    """Return whether two candidates with one fix commit are the same, and not a fork's copy."""
    same_number = found.pull_number == known.pull_number
    found_on_github = found.statement_source in _FROM_GITHUB
    known_on_github = known.statement_source in _FROM_GITHUB
    if found.repo.lower() == known.repo.lower():
        # History may give a fix no number. Two pull requests of a stack may share a commit.
        return same_number or found_on_github != known_on_github
    return same_number and found_on_github and known_on_github  # The repository was renamed.


def _may_be_same_pull(found: Candidate, known: Candidate) -> bool:
    """Return whether two commits may stand for one pull request, as one was never read in git."""
    if found.clone and known.clone:
        return False
    if not found.merged_at or not known.merged_at:
        return True
    return found.merged_at == known.merged_at
