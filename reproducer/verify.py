"""Running a fix's tests on both of its sides, in one environment."""

import math
from typing import Protocol

from bugquarry.records import Outcome
from envbuilder.in_image.runner import encode_id
from envbuilder.testrun import GRADING_SEED, Job, Run, function_of
from reproducer import ids
from reproducer.proof import Evidence, Proof, is_touched, own_tests

MAX_FINAL_ROUNDS = 4
SEEDS_FOR_SUSPECTS = range(3, 13)
"""The further rounds of a test whose sibling parameters are flaky."""
CLOCK_SHIFT = ((400 * 24 + 7) * 60 + 11) * 60 + 13
"""Seconds ahead for the second round. Year, month, day, weekday and time all differ."""
HEADROOM = 4
"""A grader's machine may be this many times slower than ours."""
HANG_PATIENCE = 5
"""A test hangs only if it overruns so many times its limit. Otherwise it is merely slow."""
MAX_HANGS = 3
_MAX_RESTARTS = 3
_UNDECIDED = (Outcome.VERIFIED, Outcome.REGRESSION)
"""These outcomes stand only once every round has given them."""


class Runner(Protocol):
    def __call__(self, job: Job, step: str, patch: str, /, *, once: bool = False) -> Run:
        """Run a job after applying `patch`. With `once`, the container is a fresh one."""


class _Stopped(Exception):
    """A run overran a cap."""


class _Restart(Exception):
    """The proof must start again with this job, which has other ids or a larger budget."""

    def __init__(self, job: Job) -> None:
        super().__init__()
        self.job = job


