"""Where the tests of one task's patches run, so that no patch can affect another's result."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import partial

from bugquarry.errors import TransientError
from bugquarry.progress import AttemptLog
from bugquarry.records import Task
from envbuilder.docker import compiler_cache, recipe, sandbox
from envbuilder.docker.client import DockerClient
from envbuilder.languages.registry import language_named
from envbuilder.runner.host import run_in
from envbuilder.runner.report import TestReport
from envbuilder.runner.script import eval_script, spec_in
from envbuilder.runner.spec import TestSpec
from envbuilder.runner.warm.container import WarmContainer, warm_container

RunSpec = Callable[[TestSpec], TestReport]
"""Runs tests with one patch in place."""
_MOUNT_ERRORS = ("Read-only file system", "Invalid cross-device link", "Device or resource busy")
"""A warm container can cause these: its image is read-only, and each writable folder is a mount."""


class BrokeOff(TransientError):
    """A container ended during a run. A patch can cause that, and so can the machine."""


class PatchRunner(ExitStack):
    """Gives each patch a fresh container, until `warm_up` has found a cheaper way."""

    def __init__(self, docker: DockerClient, task: Task) -> None:
        super().__init__()
        self.docker = docker
        self.task = task
        self.language = language_named(task.language)
        self.test_spec = spec_in(task.eval_script)
        self._start_sandbox = partial(sandbox.offline, docker)
        self._warm: WarmContainer | None = None

    def warm_up(self, *, may_fork: bool) -> None:
        """Compile the base once for all patches, or with `may_fork` import the dependencies."""
        log = AttemptLog(self.task.instance_id)
        if self.language.compiles:
            log.begin("compiling the base")
            self._compile_the_base()
        elif may_fork and self.language.driver.warm_package:
            log.begin("warming up")
            self._start_warm_container()

    @contextmanager
    def with_patch(self, patch: str, *, fresh: bool = False) -> Iterator[RunSpec]:
        """Give a function that runs tests with this patch. `fresh` rules out a warm container."""
        with ExitStack() as stack:
            boxes: list[sandbox.Sandbox] = []

            def run(test_spec: TestSpec) -> TestReport:
                if not (fresh or boxes):
                    report = self._run_warm(test_spec, patch)
                    if report:
                        return report
                script = eval_script(test_spec, self.language.driver)
                if boxes:
                    return _run_in(boxes[0], script)
                boxes.append(stack.enter_context(self._start_sandbox(self.task.image)))
                return _run_in(boxes[0], script, patch)

            yield run

    def run(self, test_spec: TestSpec, patch: str, *, fresh: bool = False) -> TestReport:
        """Run tests once, with this patch."""
        with self.with_patch(patch, fresh=fresh) as run:
            return run(test_spec)

    def _compile_the_base(self) -> None:
        """Fill a cache of which each patch gets a copy. It never sees the real fix."""
        cache = self.enter_context(compiler_cache.temporary(self.docker))
        no_tests = self.test_spec.but(only=[])
        # The hidden tests may need the fix to compile.
        for test_spec in (no_tests, no_tests.but(test_patch="", inline_tests={})):
            with compiler_cache.sandbox_with(self.docker, cache, self.task.image) as box:
                report = run_in(box, eval_script(test_spec, self.language.driver))
            if not report.collection_errors:
                break
        self._start_sandbox = partial(compiler_cache.sandbox_with_copy, self.docker, cache)

    def _start_warm_container(self) -> None:
        """Use one only if the real fix resolves the task in it, and the base fails as it should."""
        task = self.task
        layers = recipe.parse(task.dockerfile)
        warm = self.enter_context(
            warm_container(self.docker, self.language.driver, task.image, task.image, layers)
        )
        fail_to_pass = self.test_spec.narrowed(task.FAIL_TO_PASS)
        # Only the base's imports are preloaded, so that no patch profits from the real fix's.
        warm.run(self.test_spec, "", learn=True)
        before = warm.run(fail_to_pass, "", learn=False)
        after = warm.run(self.test_spec, task.patch, learn=False)
        graded = set(task.FAIL_TO_PASS + task.PASS_TO_PASS)
        if (
            before
            and after
            and not before.having("passed")
            and graded <= set(after.having("passed"))
        ):
            self._warm = warm
        else:
            warm.close()

    def _run_warm(self, test_spec: TestSpec, patch: str) -> TestReport | None:
        if not self._warm:
            return None
        report = self._warm.run(test_spec, patch, learn=False)
        if not report or report.disturbed or any(error in report.log for error in _MOUNT_ERRORS):
            return None
        return report


def _run_in(box: sandbox.Sandbox, script: str, patch: str = "") -> TestReport:
    try:
        with box.docker.translating_errors():
            return run_in(box, script, patch)
    except TransientError as error:
        raise BrokeOff(str(error)) from None
