"""Grading patches: apply each, run the task's tests, and check a failure against the real fix."""

import time
from collections.abc import Sequence
from datetime import UTC, datetime
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bugquarry.errors import TransientError
from bugquarry.git import Tree
from bugquarry.progress import MAX_LOG_CHARACTERS, AttemptLog
from bugquarry.records import Grade, Task
from bugquarry.text import counted, shorten, storable
from envbuilder.docker import sandbox
from envbuilder.docker.checkout import copy_checkout
from envbuilder.docker.client import DockerClient
from envbuilder.runner.in_image.hidden import is_hidden
from envbuilder.runner.report import TestReport
from evaluation.applying import Applied, DoesNotApply, apply_patch
from evaluation.compile_errors import codes_in
from evaluation.graded_reward import graded_reward
from evaluation.localisation import recall_of
from evaluation.metrics import GOLD
from evaluation.neighbours import find_broken_tests
from evaluation.patch_runs import BrokeOff, PatchRunner, RunSpec

MAX_KEPT_CHARACTERS = 200_000
MIN_PATCHES_TO_WARM_UP = 4
_MAX_SHOWN_FILES = 300


class _Tested(NamedTuple):
    grade: Grade
    disturbed: bool = False
    """The run stalled, overran or broke off. A patch can cause that, and so can the machine."""


def grade_patches(
    grades: Sequence[Grade], task: Task, docker: DockerClient, *, warm: bool = False
) -> list[Grade]:
    """Return the grades of ungraded patches for one task, with their verdicts filled in.

    The task's image must be present. Raises `TransientError` if a fault is the machine's.
    """
    with docker.translating_errors(), PatchRunner(docker, task) as runner:
        if len(grades) >= MIN_PATCHES_TO_WARM_UP:
            runner.warm_up(may_fork=warm)
        grader = _Grader(runner)
        results = []
        for number, grade in enumerate(grades, 1):
            if len(grades) > 1:
                AttemptLog(task.instance_id).begin(f"patch {number} of {len(grades)}")
            results.append(grader.test(grade))
        for tested in results:
            if tested.grade.failed_tests and not grader.patch_is_to_blame(tested):
                raise TransientError(f"the real fix fails here too, and {tested.grade.reason}")
    return [tested.grade for tested in results]


