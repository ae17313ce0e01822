"""Grading one patch: apply it, run the task's tests, and check a failure against the real fix."""

import time
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bugquarry.errors import TransientError
from bugquarry.progress import MAX_LOG_CHARACTERS, AttemptLog
from bugquarry.records import Grade, Task
from bugquarry.text import counted, shorten, storable
from envbuilder.docker import sandbox
from envbuilder.docker.checkout import copy_checkout
from envbuilder.docker.client import DockerClient
from envbuilder.languages.registry import language_named
from envbuilder.runner.host import run_in, run_tests
from envbuilder.runner.in_image.hidden import is_hidden
from envbuilder.runner.report import TestReport
from envbuilder.runner.script import spec_in
from evaluation.applying import Applied, DoesNotApply, apply_patch
from evaluation.compile_errors import codes_in
from evaluation.localisation import recall_of
from evaluation.metrics import GOLD
from evaluation.neighbours import find_broken_tests

MAX_KEPT_CHARACTERS = 200_000
_MAX_SHOWN_FILES = 300


class _Tested(NamedTuple):
    grade: Grade
    disturbed: bool = False
    """The run stalled, overran or broke off. A patch can cause that, and so can the machine."""


def grade_patch(grade: Grade, task: Task, docker: DockerClient) -> Grade:
    """Return an ungraded patch's grade with its verdict filled in.

    The task's image must be present. Raises `TransientError` if the fault is the machine's.
    """
    started = time.monotonic()
    with docker.translating_errors():
        tested = _test_in_new_container(grade, task, docker)
        if tested.disturbed:
            tested = _test_in_new_container(grade, task, docker)
        if tested.grade.failed_tests and not _patch_is_to_blame(tested, task, docker):
            raise TransientError(f"the real fix fails here too, and {tested.grade.reason}")
    return tested.grade.but(
        patch=shorten(tested.grade.patch, MAX_KEPT_CHARACTERS),
        seconds=round(time.monotonic() - started, 1),
        graded_at=datetime.now(UTC),
    )


def _patch_is_to_blame(tested: _Tested, task: Task, docker: DockerClient) -> bool:
    """Return whether the real fix, here and now, passes a test that the patch has failed."""
    if tested.grade.model == GOLD:
        return not tested.disturbed  # It is the control itself, so its failure is the task's.
    AttemptLog(task.instance_id).begin("running the real fix as a control")
    control = run_tests(docker, task.image, task.eval_script, task.patch)
    return not set(tested.grade.failed_tests).isdisjoint(control.having("passed"))


def _test_in_new_container(grade: Grade, task: Task, docker: DockerClient) -> _Tested:
    with sandbox.offline(docker, task.image) as box, TemporaryDirectory() as folder:
        if grade.patch == task.patch:
            the_real_fix = grade.but(file_recall=1, function_recall=1)
            return _run_graded_tests(the_real_fix, task, box, task.patch)
        return _apply_and_test(grade, task, box, Path(folder))


def _apply_and_test(grade: Grade, task: Task, box: sandbox.Sandbox, folder: Path) -> _Tested:
    language = language_named(task.language)
    test_spec = spec_in(task.eval_script).model_dump(include={"hidden", "spared"})

    def is_graded(path: str) -> bool:
        """The runner restores all other files over the patch."""
        return not is_hidden(path, test_spec, language.steering)

    def is_graded_code(path: str) -> bool:
        return language.owns(path) and is_graded(path)

    AttemptLog(task.instance_id).begin("applying the patch")
    base, installed = copy_checkout(box, task.base_commit, folder)
    real = apply_patch(base, task.patch, language.owns)
    try:
        given = apply_patch(base, grade.patch, is_graded_code, installed)
    except DoesNotApply as cause:
        return _Tested(grade.but(status="unresolved", reason=f"the patch does not apply: {cause}"))

    changed = [path for path in given.paths if is_graded(path) and path in base]
    added = [path for path in given.paths if is_graded(path) and path not in base]
    # New files are often scratch. They go last, where a judge's prompt may cut them.
    shown = [given.change.patch(paths[:_MAX_SHOWN_FILES]) for paths in (changed, added)]
    recall = recall_of(real, given, language)
    grade = grade.but(
        patch="".join(shown),
        left_out=given.left_out[:_MAX_SHOWN_FILES],
        file_recall=recall.files,
        function_recall=recall.functions,
    )

    tested = _run_graded_tests(grade, task, box, given.patch)
    beyond_the_fix = [path for path in changed if language.owns(path) and path not in real.paths]
    if beyond_the_fix and tested.grade.status == "resolved":
        return _run_other_tests(tested, task, box, given, beyond_the_fix)
    return tested


def _run_graded_tests(grade: Grade, task: Task, box: sandbox.Sandbox, patch: str) -> _Tested:
    AttemptLog(task.instance_id).begin("running the tests")
    try:
        with box.docker.translating_errors():
            report = run_in(box, task.eval_script, patch)
        disturbed = report.disturbed
    except TransientError as error:
        report = TestReport(stopped=True, log=f"{error}\nerror: broke off")
        disturbed = True
    passed = set(report.having("passed"))
    failed = [test for test in task.FAIL_TO_PASS + task.PASS_TO_PASS if test not in passed]
    compile_errors = codes_in(report)
    grade = grade.but(
        status="unresolved" if failed else "resolved",
        reason=_reason(task, report, failed, compile_errors),
        failed_tests=failed,
        compile_errors=compile_errors,
        log=shorten(storable(report.log), MAX_LOG_CHARACTERS),
    )
    return _Tested(grade, disturbed)


def _run_other_tests(
    tested: _Tested, task: Task, box: sandbox.Sandbox, given: Applied, paths: list[str]
) -> _Tested:
    """Add to a resolved grade the ungraded tests that the patch breaks in these files."""
    grade = tested.grade
    AttemptLog(task.instance_id).begin("running the tests of the other changed files")
    try:
        with box.docker.translating_errors():
            language = language_named(task.language)
            broken = find_broken_tests(box, task, given.change, paths, language)
    except TransientError:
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
