"""A test that the model adds to a task, so that its tests reject a wrong fix."""

from dataclasses import replace
from typing import NamedTuple

from pydantic import BaseModel

from bugquarry.patches import measure
from bugquarry.records import Outcome
from envbuilder.languages.protocols import PlacedTest, ReadsSymbols, WritesTests
from envbuilder.runner.report import TestReport
from envbuilder.runner.script import eval_script
from envbuilder.runner.spec import TestSpec
from judges.accepted import variant_as_shown
from judges.implied import IMPLIED, AddedTest
from verifier.audit.flags import ASSERTS_NEW_WORDING, NEEDS_NEW_NAMES
from verifier.audit.graded_code import read_graded_code
from verifier.audit.proposals.author import Author
from verifier.audit.proved_task import ProvedTask
from verifier.audit.state import Audit
from verifier.audit.strength import Survivor
from verifier.audit.witnesses import unstated_details
from verifier.synthesis.checker import TestRefused, check_lint, check_no_shortcut, only_the_new_file
from verifier.triage.rules import Fix, Rejected, fix_of
from verifier.validation.first_run import first_run
from verifier.validation.validate import VariesWhenWarm, validate

TRIES = 2


class WrongFix(NamedTuple):
    survivor: Survivor
    reason: str
    """Why the judge finds it wrong."""


class TestFile(BaseModel):
    text: str


def add_test(
    audit: Audit, author: Author, wrong: list[WrongFix], right_fixes: list[str]
) -> str | None:
    """Go on with the task that has one more test file, and return its path, if any holds."""
    proved = audit.proved
    writer = proved.fix.language
    if not isinstance(writer, WritesTests):
        return None
    refused: list[tuple[str, str]] = []
    for _ in range(TRIES):
        written = author.write(
            "added_test",
            TestFile,
            task=audit.task(),
            wrong=wrong,
            as_shown=variant_as_shown,
            title=proved.fix.language.title,
            path=writer.place_test(proved.fix.split, "").path,
            refused=refused,
        )
        if not written:
            return None
        placed = writer.place_test(proved.fix.split, written.text.rstrip() + "\n")
        try:
            check_lint(written.text, writer, proved.fix, proved.edits)
            audit.change_to(_proved_with(placed, audit, author, wrong, right_fixes))
            return placed.path
        except TestRefused as refusal:
            why = "\n".join([str(refusal), *(_messages(report) for _, report in refusal.reports)])
            author.refuse("added test", f"{why}\n\n{written.text}")
            refused.append((written.text, why))
    return None


def _proved_with(
    placed: PlacedTest, audit: Audit, author: Author, wrong: list[WrongFix], right_fixes: list[str]
) -> ProvedTask:
    """Return the task with the test, or raise `TestRefused`."""
    fix, test_spec = _fix_with(placed, audit, author)
    alone = only_the_new_file(test_spec, placed)
    watched = alone.but(watched=[edit.path for edit in audit.proved.edits])
    after = audit.run(watched, "the added test, after the fix", fix.patch, fresh=True)
    check_no_shortcut(after)
    if not _all_pass(after):
        raise TestRefused("it does not pass with the real fix", ("after", after))
    for patch in right_fixes:
        report = audit.run(alone, "the added test, with another right fix", patch, fresh=True)
        if not _all_pass(report):
            raise TestRefused("it fails a fix that passes the other tests", ("with it", report))
    step = "the added test, with a wrong fix"
    if all(_all_pass(audit.run(alone, step, each.survivor.patch, fresh=True)) for each in wrong):
        raise TestRefused("every wrong fix passes it")

    added = AddedTest(audit.task().problem_statement, fix.patch, placed.files[placed.path])
    judgement = author.rule_on(IMPLIED, added).judgements["implied"]
    if judgement.answer != "yes":
        raise TestRefused(f"the issue may not imply it: {judgement.reason}")
    proved = _prove(audit, fix, test_spec, after.having("passed"))
    new_demands = _demands(proved) - _demands(audit.proved)
    if new_demands:
        raise TestRefused(f"it relies on {min(new_demands)}, which the issue does not give")
    return proved


def _fix_with(placed: PlacedTest, audit: Audit, author: Author) -> tuple[Fix, TestSpec]:
    """Return the fix as if it had shipped the test, and the graded spec with that test added."""
    change = audit.proved.fix.split.change
    extended = audit.enter_context(change.rewritten(change.fix, placed.files))
    try:
        fix = fix_of(extended, author.model.settings)
    except Rejected as rejected:
        raise TestRefused(f"with it, {rejected.reason}") from None
    selected = fix.test_spec
    if not selected or placed.name not in selected.changed or fix.patch != audit.proved.fix.patch:
        raise TestRefused("it has no test that would run")
    graded = audit.proved.test_spec
    return fix, graded.but(
        test_patch=selected.test_patch,
        hidden=selected.hidden,
        changed=selected.changed,
        touched=selected.touched,
        suites=[*graded.suites, *selected.narrowed([placed.name]).suites],
        written=[*graded.written, placed.path],
    )


def _prove(audit: Audit, fix: Fix, test_spec: TestSpec, new_tests: list[str]) -> ProvedTask:
    """Put the old tests and the new ones through the usual proof. Every one of them must hold."""
    task = audit.proved.task
    wanted = [*task.FAIL_TO_PASS, *task.PASS_TO_PASS, *new_tests]
    try:
        first = first_run(audit.run, test_spec.narrowed(wanted), fix.patch)
        validation = validate(audit.run, first, fix.patch)
    except VariesWhenWarm as error:
        raise TestRefused(f"it does not hold when run again: {error}") from None
    proof = validation.proof
    holding = {*proof.fail_to_pass, *proof.pass_to_pass}
    if proof.outcome != Outcome.VERIFIED or not holding.issuperset(wanted):
        raise TestRefused(f"not every test holds when they are run again: {proof.reason}")
    stronger = task.but(
        test_patch=fix.test_patch,
        test_patch_lines=measure(fix.test_patch).lines,
        FAIL_TO_PASS=list(proof.fail_to_pass),
        PASS_TO_PASS=list(proof.pass_to_pass),
        eval_script=eval_script(validation.graded_spec, fix.language.driver),
    )
    return replace(
        audit.proved,
        task=stronger,
        fix=fix,
        test_spec=validation.graded_spec,
        failures=validation.failures_before_fix,
        slowest=proof.slowest,
    )


def _demands(proved: ProvedTask) -> set[str]:
    """Return the unstated names and wording that the tests' text shows."""
    symbols = proved.fix.language
    if not isinstance(symbols, ReadsSymbols):
        return set()
    details = unstated_details(proved, read_graded_code(proved, symbols), symbols)
    told = [each for each in details if each.flag in (NEEDS_NEW_NAMES, ASSERTS_NEW_WORDING)]
    return {detail.description for detail in told}


def _all_pass(report: TestReport) -> bool:
    return bool(report.tests) and len(report.having("passed")) == len(report.tests)


def _messages(report: TestReport) -> str:
    results = (report.tests | report.collection_errors).values()
    if not results:
        return f"No test ran.\n{report.log}"
    return "\n".join(result.message for result in results if result.status == "failed")
