"""One patch, from its text to its grade."""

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
from evaluation.applying import DoesNotApply, apply_patch
from evaluation.compile_errors import codes_in
from evaluation.localisation import recalls
from evaluation.metrics import GOLD
from evaluation.neighbours import broken_nearby

MAX_KEPT_CHARACTERS = 200_000
_MAX_SHOWN_FILES = 300


class _Attempt(NamedTuple):
    grade: Grade
    doubtful: bool = False
    """The run stalled, overran or broke off. A patch can cause that, and so can the machine."""


def grade_patch(grade: Grade, task: Task, docker: DockerClient) -> Grade:
    """Raises where the fault is ours or the machine's. The task's image must be there."""
    started = time.monotonic()
    with docker.translating_errors():
        found, doubtful = _attempt(grade, task, docker)
        if doubtful:
            found, doubtful = _attempt(grade, task, docker)
        if found.failed_tests and not _is_to_blame(found, task, docker, doubtful):
            raise TransientError(f"the real fix fails here too, and {found.reason}")
    return found.but(
        patch=shorten(found.patch, MAX_KEPT_CHARACTERS),
        seconds=round(time.monotonic() - started, 1),
        graded_at=datetime.now(UTC),
    )


def _is_to_blame(grade: Grade, task: Task, docker: DockerClient, doubtful: bool) -> bool:
    """Whether the real fix, here and now, passes a test that the patch has failed."""
    if grade.model == GOLD:
        return not doubtful  # It is the control itself, and its failure is news about the task.
    AttemptLog(task.instance_id).begin("running the real fix as a control")
    control = run_tests(docker, task.image, task.eval_script, task.patch)
    return not set(grade.failed_tests).isdisjoint(control.having("passed"))


def _attempt(grade: Grade, task: Task, docker: DockerClient) -> _Attempt:
    with sandbox.offline(docker, task.image) as box, TemporaryDirectory() as folder:
        if grade.patch == task.patch:
            return _tested(grade.but(file_recall=1, function_recall=1), task, box, task.patch)
        return _applied_and_tested(grade, task, box, Path(folder))


def _applied_and_tested(grade: Grade, task: Task, box: sandbox.Sandbox, folder: Path) -> _Attempt:
    attempt_log, language = AttemptLog(task.instance_id), language_named(task.language)
    test_spec = spec_in(task.eval_script).model_dump(include={"hidden", "spared"})

    def counts(path: str) -> bool:
        return not is_hidden(path, test_spec, language.steering)

    attempt_log.begin("applying the patch")
    base, made = copy_checkout(box, task.base_commit, folder)
    real = apply_patch(base, task.patch, language.owns)
    try:
        given = apply_patch(base, grade.patch, lambda p: language.owns(p) and counts(p), made)
    except DoesNotApply as why:
        return _Attempt(grade.but(status="unresolved", reason=f"the patch does not apply: {why}"))
    code = list(filter(counts, given.paths))
    # New files are often scratch. They go last, where a judge's prompt may cut them.
    old, new = ([path for path in code if (path in base) == known] for known in (True, False))
    files, functions = recalls(real, given, language)
    grade = grade.but(
        patch="".join(given.change.patch(paths[:_MAX_SHOWN_FILES]) for paths in (old, new)),
        left_out=given.left_out[:_MAX_SHOWN_FILES],
        file_recall=files,
        function_recall=functions,
    )
    grade, doubtful = _tested(grade, task, box, given.patch)
    strayed = [path for path in old if language.owns(path) and path not in real.paths]
    if strayed and grade.status == "resolved":
        attempt_log.begin("running the tests of the other changed files")
        try:
            with box.docker.translating_errors():
                broken = broken_nearby(box, task, given.change, strayed, language)
        except TransientError:
            reason = f"{grade.reason}, but the run of its other files' tests broke off"
            return _Attempt(grade.but(reason=reason), doubtful=True)
        if broken:
            reason = f"{grade.reason}, but it breaks {broken[0]}, which is not graded"
            grade = grade.but(broken_tests=broken, reason=reason)
    return _Attempt(grade, doubtful)


def _tested(grade: Grade, task: Task, box: sandbox.Sandbox, patch: str) -> _Attempt:
    AttemptLog(task.instance_id).begin("running the tests")
    try:
        with box.docker.translating_errors():
            run, broke_off = run_in(box, task.eval_script, patch), False
    except TransientError as error:
        run, broke_off = TestReport(stopped=True, log=f"{error}\nerror: broke off"), True
    failed = _failed(task, run)
    grade = grade.but(
        status="unresolved" if failed else "resolved",
        reason=_reason(task, run, failed),
        failed_tests=failed,
        compile_errors=codes_in(run),
        log=shorten(storable(run.log), MAX_LOG_CHARACTERS),
    )
    return _Attempt(grade, broke_off or run.disturbed)


def _failed(task: Task, run: TestReport) -> list[str]:
    passed = set(run.having("passed"))
    return [test for test in task.FAIL_TO_PASS + task.PASS_TO_PASS if test not in passed]


def _reason(task: Task, run: TestReport, failed: list[str]) -> str:
    total = counted(len(task.FAIL_TO_PASS + task.PASS_TO_PASS), "test")
    if run.stopped:
        return f"the test run {run.log.splitlines()[-1].removeprefix('error: ')}"
    if not failed:
        return f"it passes the task's {total}"
    if codes := codes_in(run):
        return f"it does not compile: {', '.join(codes)}"
    verdict = run.verdict(failed[0])
    how = (verdict.kind or verdict.status) if verdict else "missing"
    return f"it fails {len(failed)} of {total}, such as {shorten(failed[0], 200)} ({how})"
