"""Storing what an attempt has found, without losing a task to a retry that proved nothing."""

from bugquarry.errors import Paused
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Outcome, Result
from bugquarry.settings import Settings
from envbuilder.docker import recipe
from verifier.tasks.platforms import may_be_of_another_platform, platform_mismatch
from warehouse import queries, spool

_RAN_NO_PROOF = (Outcome.ERROR, Outcome.ENV_FAILED, Outcome.NEEDS_TEST)


def store_result(before: Candidate, result: Result, settings: Settings) -> None:
    """Store the result, unless it would withdraw a task without having run the task's tests.

    Only rechecks, on several days, withdraw a task for an environment that does not build.
    """
    why_it_stays = None
    if before.outcome == Outcome.VERIFIED and result.candidate.outcome in _RAN_NO_PROOF:
        why_it_stays = "the retry ran no proof"
    elif before.outcome == Outcome.VERIFIED and not result.task:
        why_it_stays = _other_platform(result.candidate, settings)
    if why_it_stays:
        reporter.get().say(f"{before.instance_id} keeps its task, as {why_it_stays}.")
    else:
        spool.put(settings.home, [result])


def store_pause(candidate: Candidate, pause: Paused, settings: Settings) -> Candidate:
    """Return the candidate with the pause as its reason. One with an outcome keeps its old one."""
    waiting = candidate.but(reason=str(pause))
    if candidate.outcome == Outcome.PENDING:
        spool.put(settings.home, [Result(candidate=waiting)])
    return waiting


def _other_platform(retried: Candidate, settings: Settings) -> str | None:
    """Return how the platform of a failed retry differs from its stored task's, if it does."""
    if not retried.dockerfile:
        return None
    here = recipe.parse(retried.dockerfile).platform
    task = queries.result_of(settings.home, retried.instance_id).task
    if here and task and may_be_of_another_platform(task.platform, here):
        return platform_mismatch(task.platform, here)
    return None
