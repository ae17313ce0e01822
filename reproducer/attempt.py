"""One candidate, from its commits to its outcome."""

import time
import traceback
from collections.abc import Iterator
from functools import partial

from bugquarry.errors import EngineError, InputError, Paused, TransientError, UsageError
from bugquarry.progress import Journal
from bugquarry.records import Candidate, Outcome, Result
from envbuilder import recipe
from envbuilder.engine import Engine
from envbuilder.environments import Environment, Environments
from envbuilder.images import StepFailed
from envbuilder.testrun import Job
from judges.panel import Panel
from reproducer.labels import label
from reproducer.task_row import task_row
from reproducer.triage import Fix, Rejected, needs_test, read_fix
from reproducer.verify import Trial

MAX_TEST_MENDS = 4


def attempt(candidate: Candidate, engine: Engine, panel: Panel | None = None) -> Result:
    """Raises only where trying again may help, or where no other candidate would fare better."""
    journal = Journal(candidate.instance_id)
    started = time.monotonic()
    candidate = candidate.but(env_built=False, dockerfile=None, flaky_tests=[])
    try:
        with engine.translating_errors():
            journal.begin("reading the fix")
            result = _judge_and_build(candidate, engine, panel or Panel(), journal)
    except (TransientError, EngineError, UsageError, Paused):
        raise
    except Rejected as rejected:
        result = Result(candidate=candidate.ended(rejected.outcome, rejected.reason))
    except InputError as error:
        result = Result(candidate=candidate.ended(Outcome.ERROR, str(error)))
    except Exception as error:
        journal.record("error", traceback.format_exc())
        result = Result(candidate=candidate.ended(Outcome.ERROR, f"a bug in Bugquarry: {error!r}"))
    timed = result.candidate.but(seconds=round(time.monotonic() - started, 1))
    return result.but(candidate=timed, logs=journal.entries)


def _judge_and_build(
    candidate: Candidate, engine: Engine, panel: Panel, journal: Journal
) -> Result:
    fix = read_fix(candidate, engine.settings)
    candidate = candidate.but(language=fix.language.name)
    if panel.model:
        journal.begin("judging")
    labels = label(candidate, fix, panel)
    try:
        if labels.irrelevant:
            result = Result(candidate=candidate.ended(Outcome.NOT_RELEVANT, labels.irrelevant))
        else:
            result = _build_and_verify(candidate, fix, engine, journal)
    except StepFailed as error:
        result = Result(candidate=candidate.ended(Outcome.ENV_FAILED, str(error)))
    task = result.task and result.task.but(flags=result.task.flags + labels.flags, **labels.columns)
    return result.but(task=task, judgements=labels.judgements)


def _build_and_verify(candidate: Candidate, fix: Fix, engine: Engine, journal: Journal) -> Result:
    environments = Environments(engine, fix.language, candidate, fix.split, journal)
    kept = None
    try:
        environment, trial = _best_trial(environments, fix)
        works = not environment.problem or bool(trial and trial.first_run.having("passed"))
        candidate = candidate.but(env_built=works, dockerfile=recipe.render(environment.recipe))
        if not works:
            return Result(candidate=candidate.ended(Outcome.ENV_FAILED, str(environment.problem)))
        environments.share(environment)
        if not trial:
            kept = environment.image
            return Result(candidate=needs_test(candidate, fix))
        proof = trial.proof
        candidate = candidate.ended(proof.outcome, proof.reason).but(flaky_tests=list(proof.flaky))
        if proof.outcome != Outcome.VERIFIED:
            return Result(candidate=candidate)
        kept = environment.image
        return Result(candidate=candidate, task=task_row(candidate, fix, environment, trial))
    finally:
        environments.close(keep=kept)


def _best_trial(environments: Environments, fix: Fix) -> tuple[Environment, Trial | None]:
    """The last trial, unless it proved nothing and an earlier one did."""
    first = environments.first()
    if not fix.job:
        fails = first.borrowed and environments.smoke_test(first)
        return environments.own() if fails else first, None
    trials = list(_trials(environments, first, fix.job, fix.patch))
    if trials[-1][1].proof.outcome != Outcome.REGRESSION:
        for environment, trial in reversed(trials):
            if trial.first_run.having("passed") and trial.proof.outcome == Outcome.VERIFIED:
                return environment, trial
    return trials[-1]


def _trials(
    environments: Environments, environment: Environment, job: Job, patch: str
) -> Iterator[tuple[Environment, Trial]]:
    """In a borrowed environment, then in the fix's own, then in mended ones, as far as needed."""
    trial = Trial(partial(environments.run, environment), job, patch)
    yield environment, trial
    for _ in range(MAX_TEST_MENDS + environment.borrowed):
        if not (better := _next_environment(environments, environment, trial)):
            return
        if better.image != environment.image:
            trial = Trial(partial(environments.run, better), job, patch)
        environment = better
        yield environment, trial


def _next_environment(
    environments: Environments, environment: Environment, trial: Trial
) -> Environment | None:
    if not environment.borrowed:
        return environments.mended(environment, trial.trouble) if trial.trouble else None
    if not trial.trouble and trial.proof.outcome == Outcome.VERIFIED:
        return None
    try:
        return environments.own()
    except StepFailed:
        if trial.first_run.having("passed"):
            return None
        raise
