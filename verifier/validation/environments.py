"""Trying a job's tests in one environment after another, until one serves them."""

from collections.abc import Iterator
from functools import partial

from bugquarry.records import Outcome
from envbuilder.build.builder import Environment, Environments
from envbuilder.docker.images import StepFailed
from envbuilder.runner.spec import TestSpec
from verifier.validation.validate import Trial

MAX_TEST_MENDS = 4


def trial_in(
    environments: Environments, environment: Environment, test_spec: TestSpec, patch: str
) -> Trial:
    return Trial(partial(environments.run, environment), test_spec, patch)


def best_trial(
    environments: Environments, first: Environment, test_spec: TestSpec, patch: str
) -> tuple[Environment, Trial]:
    """The last trial, unless it proved nothing and an earlier one did."""
    tried = list(trials(environments, first, test_spec, patch))
    if tried[-1][1].proof.outcome != Outcome.REGRESSION:
        for environment, trial in reversed(tried):
            if trial.first_run.having("passed") and trial.proof.outcome == Outcome.VERIFIED:
                return environment, trial
    return tried[-1]


def trials(
    environments: Environments, environment: Environment, test_spec: TestSpec, patch: str
) -> Iterator[tuple[Environment, Trial]]:
    """In a borrowed environment, then in the fix's own, then in mended ones, as far as needed."""
    trial = trial_in(environments, environment, test_spec, patch)
    yield environment, trial
    for _ in range(MAX_TEST_MENDS + environment.borrowed):
        if not (better := _next_environment(environments, environment, trial)):
            return
        if better.image != environment.image:
            trial = trial_in(environments, better, test_spec, patch)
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
