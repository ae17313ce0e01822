"""Containers that are kept for all the runs on one side of a fix, so that it compiles once."""

from contextlib import ExitStack

from envbuilder import sandbox
from envbuilder.engine import Engine
from envbuilder.testrun import Driver, Job, Run, eval_script, run_in, run_tests


class Benches(ExitStack):
    def __init__(self, engine: Engine, driver: Driver, *, keep: bool) -> None:
        super().__init__()
        self.engine = engine
        self.driver = driver
        self.keep = keep
        self._kept: dict[tuple[str, str], tuple[sandbox.Sandbox, str]] = {}

    def run(self, image: str, job: Job, patch: str) -> Run:
        script = eval_script(job, self.driver)
        box, placed = self._kept.get((image, patch), (None, ""))
        if not self.keep or placed not in ("", job.test_patch):
            return run_tests(self.engine, image, script, patch)
        unapplied = "" if box else patch
        box = box or self.enter_context(sandbox.offline(self.engine, image))
        run = run_in(box, script, unapplied)
        self._kept[image, patch] = box, job.test_patch
        if run.stopped:
            del self._kept[image, patch]
        return run
