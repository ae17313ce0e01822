"""One candidate's way through the stages. Start reading here."""

from collections.abc import Callable
from functools import partial

from bugquarry.llm.transcripts import close_transcripts
from bugquarry.records import Candidate, Outcome, Result
from bugquarry.settings import Settings
from verifier import cache_files
from verifier.attempt import Attempt
from verifier.stages.audit import audit
from verifier.stages.build import build
from verifier.stages.judge import judge
from verifier.stages.repair import repair
from verifier.stages.running import Stage
from verifier.stages.synthesize import synthesize
from verifier.stages.triage import triage
from verifier.stages.verify import verify

RunStage = Callable[[Stage, Attempt], Attempt]
"""Runs a stage somewhere. In a flow, it does so as a Prefect task."""


def run_stages(attempt: Attempt, run: RunStage) -> Attempt:
    """Take an attempt from its commits to its outcome."""
    attempt = run(triage, attempt)
    if attempt.is_pending:
        attempt = run(judge, attempt)
    if attempt.is_pending:
        attempt = run(build, attempt)
    if attempt.is_pending:
        attempt = run(verify, attempt)
    if attempt.should_repair:
        attempt = run(repair, attempt)
        if attempt.is_pending:
            attempt = run(verify, attempt)
    if attempt.should_synthesize:
        attempt = run(synthesize, attempt)
    if attempt.is_verified:
        attempt = run(audit, attempt)
    return attempt


def attempt_candidate(
    candidate: Candidate, settings: Settings, run: RunStage, *, build_untested: bool = True
) -> Result:
    """Make a new attempt at a candidate, with the home's caches, and return its result."""
    fresh = candidate.ended(Outcome.PENDING, "it is under way").but(
        env_built=False,
        dockerfile=None,
        flaky_tests=[],
        tried_by=settings.model if settings.has_agent else None,
    )
    attempt = Attempt(candidate=fresh, build_untested=build_untested)
    attempt = run_stages(attempt, partial(_run_with_caches, run, settings))
    if attempt.candidate.outcome != Outcome.ERROR:
        close_transcripts(settings.home, candidate.instance_id)
    return attempt.result()


def _run_with_caches(run: RunStage, settings: Settings, stage: Stage, attempt: Attempt) -> Attempt:
    """Hand a stage what the home has cached for it, and store what it adds."""
    if stage in (triage, judge, audit):
        return run(stage, attempt)

    def run_and_store(before: Attempt) -> Attempt:
        after = run(stage, before)
        cache_files.store(settings.home, before, after)
        return after

    if stage is build:
        # A repository's fixes wait for its first environment, so that they can reuse it.
        with cache_files.lock(settings.home, attempt, "first"):
            attempt = cache_files.load(settings.home, attempt)
            if not attempt.cache.environments:
                return run_and_store(attempt)
        return run_and_store(attempt)
    if stage is repair:
        # One fix pays for a repository's repair, and the others wait to try it.
        with cache_files.lock(settings.home, attempt, "repair"):
            return run_and_store(cache_files.load(settings.home, attempt))
    return run_and_store(cache_files.load(settings.home, attempt))
