"""Running witnesses: right fixes that differ from the real one in one arbitrary detail."""

from bugquarry.records import Finding
from envbuilder.languages.protocols import ReadsSymbols, VariesCode
from verifier.audit.chosen_values import choice_details
from verifier.audit.details import MAX_REQUIREMENT_CHARACTERS, MAX_REQUIREMENTS, Detail
from verifier.audit.expected_values import unstated_values
from verifier.audit.flags import ASSERTS_UNSTATED_VALUE, NEEDS_NEW_NAMES, REJECTS_RIGHT_FIX
from verifier.audit.graded_code import GradedCode, read_graded_code
from verifier.audit.helper_changes import helper_changes
from verifier.audit.interface import name_details
from verifier.audit.new_text import new_strings
from verifier.audit.proved_task import ProvedTask
from verifier.audit.side_changes import side_changes
from verifier.audit.state import Audit
from verifier.audit.ungrading import stop_grading, tests_apart
from verifier.audit.variants import Verdict
from verifier.audit.wording import wording_details
from verifier.triage.splitting import variant_patch

MAX_WITNESSES = 24


def unstated_details(proved: ProvedTask, tests: GradedCode, symbols: ReadsSymbols) -> list[Detail]:
    """Return what the fix decided and the statement does not say, the likeliest demands first."""
    strings = list(new_strings(proved, symbols))
    details = list(wording_details(proved, tests, strings))
    if isinstance(symbols, VariesCode):
        details += choice_details(proved, tests, symbols)
    details += side_changes(proved, tests, symbols)
    details += helper_changes(proved, tests, symbols)
    # Names come last, as one whose witness never runs is told all the same.
    details += name_details(proved, tests, symbols, strings)
    return sorted(details, key=lambda detail: not detail.is_in_tests)


class Witnesses:
    """Runs each detail's witness at most once, for as long as the budget lasts."""

    def __init__(self, audit: Audit, symbols: ReadsSymbols) -> None:
        self._audit = audit
        self._symbols = symbols
        self._verdicts: dict[int, Verdict] = {}
        """By the hash of a witness, which several details may share."""
        self._read_tests()

    def stop_grading_tests_apart(self) -> None:
        """Take out the tests that demand what the statement never asks for, if others remain."""
        findings = []
        for detail in self._details:
            if detail.is_apart:
                findings += tests_apart(detail, self._verdict_on(detail))
        if stop_grading(self._audit, findings):
            self._read_tests()

    def tell_what_is_demanded(self) -> None:
        """Add to the statement each detail without which a graded test fails."""
        audit = self._audit
        for detail in self._details:
            verdict = self._verdict_on(detail)
            findings = findings_on(detail, verdict)
            if not verdict and not detail.interface:
                earlier = audit.proved.task.findings
                proof = _proof_of(detail)
                findings = [each for each in earlier if each.reason.startswith(proof)] or findings
            audit.findings += findings
            if findings and detail.interface:
                audit.interface.append(detail.interface)
        told = [*audit.interface, *(each.requirement or each.reason for each in audit.findings)]
        audit.findings += unstated_values(audit.proved, self._tests, told)

    def _read_tests(self) -> None:
        self._tests = read_graded_code(self._audit.proved, self._symbols)
        self._details = unstated_details(self._audit.proved, self._tests, self._symbols)

    def _verdict_on(self, detail: Detail) -> Verdict | None:
        """Return which graded tests fail without a detail, or None if no run has told."""
        proved = self._audit.proved
        key = hash(frozenset(detail.witness.items()))
        may_run = len(self._verdicts) < MAX_WITNESSES and not self._audit.budget.is_spent
        if key not in self._verdicts and detail.witness and may_run:
            patch = variant_patch(proved.fix.split, detail.witness)
            step = f"witness: without {detail.description}"
            self._verdicts[key] = self._audit.runner.demands_of(patch, step)
        verdict = self._verdicts.get(key)
        if not verdict or not (verdict.builds or detail.flag == NEEDS_NEW_NAMES):
            return None  # Tests that cannot even load show a demand only for a name.
        if detail.breaks_on and detail.breaks_on in verdict.crash_log:
            return None  # This witness is no right fix.
        graded = set(proved.task.FAIL_TO_PASS)
        return verdict._replace(failed=[test for test in verdict.failed if test in graded])


def findings_on(detail: Detail, verdict: Verdict | None) -> list[Finding]:
    """Return what follows from a detail's witness. A proved demand is told, if it can be."""
    is_free = verdict is not None and not verdict.failed
    if is_free or detail.only_for is not None:
        return []
    reason = f"The tests seem to demand {detail.description}, which the statement does not give."
    if verdict:
        reason = f"{_proof_of(detail)} {verdict.failed[0]}."
    if detail.interface:
        findings = [Finding(flag=NEEDS_NEW_NAMES, reason=reason, cured=True)]
        if detail.is_apart:
            private = f"The tests rely on {detail.description}, which is private to the fix."
            findings.append(Finding(flag=ASSERTS_UNSTATED_VALUE, reason=private))
        return findings
    if not verdict:
        return [Finding(flag=detail.flag, reason=reason)] if detail.is_in_tests else []
    longest = max(map(len, detail.requirements))
    if longest > MAX_REQUIREMENT_CHARACTERS or len(detail.requirements) > MAX_REQUIREMENTS:
        return [Finding(flag=REJECTS_RIGHT_FIX, reason=f"{reason} It is too much to be told.")]
    if detail.is_apart:
        reason += " The statement does not say when it is due."
    return [
        Finding(flag=detail.flag, reason=reason, cured=not detail.is_apart, requirement=requirement)
        for requirement in detail.requirements
    ]


def _proof_of(detail: Detail) -> str:
    """Return how the reason starts where a witness has failed. A later audit knows it by that."""
    return f"A fix without {detail.description} fails"
