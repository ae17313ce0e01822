"""What surrounds every stage: its log, its times, its errors, and its containers and images."""

import time
import traceback
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial, wraps

from bugquarry.cpu_time import measuring_cpu
from bugquarry.errors import (
    DockerError,
    InputError,
    Paused,
    TransientError,
    UsageError,
    explained,
    is_full_disk,
)
from bugquarry.progress import AttemptLog
from bugquarry.records import Outcome, StageTime
from envbuilder.build.builder import EnvironmentBuilder
from envbuilder.runner.host import TestRunner
from judges.judge import Judge
from verifier.attempt import Attempt
from verifier.context import WorkerContext
from verifier.triage.rules import Fix, Rejected

Stage = Callable[[Attempt, WorkerContext, AttemptLog], Attempt]


def run_stage(stage: Stage, attempt: Attempt, context: WorkerContext) -> Attempt:
    """Run a stage, and return the attempt with the stage's logs and times added.

    An error ends the candidate. It is raised only where trying again may help, or where no other
    candidate would fare better.
    """
    attempt_log = AttemptLog(attempt.candidate.instance_id)
    attempt_log.entries.extend(attempt.logs)
    started_at = datetime.now(UTC)
    started = time.monotonic()
    with measuring_cpu() as cpu:
        try:
            attempt = stage(attempt, context, attempt_log)
        except (TransientError, DockerError, UsageError, Paused):
            raise
        except Rejected as rejected:
            attempt = attempt.ended(rejected.outcome, rejected.reason)
        except Exception as error:
            if is_full_disk(error):
                raise
            if not isinstance(error, InputError | OSError):
                attempt_log.record("error", traceback.format_exc())
            attempt = attempt.ended(Outcome.ERROR, explained(error))
    taken = StageTime(
        stage=stage.__name__,
        started_at=started_at,
        seconds=time.monotonic() - started,
        cpu_seconds=cpu.seconds,
    )
    return attempt.but(logs=attempt_log.entries, stages=_adding(attempt.stages, taken))


def uses_docker(work: Callable[[Attempt, Fix, EnvironmentBuilder, Judge], Attempt]) -> Stage:
    """Make a stage of work that needs the fix's files and an `EnvironmentBuilder`.

    When the stage ends, its containers go, and so does every task image that is not needed later.
    """

    @wraps(work)
    def stage(attempt: Attempt, context: WorkerContext, attempt_log: AttemptLog) -> Attempt:
        candidate = attempt.candidate
        with (
            context.docker.translating_errors(),
            attempt.open_fix(context.clone()) as fix,
            context.sandboxes(candidate.repo, fix.language) as start_sandbox,
        ):
            runner = TestRunner(
                context.docker,
                fix.language.driver,
                keep=fix.language.compiles,
                start_sandbox=start_sandbox,
                start_warm=partial(context.warm_container, fix.language.driver, candidate.repo),
            )
            images = context.image_builder(candidate.repo, fix.split.change.base, attempt_log)
            builder = EnvironmentBuilder(
                candidate,
                fix.language,
                fix.split,
                images,
                runner,
                attempt.cache,
                attempt.build_state,
            )
            inherited = attempt.environment.image if attempt.environment else None
            needed = inherited  # If the work raises, its next try starts from this image.
            try:
                with runner:
                    attempt = work(attempt, fix, builder, context.judge)
                needed = _image_needed_later(attempt)
            finally:
                images_used = builder.task_images | {inherited}
                context.discard_images([image for image in images_used - {needed} if image])
        attempt = _naming_what_is_left_out(attempt, builder.state.left_out)
        return attempt.but(cache=builder.cache, build_state=builder.state)

    return stage


def _naming_what_is_left_out(attempt: Attempt, left_out: list[str]) -> Attempt:
    """A missing submodule may be the true cause of a failed build, or of tests that fail."""
    candidate = attempt.candidate
    has_failed = candidate.outcome in (Outcome.ENV_FAILED, Outcome.NO_FAIL_TO_PASS)
    if has_failed and left_out and left_out[0] not in candidate.reason:
        return attempt.ended(candidate.outcome, f"{candidate.reason}; {left_out[0]}")
    return attempt


def _image_needed_later(attempt: Attempt) -> str | None:
    """Return the image that a later stage needs, or a task, or a model that may come one day."""
    candidate = attempt.candidate
    waits_for_a_model = candidate.outcome == Outcome.NEEDS_TEST and not candidate.tried_by
    if attempt.environment and (waits_for_a_model or not attempt.is_rejected):
        return attempt.environment.image
    return None


def _adding(stages: list[StageTime], new: StageTime) -> list[StageTime]:
    """Return the times with one more. A stage that runs twice has one row, with the sums."""
    by_name = {each.stage: each for each in stages}
    earlier = by_name.get(new.stage, new.but(seconds=0, cpu_seconds=0))
    by_name[new.stage] = earlier.but(
        seconds=round(earlier.seconds + new.seconds, 3),
        cpu_seconds=round(earlier.cpu_seconds + new.cpu_seconds, 3),
    )
    return list(by_name.values())
