"""What repeated runs on both sides of a fix prove."""

from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from bugquarry.records import FailureKind, Outcome
from bugquarry.text import counted, shorten
from envbuilder.testrun import Job, Run, Verdict


class Proof(NamedTuple):
    outcome: Outcome
    reason: str
    fail_to_pass: Sequence[str] = ()
    pass_to_pass: Sequence[str] = ()
    flaky: Sequence[str] = ()
    failure_kind: FailureKind = "exception"
    slowest: float = 0
    """Seconds that the slowest passing test took."""


def is_touched(test: str, job: Job) -> bool:
    return any(test == name or test.startswith((f"{name}::", f"{name}[")) for name in job.touched)


def own_tests(run: Run, job: Job) -> dict[str, Verdict]:
    """The tests that the fix touched; failing those, all of the files that it changed."""
    touched = {test: verdict for test, verdict in run.tests.items() if is_touched(test, job)}
    return touched or {t: v for t, v in run.tests.items() if t.split("::")[0] in job.changed}


def weigh(job: Job, before: list[Run], after: list[Run], untouched: Run) -> Proof:
    """`untouched` is the base with no patch at all, for files that do not load before the fix."""

    def before_fix(run: Run, test: str) -> Verdict | None:
        verdict = run.verdict(test)
        if test not in run.tests and verdict and not is_touched(test, job):
            return untouched.tests.get(test, verdict)
        return verdict

    kinds: dict[str, FailureKind | None] = {}
    groups: dict[tuple[str, str], list[str]] = {}
    for test in after[0].tests | before[0].tests:
        earlier = [before_fix(run, test) for run in before]
        later = [run.verdict(test) for run in after]
        kinds[test] = earlier[0].kind if earlier[0] else None
        groups.setdefault((_steady(earlier), _steady(later)), []).append(test)
    fixed, kept = groups.get(("failed", "passed"), []), groups.get(("passed", "passed"), [])
    flaky = [test for pair, tests in groups.items() if "wavers" in pair for test in tests]
    if broken := groups.get(("passed", "failed")):
        return Proof(Outcome.REGRESSION, f"the fix breaks {_some(broken)}", flaky=flaky)
    if fixed:
        kind = Counter(kinds[test] or "exception" for test in fixed).most_common(1)[0][0]
        slowest = max(run.tests[test].seconds for run in after for test in fixed + kept)
        reason = f"{len(fixed)} fail-to-pass, {len(kept)} pass-to-pass"
        return Proof(Outcome.VERIFIED, reason, fixed, kept, flaky, kind, slowest)
    own = own_tests(after[0], job)
    if wavering := [test for test in flaky if test in own]:
        return Proof(Outcome.FLAKY, f"results waver for {_some(wavering)}", flaky=flaky)
    if hanging := [test for test, verdict in own.items() if verdict.kind == "hang"]:
        return Proof(Outcome.TIMEOUT, f"after the fix, time runs out for {_some(hanging)}")
    return Proof(Outcome.NO_FAIL_TO_PASS, _why_none(before[0], after[0], job), flaky=flaky)


def _steady(verdicts: list[Verdict | None]) -> str:
    """Later rounds leave out the tests that the first showed to be of no use."""
    statuses = {verdict.status if verdict else "absent" for verdict in verdicts}
    if len(statuses) == 1:
        return statuses.pop()
    return "wavers" if "passed" in statuses else "useless"


def _why_none(before: Run, after: Run, job: Job) -> str:
    own = own_tests(after, job)
    for file, verdict in after.unloaded.items():
        if file in job.changed:
            return f"{file} does not load after the fix: {_cause(verdict)}"
    if failing := [test for test, verdict in own.items() if verdict.status == "failed"]:
        return f"the fix leaves {_some(failing)} failing: {_cause(own[failing[0]])}"
    if own and all(verdict.status == "skipped" for verdict in own.values()):
        return f"its tests are skipped: {_cause(next(iter(own.values())))}"
    for file, verdict in before.unloaded.items():
        if verdict.status == "skipped" and file in job.changed:
            return f"{file} cannot be run before the fix: {_cause(verdict)}"
    if unmatched := [t for t in own if own[t].status == "passed" and not before.verdict(t)]:
        return f"before the fix, no test has the id {_some(unmatched)}"
    if passing := after.having("passed"):
        return (
            f"none of the {counted(len(passing), 'test')} that pass after the fix fails before it"
        )
    return "no test passes after the fix"


def _some(tests: list[str]) -> str:
    more = f" and {len(tests) - 1} more" if tests[1:] else ""
    return shorten(tests[0], 200) + more


def _cause(verdict: Verdict) -> str:
    lines = verdict.message.strip().splitlines() or ["no message"]
    raised = [at for at, line in enumerate(lines) if line[:2] == "E " and lines[at - 1][:2] != "E "]
    return shorten(" ".join(lines[raised[-1] if raised else -1].removeprefix("E ").split()), 200)
