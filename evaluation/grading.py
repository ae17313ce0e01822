"""One patch, from its text to its grade."""

import hashlib
import json
import time
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from bugquarry.errors import TransientError
from bugquarry.progress import MAX_LOG_CHARACTERS, Journal
from bugquarry.records import Grade, Prediction, Task
from bugquarry.settings import Settings
from bugquarry.text import counted, shorten
from envbuilder import sandbox
from envbuilder.checkout import copy_checkout
from envbuilder.engine import Engine
from envbuilder.in_image.hidden import is_hidden
from envbuilder.language import language_named
from envbuilder.testrun import Run, job_in, run_in, run_tests
from evaluation.applying import DoesNotApply, apply_patch
from evaluation.compile_errors import codes_in
from evaluation.localisation import recalls
from evaluation.neighbours import broken_nearby

METHOD = 1
"""Raise it when a change here could alter a verdict, so that older ones are not reused."""
MAX_KEPT_CHARACTERS = 200_000
_MAX_SHOWN_FILES = 300
_FACETS = {"track", "category", "patch_lines", "merged_at"}
_OWN = {*Prediction.model_fields, *_FACETS, "run", "issue_days"} - {"patch"}


def ungraded(prediction: Prediction, task: Task, run: str, settings: Settings) -> Grade:
    """An empty or oversized patch has its verdict at once. Any other is an `error` so far."""
    decisive = [
        *(METHOD, prediction.patch, task.patch, task.dockerfile, task.eval_script),
        *(task.FAIL_TO_PASS, task.PASS_TO_PASS),
        *(settings.run_timeout, settings.memory_mb, settings.max_processes, settings.max_patch_mb),
    ]
    waited = task.merged_at - task.issue_opened_at if task.issue_opened_at else None
    grade = Grade(
        **dict(prediction),
        **task.model_dump(include=_FACETS),
        issue_days=None if waited is None else round(waited.total_seconds() / 86400, 2),
        run=run,
        graded_at=datetime.now(UTC),
        digest=hashlib.sha256(json.dumps(decisive).encode()).hexdigest(),
    )
    if not prediction.patch.strip():
        return grade.but(status="empty", reason="the patch is empty")
    if len(prediction.patch) > settings.max_patch_mb * 1e6 and prediction.patch != task.patch:
        reason = f"the patch is too large: max_patch_mb is {settings.max_patch_mb:g}"
        return grade.but(status="unresolved", reason=reason, patch="")
    return grade


def reusing(grade: Grade, earlier: Grade | None) -> Grade:
    """With the verdict of an earlier grade of the same digest."""
    return earlier.but(**grade.model_dump(include=_OWN)) if earlier else grade


def grade_patch(grade: Grade, task: Task, engine: Engine) -> Grade:
    """Raises where the fault is ours or the machine's. The task's image must be there."""
    started = time.monotonic()
    with engine.translating_errors(), sandbox.offline(engine, task.image) as box:
        if grade.patch == task.patch:
            grade = _tested(grade.but(file_recall=1, function_recall=1), task, box, task.patch)
        else:
            with TemporaryDirectory() as folder:
                grade = _applied_and_tested(grade, task, box, Path(folder))
    return grade.but(
        patch=shorten(grade.patch, MAX_KEPT_CHARACTERS),
        seconds=round(time.monotonic() - started, 1),
        graded_at=datetime.now(UTC),
    )


def _applied_and_tested(grade: Grade, task: Task, box: sandbox.Sandbox, folder: Path) -> Grade:
    journal, language = Journal(task.instance_id), language_named(task.language)
    job = job_in(task.eval_script).model_dump(include={"hidden", "spared"})

    def counts(path: str) -> bool:
        return not is_hidden(path, job, language.steering)

    journal.begin("applying the patch")
    base, made = copy_checkout(box, task.base_commit, folder)
    real = apply_patch(base, task.patch, language.owns)
    try:
        given = apply_patch(base, grade.patch, lambda p: language.owns(p) and counts(p), made)
    except DoesNotApply as why:
        return grade.but(status="unresolved", reason=f"the patch does not apply: {why}")
    code = list(filter(counts, given.paths))
    files, functions = recalls(real, given, language)
    grade = grade.but(
        patch=given.change.patch(code[:_MAX_SHOWN_FILES]),
        left_out=given.left_out[:_MAX_SHOWN_FILES],
        file_recall=files,
        function_recall=functions,
    )
    grade = _tested(grade, task, box, given.patch)
    strayed = [p for p in code if language.owns(p) and p in base and p not in real.paths]
    if strayed and grade.status == "resolved":
        journal.begin("running the tests of the other changed files")
        with suppress(TransientError), box.engine.translating_errors():
            if broken := broken_nearby(box, task, given.change, strayed, language):
                reason = f"{grade.reason}, but it breaks {broken[0]}, which is not graded"
                return grade.but(broken_tests=broken, reason=reason)
    return grade


def _tested(grade: Grade, task: Task, box: sandbox.Sandbox, patch: str) -> Grade:
    Journal(task.instance_id).begin("running the tests")
    try:
        with box.engine.translating_errors():
            run = run_in(box, task.eval_script, patch)
    except TransientError as error:
        # A patch can bring down the runner or its container. So can we: the real fix tells.
        if patch == task.patch:
            raise
        if _failed(task, run_tests(box.engine, task.image, task.eval_script, task.patch)):
            raise
        run = Run(stopped=True, log=f"{error}\nerror: broke off, as the real fix's does not")
    failed = _failed(task, run)
    return grade.but(
        status="unresolved" if failed else "resolved",
        reason=_reason(task, run, failed),
        failed_tests=failed,
        compile_errors=codes_in(run),
        log=shorten(run.log.encode(errors="replace").decode(), MAX_LOG_CHARACTERS),
    )


def _failed(task: Task, run: Run) -> list[str]:
    passed = set(run.having("passed"))
    return [test for test in task.FAIL_TO_PASS + task.PASS_TO_PASS if test not in passed]


def _reason(task: Task, run: Run, failed: list[str]) -> str:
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
