"""Whether a released task still holds."""

import uuid
from pathlib import Path
from typing import NamedTuple

from bugquarry.git import Tree
from bugquarry.progress import AttemptLog
from bugquarry.records import Outcome, Task
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import discard, discard_volume
from envbuilder.docker.images import ImageBuilder, StepFailed
from envbuilder.languages.registry import language_named
from envbuilder.runner.host import TestRunner
from envbuilder.runner.report import TestReport, function_of
from envbuilder.runner.script import eval_script, spec_in
from envbuilder.runner.spec import TestSpec
from verifier.tasks.images import check_commit, recipe_for
from verifier.validation.first_run import first_run
from verifier.validation.validate import validate


class Finding(NamedTuple):
    outcome: Outcome
    reason: str
    task: Task | None = None
    """The task as it must now be, where it holds only with other tests or limits."""


HOLDS = Finding(Outcome.VERIFIED, "it holds")


def from_its_recipe(
    docker: DockerClient, task: Task, clone: Path, attempt_log: AttemptLog
) -> Finding:
    """Dependencies are fetched anew, past every cache, as they would be on another machine."""
    check_commit(base := Tree(clone, task.base_commit))
    salt = f"# {uuid.uuid4().hex}\n"
    released = recipe_for(docker, task, task.dockerfile)
    first = [layer.name for layer in released.layers].index("dependencies")
    layers = [each.but(script=salt + each.script) for each in released.layers[first:]]
    fresh = released.but(layers=released.layers[:first]).adding(*layers)
    builder = ImageBuilder(docker, salt, base, attempt_log)
    try:
        return in_image(docker, task, builder.build(fresh), attempt_log)
    except StepFailed as error:
        return Finding(Outcome.ENV_FAILED, str(error))
    finally:
        discard(docker, [stage.tag() for stage in reversed(fresh.stages()[first:])])
        discard_volume(docker, builder.cache)


def in_image(docker: DockerClient, task: Task, image: str, attempt_log: AttemptLog) -> Finding:
    """Prove a task again, as a new one is proved, with every case of its graded test functions."""
    stored = spec_in(task.eval_script)
    graded = task.FAIL_TO_PASS + task.PASS_TO_PASS
    language = language_named(task.language)
    with TestRunner(docker, language.driver, keep=language.compiles) as runner:

        def run(test_spec: TestSpec, step: str, patch: str, *, fresh: bool = False) -> TestReport:
            attempt_log.begin(step)
            report = runner.run(image, test_spec, patch, fresh=fresh)
            attempt_log.record(step, f"{report.summary()}\n\n{report.log}")
            return report

        wanted = dict.fromkeys([*graded, *map(function_of, graded)])
        first = first_run(run, stored.narrowed(wanted), task.patch)
        validation = validate(run, first, task.patch)
    proof = validation.proof
    if proof.outcome != Outcome.VERIFIED:
        lost = _lost(task, validation.first_run.report)
        return lost or Finding(proof.outcome, proof.reason)
    proved = validation.graded_spec
    if (
        set(proof.fail_to_pass) == set(task.FAIL_TO_PASS)
        and set(proof.pass_to_pass) >= set(task.PASS_TO_PASS)
        and (proved.test_timeout, proved.grouped) == (stored.test_timeout, stored.grouped)
    ):
        return HOLDS
    flags = [flag for flag in task.flags if flag != "no_pass_to_pass"]
    if not proof.pass_to_pass:
        flags.append("no_pass_to_pass")
    mended = task.but(
        FAIL_TO_PASS=list(proof.fail_to_pass),
        PASS_TO_PASS=list(proof.pass_to_pass),
        eval_script=eval_script(proved, language.driver),
        failure_kind=proof.failure_kind,
        flags=flags,
    )
    return Finding(Outcome.VERIFIED, f"it holds, now with {proof.reason}", mended)


def one_round(docker: DockerClient, task: Task, image: str, attempt_log: AttemptLog) -> Finding:
    """Run the task's own job once on each side of its fix, in fresh containers."""
    attempt_log.begin("verifying")
    test_spec = spec_in(task.eval_script)
    benches = TestRunner(docker, language_named(task.language).driver, keep=False)
    after = benches.run(image, test_spec, task.patch)
    attempt_log.record("after the fix", after.log)
    lost = _lost(task, after)
    if lost:
        return lost
    before = benches.run(image, test_spec, "")
    if before.stopped:
        return Finding(Outcome.TIMEOUT, "its tests overrun a cap before the fix")
    for test in task.FAIL_TO_PASS:
        if not before.fails(test) and not before.lacks(test):
            return Finding(Outcome.NO_FAIL_TO_PASS, f"{test} does not fail before the fix")
    return HOLDS


def _lost(task: Task, after: TestReport) -> Finding | None:
    """Return why the real fix did not resolve the task in this run, if it did not."""
    if after.stopped:
        return Finding(Outcome.TIMEOUT, "its tests overrun a cap after the fix")
    passed = set(after.having("passed"))
    for tests, outcome in (
        (task.FAIL_TO_PASS, Outcome.NO_FAIL_TO_PASS),
        (task.PASS_TO_PASS, Outcome.REGRESSION),
    ):
        for test in tests:
            if test not in passed:
                return Finding(outcome, f"{test} does not pass after the fix")
    return None
