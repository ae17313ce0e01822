"""Audit: make a verified fix's row, find what is unfair or weak in it, and repair that."""

from functools import partial

from envbuilder.build.builder import EnvironmentBuilder
from judges.judge import Judge
from verifier.attempt import Attempt
from verifier.audit.auditing import audit_task
from verifier.audit.proved_task import ProvedTask
from verifier.audit.task_row import task_row
from verifier.stages.running import uses_docker
from verifier.triage.rules import Fix


@uses_docker
def audit(attempt: Attempt, fix: Fix, builder: EnvironmentBuilder, judge: Judge) -> Attempt:
    assert attempt.environment and attempt.validation and attempt.labels, "it is verified"
    validation = attempt.validation
    flags = list(attempt.labels.flags)
    if attempt.faithfulness and attempt.faithfulness.answer is None:
        flags.append("judge_undecided")
    if attempt.candidate.reverted_by:
        flags.append("reverted")
    row = task_row(attempt.candidate, fix, attempt.environment, validation, attempt.labels)
    proved = ProvedTask(
        task=row.but(flags=flags, test_origin=attempt.test_origin, variants_tried=0),
        fix=fix,
        test_spec=validation.graded_spec,
        failures=validation.failures_before_fix,
        slowest=validation.proof.slowest,
        warm_seed=validation.first_run.test_spec.seed if validation.warm else None,
    )
    run = partial(builder.run_tests, attempt.environment, warm=True)
    task = audit_task(proved, run, judge, builder.settings, builder.attempt_log)
    return attempt.but(task=task)
