"""One candidate, from its commits to its outcome."""

import time
import traceback
from functools import partial

from bugquarry.errors import EngineError, InputError, TransientError, UsageError
from bugquarry.progress import Journal
from bugquarry.records import Candidate, Outcome, Result
from envbuilder import recipe
from envbuilder.engine import Engine
from envbuilder.environments import Environment, Environments
from envbuilder.images import StepFailed
from reproducer.task_row import task_row
from reproducer.triage import Fix, Rejected, needs_test, read_fix
from reproducer.verify import Trial

MAX_TEST_MENDS = 4


def attempt(candidate: Candidate, engine: Engine) -> Result:
    """Raises only where trying again may help, or where no other candidate would fare better."""
    journal = Journal(candidate.instance_id)
    started = time.monotonic()
    candidate = candidate.but(env_built=False, dockerfile=None, flaky_tests=[])
    try:
        with engine.translating_errors():
            journal.begin("reading the fix")
            result = _build_and_verify(candidate, engine, journal)
    except (TransientError, EngineError, UsageError):
        raise
    except Rejected as rejected:
        result = Result(candidate=candidate.ended(rejected.outcome, rejected.reason))
    except StepFailed as error:
        result = Result(candidate=candidate.ended(Outcome.ENV_FAILED, str(error)))
    except InputError as error:
        result = Result(candidate=candidate.ended(Outcome.ERROR, str(error)))
    except Exception as error:
        journal.record("error", traceback.format_exc())
        result = Result(candidate=candidate.ended(Outcome.ERROR, f"a bug in Bugquarry: {error!r}"))
    timed = result.candidate.but(seconds=round(time.monotonic() - started, 1))
    return result.but(candidate=timed, logs=journal.entries)


def _build_and_verify(candidate: Candidate, engine: Engine, journal: Journal) -> Result:
    fix = read_fix(candidate, engine.settings)
    candidate = candidate.but(language=fix.language.name)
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
    """A borrowed environment if it serves well; else the fix's own, mended while that helps."""
    environment = environments.first()
    if not (job := fix.job):
        if environment.borrowed and environments.smoke_test(environment):
            environment = environments.own()
        return environment, None
    tried: dict[str, tuple[Environment, Trial]] = {}

    def trial_in(environment: Environment) -> Trial:
        new = Trial(partial(environments.run, environment), job, fix.patch)
        trial = tried.get(environment.image, (environment, new))[1]
        tried[environment.image] = environment, trial
        return trial

    trial = trial_in(environment)
    if environment.borrowed:
        if not trial.trouble and trial.proof.outcome == Outcome.VERIFIED:
            return environment, trial
        try:
            environment = environments.own()
        except StepFailed:
            if not trial.first_run.having("passed"):
                raise
            return environment, trial
        trial = trial_in(environment)
    for _ in range(MAX_TEST_MENDS):
        if not trial.trouble or not (mended := environments.mended(environment, trial.trouble)):
            break
        environment, trial = mended, trial_in(mended)
    if trial.proof.outcome in (Outcome.VERIFIED, Outcome.REGRESSION):
        return environment, trial
    hopeful = (pair for pair in reversed(tried.values()) if pair[1].first_run.having("passed"))
    verified = (pair for pair in hopeful if pair[1].proof.outcome == Outcome.VERIFIED)
    return next(verified, (environment, trial))
