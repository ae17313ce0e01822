"""Containers that are kept for all the runs on one side of a fix, so that it compiles once."""

from contextlib import ExitStack
from typing import NamedTuple

from pydantic import ValidationError

from bugquarry.errors import TransientError
from envbuilder.docker import sandbox
from envbuilder.docker.client import DockerClient
from envbuilder.docker.overload import check_speed
from envbuilder.docker.recipe import TESTBED
from envbuilder.runner.report import TestReport
from envbuilder.runner.script import Driver, eval_script
from envbuilder.runner.spec import TestSpec


class _KeptSandbox(NamedTuple):
    box: sandbox.Sandbox
    has_hidden_tests: bool


class TestRunner(ExitStack):
    def __init__(self, docker: DockerClient, driver: Driver, *, keep: bool) -> None:
        super().__init__()
        self.docker = docker
        self.driver = driver
        self.keep = keep
        self._kept: dict[tuple[str, str], _KeptSandbox] = {}

    def run(self, image: str, test_spec: TestSpec, patch: str, *, once: bool = False) -> TestReport:
        """Run a job. If the machine may have caused a failure, run it again in a new container."""
        run = self._run(image, test_spec, patch, once=once)
        if run.disturbed:
            run = self._run(image, test_spec, patch, once=True)
        if run.overran:
            check_speed(self.docker, image)
        return run

    def _run(self, image: str, test_spec: TestSpec, patch: str, *, once: bool) -> TestReport:
        script = eval_script(test_spec, self.driver)
        bench = self._kept.get((image, patch))
        if once or not self.keep or (bench and bench.has_hidden_tests and not test_spec.test_patch):
            return run_tests(self.docker, image, script, patch)
        box = bench.box if bench else self.enter_context(sandbox.offline(self.docker, image))
        run = run_in(box, script, "" if bench else patch)
        self._kept[image, patch] = _KeptSandbox(box, bool(test_spec.test_patch))
        if run.stopped:
            del self._kept[image, patch]
        return run


def run_tests(docker: DockerClient, image: str, script: str, patch: str = "") -> TestReport:
    """Apply `patch` to the image's checkout, and run an `eval_script` there."""
    with sandbox.offline(docker, image) as box:
        return run_in(box, script, patch)


def run_in(box: sandbox.Sandbox, script: str, patch: str = "") -> TestReport:
    apply = f"git apply --whitespace=nowarn {sandbox.SCRATCH}/patch" if patch else ""
    box.put({"patch": patch.encode(), "eval.sh": script.encode()})
    done = box.run(
        f"cd {TESTBED}\n{apply}\nbash {sandbox.SCRATCH}/eval.sh --json",
        box.docker.settings.run_timeout,
    )
    if done.status is None:
        return TestReport(stopped=True, log=done.output[-2000:])
    try:
        return TestReport.model_validate_json(done.output.splitlines()[-2])
    except (ValidationError, IndexError):
        raise TransientError(f"The runner gave no report: {done.output[-600:]}") from None
