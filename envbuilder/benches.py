"""Containers that are kept for all the runs on one side of a fix, so that it compiles once."""

from contextlib import ExitStack
from typing import NamedTuple

from envbuilder import sandbox
from envbuilder.engine import Engine
from envbuilder.machine import check_speed
from envbuilder.testrun import Driver, Job, Run, eval_script, run_in, run_tests


class _Bench(NamedTuple):
    box: sandbox.Sandbox
    has_hidden_tests: bool


class Benches(ExitStack):
    def __init__(self, engine: Engine, driver: Driver, *, keep: bool) -> None:
        super().__init__()
        self.engine = engine
        self.driver = driver
        self.keep = keep
        self._kept: dict[tuple[str, str], _Bench] = {}

    def run(self, image: str, job: Job, patch: str, *, once: bool = False) -> Run:
        """Run a job. If the machine may have caused a failure, run it again in a new container."""
        run = self._run(image, job, patch, once=once)
        if run.disturbed:
            run = self._run(image, job, patch, once=True)
        if run.overran:
            check_speed(self.engine, image)
        return run

    def _run(self, image: str, job: Job, patch: str, *, once: bool) -> Run:
        script = eval_script(job, self.driver)
        bench = self._kept.get((image, patch))
        if once or not self.keep or (bench and bench.has_hidden_tests and not job.test_patch):
            return run_tests(self.engine, image, script, patch)
        box = bench.box if bench else self.enter_context(sandbox.offline(self.engine, image))
        run = run_in(box, script, "" if bench else patch)
        self._kept[image, patch] = _Bench(box, bool(job.test_patch))
        if run.stopped:
            del self._kept[image, patch]
        return run
