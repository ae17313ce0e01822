"""Which known candidate a found fix is, and the id under which a new one is stored."""

from collections import defaultdict
from collections.abc import Container, Iterable, Iterator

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
        return self._with_its_commit(found) or next(self._with_its_number(found), None)

    def ids_for(self, found: list[Candidate], corrections: Container[str] = ()) -> list[str]:
        """Return the id of each found change. A new one whose id is taken goes by its commit.

        The ids in `corrections` are a user's own rows, which may give a pull request other commits.
        """
        matched = (self._with_its_commit(each) for each in found)
        claimed = {known.instance_id for known in matched if known}
        ids = []
        for each in found:
            numbered = self._with_its_number(each, any_commit=each.instance_id in corrections)
            unclaimed = (known for known in numbered if known.instance_id not in claimed)
            known = self._with_its_commit(each) or next(unclaimed, None) or self._add_new(each)
            claimed.add(known.instance_id)
            ids.append(known.instance_id)
        return ids

    def _with_its_commit(self, found: Candidate) -> Candidate | None:
        same = [each for each in self._by_commit[found.fix_commit] if _is_same_change(found, each)]
        return min(same, key=lambda each: each.instance_id != found.instance_id, default=None)

    def _with_its_number(self, found: Candidate, any_commit: bool = False) -> Iterator[Candidate]:
        """A number alone is not enough, as a repository that is made again counts from 1."""
        for known in self._by_pull[found.repo.lower(), found.pull_number]:
            if any_commit or _may_be_same_pull(found, known):
                yield known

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
    """Return whether two candidates with one commit are one, and not a fork's copy."""
    same_repo = found.repo.lower() == known.repo.lower()
    same_number = found.pull_number == known.pull_number
    from_github = [each.statement_source in _FROM_GITHUB for each in (found, known)]
    if same_repo:
        # History may have given it no number. The pull requests of a stack may share a commit.
        return same_number or (any(from_github) and not all(from_github))
    return same_number and all(from_github)  # The repository was renamed.


def _may_be_same_pull(found: Candidate, known: Candidate) -> bool:
    """Return whether two commits may stand for one pull request, as one was never read in git."""
    if found.clone and known.clone:
        return False
    return not (found.merged_at and known.merged_at) or found.merged_at == known.merged_at
