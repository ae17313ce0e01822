"""The audit of one task: find what is unfair or weak by running it, and repair what can be."""

from collections.abc import Iterator
from contextlib import contextmanager

from bugquarry.errors import CandidatePaused
from bugquarry.llm.replies import RateLimited
from bugquarry.progress import AttemptLog
from bugquarry.records import Finding, Task
from bugquarry.settings import Settings
from envbuilder.languages.protocols import ReadsSymbols
from envbuilder.runner.report import function_of
from judges.judge import Judge
from verifier.audit.flags import AUDIT_UNDECIDED, FLAKY_NEIGHBOURS, NO_PASS_TO_PASS
from verifier.audit.proposals.author import Author
from verifier.audit.proposals.rewriting import rewrite_statement
from verifier.audit.proposals.right_fixes import try_right_fixes
from verifier.audit.proposals.wrong_fixes import try_wrong_fixes
from verifier.audit.proved_task import ProvedTask
from verifier.audit.state import Audit
from verifier.audit.strength import measure_strength
from verifier.audit.ungrading import stop_grading_dependent_tests
from verifier.audit.variants import Budget
from verifier.audit.witnesses import Witnesses
from verifier.validation.classify import is_touched
from verifier.validation.first_run import RunTests


def audit_task(
    proved: ProvedTask, run: RunTests, judge: Judge, settings: Settings, attempt_log: AttemptLog
) -> Task:
    """Return the task with its findings, its repairs and its strength."""
    author = None
    if judge.agent and settings.strength_budget:
        author = Author(judge.agent, judge, proved.task.instance_id, attempt_log)
    with Audit(proved, run, Budget(settings.strength_budget), attempt_log) as audit:
        audit.findings += _still_holding(proved.task.findings, has_model=bool(author))
        if author:
            with _up_to_the_cap(audit, author):
                rewrite_statement(audit, author)

        stop_grading_dependent_tests(audit)
        if isinstance(proved.fix.language, ReadsSymbols):
            witnesses = Witnesses(audit, proved.fix.language)
            witnesses.stop_grading_tests_apart()
            witnesses.tell_what_is_demanded()
        strength = measure_strength(audit.proved, audit.runner)

        if author:
            with _up_to_the_cap(audit, author):
                right_fixes = try_right_fixes(audit, author)
                strength = try_wrong_fixes(audit, author, strength, right_fixes)

        audit.findings += _doubts_about_the_proof(audit.proved)
        is_cut_short = audit.budget.is_spent and strength.tried < (proved.task.variants_tried or 0)
        if not settings.strength_budget or is_cut_short:
            return audit.task()
        if strength.tried:
            attempt_log.record("strength", strength.describe())
        return audit.task().but(test_strength=strength.share, variants_tried=strength.tried)


def _still_holding(earlier: list[Finding], *, has_model: bool) -> list[Finding]:
    """Return the findings of an earlier audit that this one could not make again."""
    kept = [finding for finding in earlier if finding.ungraded or finding.judged_by]
    if has_model:
        return [finding for finding in kept if finding.flag != AUDIT_UNDECIDED]
    return kept


@contextmanager
def _up_to_the_cap(audit: Audit, author: Author) -> Iterator[None]:
    """End the model's part where the task's money runs out. The task is worth keeping anyway."""
    try:
        yield
    except RateLimited:
        raise
    except CandidatePaused as pause:
        reason = f"The model's part of the audit is unfinished. {pause}"
        audit.findings.append(author.finding(AUDIT_UNDECIDED, reason))


def _doubts_about_the_proof(proved: ProvedTask) -> list[Finding]:
    task = proved.task
    findings = []
    if not task.PASS_TO_PASS:
        reason = "No test would notice a fix that breaks something else."
        findings.append(Finding(flag=NO_PASS_TO_PASS, reason=reason))
    functions = set(map(function_of, task.FAIL_TO_PASS))
    for test in task.flaky_tests:
        if function_of(test) in functions or is_touched(test, proved.test_spec):
            reason = f"{test} is flaky, and tests the same change as the fail-to-pass tests."
            findings.append(Finding(flag=FLAKY_NEIGHBOURS, reason=reason))
            break
    return findings
