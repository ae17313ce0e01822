"""Audit: measure a verified fix's fairness and strength, and make its row."""

from envbuilder.build.builder import EnvironmentBuilder
from judges.judge import Judge
from verifier.attempt import Attempt
from verifier.audit.fairness import assess_fairness
from verifier.audit.statements import with_final_statement
from verifier.audit.strength import measure_strength
from verifier.audit.task_row import task_row
from verifier.stages.running import uses_docker
from verifier.triage.rules import Fix


@uses_docker
def audit(attempt: Attempt, fix: Fix, builder: EnvironmentBuilder, judge: Judge) -> Attempt:
    assert attempt.environment and attempt.validation and attempt.labels, "it is verified"
    candidate = attempt.candidate
    fairness = assess_fairness(fix, attempt.validation, candidate.problem_statement)
    if fairness.wording:
        builder.attempt_log.record("wording that only the fix has", "\n".join(fairness.wording))

    flags = list(fairness.flags)
    if attempt.faithfulness and attempt.faithfulness.answer is None:
        flags.append("judge_undecided")
    if candidate.reverted_by:
        flags.append("reverted")
    flags += [flag for flag in attempt.labels.flags if flag not in flags]

    task = task_row(candidate, fix, attempt.environment, attempt.validation, attempt.labels).but(
        flags=flags,
        interface=fairness.interface,
        test_origin=attempt.test_origin,
        test_strength=measure_strength(builder, fix, attempt.environment, attempt.validation),
    )
    return attempt.but(task=with_final_statement(task))
