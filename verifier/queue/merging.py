"""The rules for a fix that is found again: what of it replaces the stored candidate."""

from bugquarry.records import Candidate, Outcome

UNFINISHED = (Outcome.PENDING, Outcome.ERROR)
_STATEMENTS_BEST_FIRST = ("provided", "issue", "pull_request", "commit_message")


def should_store(
    found: Candidate, stored: Candidate | None, retry: list[Outcome], *, is_listed: bool
) -> bool:
    """Return whether a found fix is to be triaged and stored, in place of any stored candidate.

    A verified candidate is never replaced here: it keeps its task until a retry has a result.
    """
    if stored is None:
        return True
    if stored.outcome in UNFINISHED:
        return bool(found.clone) or not stored.clone
    if stored.outcome == Outcome.VERIFIED or found.outcome == Outcome.ERROR:
        return False
    if stored.outcome == Outcome.NOT_RELEVANT and not found.screened:
        # The user has asked by name for a fix that the schedule's judge rejected.
        return found.outcome == Outcome.PENDING
    if stored.outcome in retry:
        return True
    return is_listed and differs_from(found, stored)


def with_best_statement(found: Candidate, stored: Candidate) -> Candidate:
    """Return the found fix, or the stored one made pending again if its statement is better.

    So a commit message never replaces an issue from GitHub, or a statement that a user provided.
    """
    if found.outcome == Outcome.PENDING and stored.clone and has_better_statement(stored, found):
        return stored.ended(found.outcome, found.reason).but(clone=found.clone, screened=False)
    return found


def has_better_statement(one: Candidate, other: Candidate) -> bool:
    """Return whether the first candidate's statement comes from a better source."""
    rank = _STATEMENTS_BEST_FIRST.index
    return rank(one.statement_source) < rank(other.statement_source)


def differs_from(found: Candidate, stored: Candidate) -> bool:
    """Return whether the two have different commits or statements."""
    fields = ("base_commit", "fix_commit", "problem_statement")
    return any(getattr(found, field) != getattr(stored, field) for field in fields)


def is_already_pending(found: Candidate, stored: Candidate | None) -> bool:
    """Return whether storing the found fix would add nothing to the stored candidate."""
    if not stored:
        return False
    completed = found.but(
        language=stored.language, patch_id=stored.patch_id, reverted_by=stored.reverted_by
    )
    return completed == stored


def may_gain_statement(stored: Candidate | None, retry: list[Outcome]) -> bool:
    """Return whether a fix is new, is to be retried, or waits with only a commit message."""
    if stored is None or stored.outcome in retry:
        return True
    if stored.outcome not in UNFINISHED:
        return False
    return not stored.clone or stored.statement_source == "commit_message"
