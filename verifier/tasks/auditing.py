"""The part of auditing a stored task that needs Docker."""

import re
from functools import partial
from typing import NamedTuple

from bugquarry.errors import InputError
from bugquarry.patches import Change
from bugquarry.progress import AttemptLog
from bugquarry.records import LogEntry, Task
from envbuilder.docker import recipe
from envbuilder.languages.registry import language_named
from envbuilder.runner.host import TestRunner
from envbuilder.runner.report import TestReport
from envbuilder.runner.script import spec_in
from envbuilder.runner.spec import TestSpec
from verifier.audit.auditing import audit_task
from verifier.audit.proved_task import ProvedTask
from verifier.context import WorkerContext
from verifier.tasks.images import check_commit, ensure_image
from verifier.tasks.platforms import may_be_of_another_platform, platform_mismatch
from verifier.triage.rules import Fix, Rejected, fix_of
from verifier.validation.first_run import RunTests

_MINE_AGAIN = "Run `bugquarry mine --retry verified`, which also audits it."


class AuditedTask(NamedTuple):
    task: Task
    logs: list[LogEntry]


def audit_stored(task: Task, context: WorkerContext) -> AuditedTask:
    """Run a stored task on both sides of its fix, and audit it as a new one is audited."""
    docker = context.docker
    attempt_log = AttemptLog(task.instance_id)
    image = ensure_image(docker, task, context.clone)
    if may_be_of_another_platform(image.task_platform, docker.platform):
        mismatch = platform_mismatch(image.task_platform, docker.platform)
        raise InputError(f"{mismatch}. Use an engine of the platform on which it was mined.")
    language = language_named(task.language)
    merged = Change(context.clone(), task.base_commit, task.fix_commit)
    check_commit(merged.fix)
    start_warm = partial(context.warm_container, language.driver, task.repo)
    with (
        merged.rewritten(merged.fix, _written_tests(task)) as change,
        context.sandboxes(task.repo, language) as start_sandbox,
        TestRunner(
            docker, language.driver, keep=False, start_sandbox=start_sandbox, start_warm=start_warm
        ) as runner,
    ):
        layers = recipe.parse(task.dockerfile)

        def run(test_spec: TestSpec, step: str, patch: str, *, fresh: bool = False) -> TestReport:
            attempt_log.begin(step)
            report = None if fresh else runner.run_warm(image.name, layers, test_spec, patch)
            report = report or runner.run(image.name, test_spec, patch, fresh=True)
            attempt_log.record(step, f"{report.summary()}\n\n{report.log}")
            return report

        proved = _prove(task, _fix_of(task, change, context), run)
        audited = audit_task(proved, run, context.judge, context.settings, attempt_log)
    return AuditedTask(audited, attempt_log.entries)


def _written_tests(task: Task) -> dict[str, str]:
    """Return the text of each test file that Bugquarry wrote, which only `test_patch` holds."""
    texts = {}
    for section in re.split(r"(?m)^(?=diff --git )", task.test_patch):
        for path in spec_in(task.eval_script).written:
            if section.partition("\n")[0].endswith(f" b/{path}"):
                lines = section.partition("\n@@")[2].split("\n")
                texts[path] = "".join(f"{line[1:]}\n" for line in lines if line.startswith("+"))
    return texts


def _fix_of(task: Task, change: Change, context: WorkerContext) -> Fix:
    """Return the task's fix, which must be the one that its variants are made from."""
    try:
        fix = fix_of(change, context.settings)
    except Rejected as rejected:
        raise InputError(f"today's settings reject its fix, as {rejected.reason}.") from None
    if fix.patch != task.patch:
        raise InputError(f"today's rules split its fix and its tests otherwise. {_MINE_AGAIN}")
    return fix


def _prove(task: Task, fix: Fix, run: RunTests) -> ProvedTask:
    """Run one round as the task ships. A variant's failure means nothing unless that holds."""
    graded = task.FAIL_TO_PASS + task.PASS_TO_PASS
    test_spec = spec_in(task.eval_script).narrowed(graded)
    after = run(test_spec, "after the fix", task.patch, fresh=True)
    before = run(test_spec, "before the fix", "", fresh=True)
    passed = set(after.having("passed"))
    wrong = [f"{test} does not pass after the fix" for test in graded if test not in passed]
    for test in task.FAIL_TO_PASS:
        if not before.fails(test) and not before.is_missing(test):
            wrong.append(f"{test} does not fail before the fix")
    if wrong:
        raise InputError(f"{wrong[0]}. Run `bugquarry recheck {task.instance_id}`.")
    return ProvedTask(
        task=task,
        fix=fix,
        test_spec=test_spec,
        failures=before.results_of(task.FAIL_TO_PASS),
        slowest=max(result.seconds for result in after.tests.values()),
        warm_seed=test_spec.seed if fix.language.driver.warm_package else None,
    )
