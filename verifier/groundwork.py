"""Getting a fix an environment that works: by rules, by a known repair, or from the model."""

from typing import NamedTuple

from bugquarry.files import atomic_write
from bugquarry.llm.loop import Conversation, Stalled
from bugquarry.llm.replies import CallContext, Model
from bugquarry.records import Outcome
from envbuilder.build.builder import Environment, Environments
from envbuilder.build.repair import Check, repair
from envbuilder.docker.images import StepFailed
from envbuilder.docker.network.control import gist
from judges.judge import Judge
from verifier.triage.rules import Fix
from verifier.validation.environments import best_trial, trial_in
from verifier.validation.validate import Trial

MAX_FAILED_REPAIRS = 2


class Ground(NamedTuple):
    environment: Environment | None
    trial: Trial | None = None
    """Of the fix's own tests."""
    failure: StepFailed | None = None
    """Why no test passes."""
    note: str = ""
    """Why the model's repair came to nothing."""

    @property
    def lack(self) -> str:
        """The log of what a better environment might cure."""
        if self.failure:
            return f"{self.failure.step} failed.\n{self.failure.log}"
        unproved = self.trial and self.trial.proof.outcome == Outcome.NO_FAIL_TO_PASS
        return self.trial.lack if self.trial and unproved else ""


def prepare(environments: Environments, fix: Fix, judge: Judge, *, to_write: bool) -> Ground:
    """A test is written against the fix's own versions, so `to_write` borrows only at need."""
    try:
        ground = _judged(environments, fix, _by_rules(environments, fix, to_write))
    except StepFailed as error:
        ground = Ground(None, failure=error)
    if not ground.lack:
        return ground

    def check(environment: Environment) -> str:
        if fix.test_spec and ground.trial and not ground.failure:
            return trial_in(environments, environment, fix.test_spec, fix.patch).lack
        return _judged(environments, fix, environment).lack if environment.problem else ""

    # One worker pays for a repository's repair, and the others wait to try it.
    with environments.docker.lock(f"repair {environments.catalogue.folder}"):
        repaired = environments.with_known_repair()
        if not repaired or check(repaired):
            if not judge.agent:
                return ground
            try:
                repaired = _by_the_model(environments, judge.agent, ground.lack, check)
            except Stalled as stalled:
                return ground._replace(note=f"; the repair failed, as {stalled}")
        environments.share(repaired)
    return _judged(environments, fix, repaired)


def _by_the_model(environments: Environments, model: Model, log: str, check: Check) -> Environment:
    """An error that has beaten the model a few times is not paid for again."""
    name, commit = environments.candidate.instance_id, environments.candidate.fix_commit
    failures = environments.catalogue.unrepaired(model.name, gist(log))
    if len({file.name for file in failures.glob("*")} - {commit}) >= MAX_FAILED_REPAIRS:
        place = f"{failures.relative_to(model.settings.home)} in the home"
        raise Stalled(f"it did on this error before (to try again, delete {place})")
    conversation = Conversation(model, CallContext("repair", name, name), environments.attempt_log)
    try:
        return repair(environments, conversation, log, check)
    except Stalled as stalled:
        atomic_write(failures / commit, f"{stalled}\n")
        raise


def _by_rules(environments: Environments, fix: Fix, to_write: bool) -> Environment:
    if fix.test_spec:
        return environments.first()
    if not to_write:
        first = environments.first()
        return environments.own() if first.borrowed and environments.smoke_test(first) else first
    try:
        if not (own := environments.own()).problem:
            return own
    except StepFailed:
        if not (borrowed := _working_loan(environments)):
            raise
        return borrowed
    return _working_loan(environments) or own


def _working_loan(environments: Environments) -> Environment | None:
    loan = environments.borrowed()
    return loan if loan and not environments.smoke_test(loan) else None


def _judged(environments: Environments, fix: Fix, environment: Environment) -> Ground:
    if not fix.test_spec:
        return Ground(environment, failure=environment.problem)
    environment, trial = best_trial(environments, environment, fix.test_spec, fix.patch)
    return Ground(
        environment, trial, None if trial.first_run.having("passed") else environment.problem
    )