class Trial:
    """One run comes first and the rest on demand, so a poor environment is noticed early."""

    def __init__(self, run: Runner, job: Job, patch: str) -> None:
        self._run = run
        self.job = job.but(seed=1)
        self.patch = patch
        self.graded_job = job
        """Once the fix is verified, the job that ships: exactly what the last round ran."""
        self.failure = ""
        """What the fail-to-pass tests said before the fix, once they are proved."""
        self._proof: Proof | None = None
        self._restarts = 0
        self.first_run = run(self.job, "after the fix, run 1", patch)
        if self.first_run.overran and job.touched and any(job.budgets.values()):
            self.job = self.job.but(budgets=dict.fromkeys(job.budgets, 0))
            self.first_run = run(self.job, "after the fix, run 1, of its own tests alone", patch)
        self._offer_provider()

    def _offer_provider(self) -> None:
        """Give the stand-in provider to the files that missed one, if more tests then pass."""
        alone = self._own(self.first_run)
        needy = alone.missed_a_provider()
        if not needy:
            return
        job = self.job.serving(needy)
        served = self._run(job, "after the fix, run 1, with the provider", self.patch)
        if len(self._own(served).having("passed")) > len(alone.having("passed")):
            self.job = job
            self.first_run = served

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
    def proof(self) -> Proof:
        # Not `cached_property`: in Python 3.11 it has one lock for all objects, so for all workers.
        while not self._proof:
            try:
                self._proof = self._prove()
            except _Stopped as stopped:
                self._proof = Proof(Outcome.TIMEOUT, f"the test run {stopped}")
            except _Restart as restart:
                self._restarts += 1
                self.job = restart.job
                step = "after the fix, run 1 again"
                self.first_run = self._run(self.job, step, self.patch)
        return self._proof

    def _prove(self) -> Proof:
        evidence = self._first_round()
        if evidence.proof().outcome == Outcome.NO_FAIL_TO_PASS:
            self._restart_if_changed(self._with_changed_files_whole())
        self._set_slow_tests_aside(evidence)
        if evidence.proof().outcome not in _UNDECIDED:
            return evidence.proof()

        another_day = self.job.but(seed=2, clock_shift=CLOCK_SHIFT).narrowed(evidence.in_play())
        after = self._round(evidence, another_day, "run 2, on another day")
        self._restart_if_changed(ids.across_runs(self.job, self.first_run, after))

        # A test may lean on one that has just been left out, so the last round drops none.
        for _ in range(MAX_FINAL_ROUNDS):
            if evidence.proof().outcome not in _UNDECIDED:
                return evidence.proof()
            tests = evidence.in_play()
            self.graded_job = self._final_job(evidence.proof()).narrowed(tests)
            self._round(evidence, self.graded_job, "run 3, as the task ships", once=True)
            self._try_suspects(evidence)
            if evidence.in_play() == tests:
                return self._unless_unfair(evidence)
        reason = f"its tests still waver after {MAX_FINAL_ROUNDS} runs of the final script"
        return Proof(Outcome.FLAKY, reason, flaky=evidence.proof().flaky)

    def _with_changed_files_whole(self) -> Job:
        """Return the job with no budget for a changed file whose budget ran out."""
        cut = set(self.first_run.cut) & set(self.job.changed)
        budgets = {
            file: tests
            for file, tests in self.job.budgets.items()
            if tests == 0 or encode_id(file) not in cut  # A budget of 0 follows an overrun.
        }
        return self.job.but(budgets=budgets)

    def _unless_unfair(self, evidence: Evidence) -> Proof:
        """Return the proof, unless another right fix would give a graded test another id."""
        proof = evidence.proof()
        unfair = ids.named_by_the_fix(self.job, evidence.first_before, proof.fail_to_pass)
        if unfair:
            reason = f"{unfair[0]} exists only after the fix, under a name that the fix chose"
            return Proof(Outcome.NO_FAIL_TO_PASS, reason, flaky=proof.flaky)
        return proof

    def _first_round(self) -> Evidence:
        after = _whole(self.first_run)
        ran = [test for test, verdict in after.tests.items() if verdict.status != "skipped"]
        broken = [file for file, verdict in after.unloaded.items() if verdict.status == "failed"]
        before = Run()
        if ran or broken:
            before = _whole(self._run(self.job.narrowed(ran + broken), "before the fix, run 1", ""))
        self._restart_if_changed(ids.across_sides(self.job, before, after))

        unloaded = [test for test in ran if test not in before.tests and before.verdict(test)]
        untouched = self._on_the_base([test for test in unloaded if not is_touched(test, self.job)])
        evidence = Evidence(self.job, before, after, untouched)
        verdicts = filter(None, map(before.verdict, evidence.proof().fail_to_pass))
        self.failure = "\n".join(dict.fromkeys(verdict.message for verdict in verdicts))
        return evidence

    def _on_the_base(self, tests: list[str]) -> Run:
        """Run tests as they were before `test_patch`, with which their file does not load."""
        if not tests:
            return Run()
        run = _whole(self._run(self.job.on_the_base(tests), "on the untouched base", ""))
        verdicts = {test: run.tests.get(self.job.former_id(test)) for test in tests}
        return Run(tests={test: verdict for test, verdict in verdicts.items() if verdict})

    def _set_slow_tests_aside(self, evidence: Evidence) -> None:
        """Give far more time to the tests that pass on one side and overrun on the other."""
        limit = HANG_PATIENCE * self._final_job(evidence.proof()).test_timeout
        for side, patch in (("before", ""), ("after", self.patch)):
            hanging = evidence.hanging(after_fix=side == "after")
            if not hanging:
                continue
            tried = hanging[:MAX_HANGS]
            job = self.job.but(test_timeout=limit).narrowed(tried)
            run = _whole(self._run(job, f"{side} the fix, with {limit:g} s for each test", patch))
            evidence.slow += [test for test in hanging if test not in tried or not run.fails(test)]

    def _try_suspects(self, evidence: Evidence) -> None:
        """Run the tests whose sibling parameters are flaky under many more seeds, once."""
        doubted = {function_of(test) for test in evidence.proof().flaky} - evidence.cleared
        evidence.cleared |= doubted
        for seed in SEEDS_FOR_SUSPECTS:
            suspects = [test for test in evidence.in_play() if function_of(test) in doubted]
            if not suspects:
                return
            job = self.graded_job.but(seed=seed).narrowed(suspects)
            self._round(evidence, job, f"seed {seed}, for the siblings of flaky tests")

    def _final_job(self, proof: Proof) -> Job:
        limit = max(self.job.test_timeout, math.ceil(HEADROOM * proof.slowest))
        return self.job.but(seed=GRADING_SEED, budgets={}, test_timeout=limit)

    def _round(self, evidence: Evidence, job: Job, name: str, *, once: bool = False) -> Run:
        """Run a job on both sides, and add that to the evidence. Return the run after the fix."""
        before = _whole(self._run(job, f"before the fix, {name}", "", once=once))
        after = _whole(self._run(job, f"after the fix, {name}", self.patch, once=once))
        evidence.add(job.only or [], before, after)
        return after

    def _restart_if_changed(self, job: Job) -> None:
        if job != self.job and self._restarts < _MAX_RESTARTS:
            raise _Restart(job)


def _whole(run: Run) -> Run:
    if run.stopped:
        raise _Stopped(run.log.splitlines()[-1].removeprefix("error: "))
    return run
