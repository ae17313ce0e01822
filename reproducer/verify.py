"""Running a fix's tests on both of its sides, in one environment."""

from collections.abc import Callable

from bugquarry.records import Outcome
from envbuilder.testrun import Job, Run
from reproducer.proof import Proof, is_touched, own_tests, weigh

ROUNDS = 3
Runner = Callable[[Job, str, str], Run]
"""Takes a job, the step's name and the patch to apply first."""


class _Stopped(Exception):
    pass


class Trial:
    """One run comes first and the rest on demand, so a poor environment is noticed early."""

    def __init__(self, run: Runner, job: Job, patch: str) -> None:
        self._run = run
        self.job = job
        self.patch = patch
        self.first_run = run(job, "after the fix, run 1", patch)
        self._proof: Proof | None = None

    @property
    def trouble(self) -> str:
        """What kept the fix's own tests from passing after it. The environment may be to blame."""
        run = self.first_run
        files = [verdict for file, verdict in run.unloaded.items() if file in self.job.changed]
        tests = own_tests(run, self.job).values()
        return "\n".join(verdict.message for verdict in [*files, *tests] if verdict.kind)

    @property
    def proof(self) -> Proof:
        # Not `cached_property`: in Python 3.11 it has one lock for all objects, so for all workers.
        if not self._proof:
            try:
                self._proof = self._prove()
            except _Stopped as stopped:
                self._proof = Proof(Outcome.TIMEOUT, f"the test run {stopped}")
        return self._proof

    def _prove(self) -> Proof:
        after = [_whole(self.first_run)]
        ran = [test for test, verdict in after[0].tests.items() if verdict.status != "skipped"]
        broken = [file for file, verdict in after[0].unloaded.items() if verdict.status == "failed"]
        before = [self._side(ran + broken, "before the fix, run 1")]
        untouched = Run()
        if alone := [t for t in ran if t not in before[0].tests and not is_touched(t, self.job)]:
            run = _whole(self._run(self.job.on_the_base(alone), "on the untouched base", ""))
            verdicts = {test: run.tests.get(self.job.former_id(test)) for test in alone}
            untouched = Run(tests={test: verdict for test, verdict in verdicts.items() if verdict})
        proof = weigh(self.job, before, after, untouched)
        if proof.outcome not in (Outcome.VERIFIED, Outcome.REGRESSION):
            return proof
        passing = dict.fromkeys(
            test for run in (after[0], before[0], untouched) for test in run.having("passed")
        )
        useful = [test for test in after[0].tests | before[0].tests if test in passing]
        for number in range(2, ROUNDS + 1):
            before.append(self._side(useful, f"before the fix, run {number}"))
            after.append(self._side(useful, f"after the fix, run {number}", self.patch))
        return weigh(self.job, before, after, untouched)

    def _side(self, tests: list[str], step: str, patch: str = "") -> Run:
        return _whole(self._run(self.job.narrowed(tests), step, patch)) if tests else Run()


def _whole(run: Run) -> Run:
    if run.stopped:
        raise _Stopped(run.log.splitlines()[-1].removeprefix("error: "))
    return run
