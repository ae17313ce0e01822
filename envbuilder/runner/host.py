"""The host's side of a test run: starting the sandbox, and reading the runner's report."""

from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack
from functools import partial
from typing import NamedTuple

from pydantic import ValidationError

from bugquarry.errors import TransientError
from envbuilder.docker import sandbox
from envbuilder.docker.client import DockerClient
from envbuilder.docker.overload import check_speed
from envbuilder.docker.recipe import TESTBED, Recipe
from envbuilder.runner.report import TestReport
from envbuilder.runner.script import Driver, eval_script
from envbuilder.runner.spec import TestSpec
from envbuilder.runner.warm.container import WarmContainer

StartSandbox = Callable[[str], AbstractContextManager[sandbox.Sandbox]]
"""Starts an offline container on an image."""
StartWarm = Callable[[str, Recipe], AbstractContextManager[WarmContainer]]
"""Gives a warm container for an image, which was built from that recipe."""


class _KeptSandbox(NamedTuple):
    box: sandbox.Sandbox
    has_hidden_tests: bool


class TestRunner(ExitStack):
    """Runs test specs in sandboxes, which it removes when it is closed.

    With `keep`, all runs on one side of a fix share a sandbox, so that the side compiles once.
    """

    def __init__(
        self,
        docker: DockerClient,
        driver: Driver,
        *,
        keep: bool,
        start_sandbox: StartSandbox | None = None,
        start_warm: StartWarm | None = None,
    ) -> None:
        super().__init__()
        self._docker = docker
        self._driver = driver
        self._keep = keep
        self._start_sandbox = start_sandbox or partial(sandbox.offline, docker)
        self._start_warm = start_warm
        self._kept: dict[tuple[str, str], _KeptSandbox] = {}
        self._warm: dict[str, WarmContainer] = {}

    def run(
        self, image: str, test_spec: TestSpec, patch: str, *, fresh: bool = False
    ) -> TestReport:
        """Run tests after `patch`. If the machine may have caused a failure, run them again."""
        report = self._run(image, test_spec, patch, fresh=fresh)
        if report.disturbed:
            report = self._run(image, test_spec, patch, fresh=True)
        if report.overran:
            check_speed(self._docker, image)
        return report

    def run_warm(
        self, image: str, recipe: Recipe, test_spec: TestSpec, patch: str
    ) -> TestReport | None:
        """Run tests in a warm container. Return None if they must run in a fresh one instead."""
        if not self._start_warm or not self._driver.warm_package:
            return None
        if image not in self._warm:
            self._warm[image] = self.enter_context(self._start_warm(image, recipe))
        report = self._warm[image].run(test_spec, patch, learn=True)
        if report and report.disturbed:
            return None
        return report

    def discard_warm_containers(self) -> None:
        for container in self._warm.values():
            container.close()

    def _run(self, image: str, test_spec: TestSpec, patch: str, *, fresh: bool) -> TestReport:
        script = eval_script(test_spec, self._driver)
        kept = self._kept.get((image, patch))
        needs_the_old_tests = kept and kept.has_hidden_tests and not test_spec.test_patch
        if fresh or not self._keep or needs_the_old_tests:
            with self._start_sandbox(image) as box:
                return run_in(box, script, patch)
        if kept:
            box = kept.box
            report = run_in(box, script)
        else:
            box = self.enter_context(self._start_sandbox(image))
            report = run_in(box, script, patch)
        self._kept[image, patch] = _KeptSandbox(box, bool(test_spec.test_patch))
        if report.stopped:
            del self._kept[image, patch]
        return report


def run_tests(docker: DockerClient, image: str, script: str, patch: str = "") -> TestReport:
    """Apply `patch` to the image's checkout, and run an `eval_script` there."""
    with sandbox.offline(docker, image) as box:
        return run_in(box, script, patch)


def run_in(box: sandbox.Sandbox, script: str, patch: str = "") -> TestReport:
    """Do the same as `run_tests`, in a sandbox that is running already."""
    apply = f"git apply --whitespace=nowarn {sandbox.SCRATCH}/patch" if patch else ""
    files = {"patch": patch.encode(), "eval.sh": script.encode()}
    command = f"cd {TESTBED}\n{apply}\nbash {sandbox.SCRATCH}/eval.sh --json"
    done = box.run(command, box.docker.settings.run_timeout, files=files)
    if done.status is None:
        return TestReport(stopped=True, log=done.output[-2000:])
    try:
        return TestReport.model_validate_json(done.output.splitlines()[-2])
    except (ValidationError, IndexError):
        raise TransientError(f"The runner gave no report: {done.output[-600:]}") from None
