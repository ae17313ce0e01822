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
        self.failure = ""
        """What the fail-to-pass tests said before the fix, once they are proved."""
        self._proof: Proof | None = None
        if needy := self._own(self.first_run).missed_a_provider():
            served = run(job.serving(needy), "after the fix, run 1, with the provider", patch)
            if len(self._own(served).having("passed")) > len(
                self._own(self.first_run).having("passed")
            ):
                self.job, self.first_run = job.serving(needy), served

    def _own(self, run: Run) -> Run:
        files = {
            file: verdict for file, verdict in run.unloaded.items() if file in self.job.changed
        }
        return Run(tests=own_tests(run, self.job), unloaded=files)

    @property
    def trouble(self) -> str:
        """What kept the fix's own tests from passing after it. The environment may be to blame."""
        own = self._own(self.first_run)
        return "\n".join(each.message for each in (own.unloaded | own.tests).values() if each.kind)

    @property
    def lack(self) -> str:
        """The trouble, where the tests do not load or lack a module."""
        own = self._own(self.first_run)
        return (
            self.trouble if own.unloaded or "import" in (v.kind for v in own.tests.values()) else ""
        )

    @property
    def graded_job(self) -> Job:
        graded = {*self.proof.fail_to_pass, *self.proof.pass_to_pass}
        return self.job.narrowed(test for test in self.first_run.tests if test in graded)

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
        said = (each.message for test in proof.fail_to_pass if (each := before[0].verdict(test)))
        self.failure = "\n".join(dict.fromkeys(said))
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