class _Grader:
    """Tests one task's patches. They share a copy of the base commit, and one control."""

    def __init__(self, runner: PatchRunner) -> None:
        self._runner = runner
        self._task = runner.task
        self._log = AttemptLog(runner.task.instance_id)
        self._controls: dict[bool, TestReport] = {}

    def test(self, grade: Grade) -> _Tested:
        """Test a patch. If the machine may have disturbed that, test it again."""
        started = time.monotonic()
        tested = self._test_once(grade, fresh=False)
        if tested.disturbed:
            tested = self._test_once(grade, fresh=True)
        finished = tested.grade.but(
            patch=shorten(tested.grade.patch, MAX_KEPT_CHARACTERS),
            seconds=round(time.monotonic() - started, 1),
            graded_at=datetime.now(UTC),
        )
        return tested._replace(grade=finished)

    def patch_is_to_blame(self, tested: _Tested) -> bool:
        """Return whether the real fix, here and now, passes a test that the patch has failed."""
        if tested.grade.model == GOLD:
            return not tested.disturbed  # It is the control itself, so its failure is the task's.
        # A disturbed patch has had a fresh container, so its control gets one too.
        fresh = tested.disturbed
        if fresh not in self._controls:
            self._log.begin("running the real fix as a control")
            runner = self._runner
            self._controls[fresh] = runner.run(runner.test_spec, self._task.patch, fresh=fresh)
        return not set(tested.grade.failed_tests).isdisjoint(self._controls[fresh].having("passed"))

    @cached_property
    def _checkout(self) -> tuple[Tree, list[str]]:
        """The base commit as the image has it, and the paths that the install has added."""
        folder = Path(self._runner.enter_context(TemporaryDirectory()))
        with sandbox.offline(self._runner.docker, self._task.image) as box:
            return copy_checkout(box, self._task.base_commit, folder)

    @cached_property
    def _real_fix(self) -> Applied:
        base, _ = self._checkout
        return apply_patch(base, self._task.patch, self._runner.language.owns)

    def _test_once(self, grade: Grade, *, fresh: bool) -> _Tested:
        if grade.patch == self._task.patch:
            with self._runner.with_patch(grade.patch, fresh=fresh) as run:
                return self._run_graded_tests(grade.but(file_recall=1, function_recall=1), run)

        self._log.begin("applying the patch")
        language = self._runner.language
        base, installed = self._checkout
        try:
            given = apply_patch(base, grade.patch, self._is_graded_code, installed)
        except DoesNotApply as cause:
            reason = f"the patch does not apply: {cause}"
            return _Tested(grade.but(status="unresolved", graded_reward=0, reason=reason))

        changed = [path for path in given.paths if self._is_graded(path) and path in base]
        added = [path for path in given.paths if self._is_graded(path) and path not in base]
        # New files are often scratch. They go last, where a judge's prompt may cut them.
        shown = [given.change.patch(paths[:_MAX_SHOWN_FILES]) for paths in (changed, added)]
        recall = recall_of(self._real_fix, given, language)
        grade = grade.but(
            patch="".join(shown),
            left_out=given.left_out[:_MAX_SHOWN_FILES],
            file_recall=recall.files,
            function_recall=recall.functions,
        )

        beyond_the_fix = [
            path for path in changed if language.owns(path) and path not in self._real_fix.paths
        ]
        with self._runner.with_patch(given.patch, fresh=fresh) as run:
            tested = self._run_graded_tests(grade, run)
            if beyond_the_fix and tested.grade.status == "resolved":
                return self._run_other_tests(tested, run, given, beyond_the_fix)
        return tested

    def _is_graded(self, path: str) -> bool:
        """The runner restores all other files over the patch."""
        test_spec = self._runner.test_spec.model_dump(include={"hidden", "spared"})
        return not is_hidden(path, test_spec, self._runner.language.steering)

    def _is_graded_code(self, path: str) -> bool:
        return self._runner.language.owns(path) and self._is_graded(path)

    def _run_graded_tests(self, grade: Grade, run: RunSpec) -> _Tested:
        task = self._task
        self._log.begin("running the tests")
        try:
            report = run(self._runner.test_spec)
            disturbed = report.disturbed
        except BrokeOff as error:
            report = TestReport(stopped=True, log=f"{error}\nerror: broke off")
            disturbed = True
        self._log.record("the tests", report.log)
        passed = set(report.having("passed"))
        failed = [test for test in task.FAIL_TO_PASS + task.PASS_TO_PASS if test not in passed]
        compile_errors = codes_in(report)
        grade = grade.but(
            status="unresolved" if failed else "resolved",
            reason=_reason(task, report, failed, compile_errors),
            graded_reward=graded_reward(task.FAIL_TO_PASS, task.PASS_TO_PASS, passed),
            failed_tests=failed,
            compile_errors=compile_errors,
            log=shorten(storable(report.log), MAX_LOG_CHARACTERS),
        )
        return _Tested(grade, disturbed)

    def _run_other_tests(
        self, tested: _Tested, run: RunSpec, given: Applied, paths: list[str]
    ) -> _Tested:
        """Add to a resolved grade the ungraded tests that the patch breaks in these files."""
        grade = tested.grade
        self._log.begin("running the tests of the other changed files")
        try:
            broken = find_broken_tests(self._runner, run, given.change, paths)
        except BrokeOff:
            reason = f"{grade.reason}, but the run of its other files' tests broke off"
            return _Tested(grade.but(reason=reason), disturbed=True)
        if not broken:
            return tested
        reason = f"{grade.reason}, but it breaks {broken[0]}, which is not graded"
        return _Tested(grade.but(broken_tests=broken, reason=reason), tested.disturbed)


def _reason(task: Task, report: TestReport, failed: list[str], compile_errors: list[str]) -> str:
    total = counted(len(task.FAIL_TO_PASS + task.PASS_TO_PASS), "test")
    if report.stopped:
        return f"the test run {report.log.splitlines()[-1].removeprefix('error: ')}"
    if not failed:
        return f"it passes the task's {total}"
    if compile_errors:
        return f"it does not compile: {', '.join(compile_errors)}"
    result = report.result_of(failed[0])
    how = "missing"
    if result:
        how = result.kind or result.status
    return f"it fails {len(failed)} of {total}, such as {shorten(failed[0], 200)} ({how})"
