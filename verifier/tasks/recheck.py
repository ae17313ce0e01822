"""Checking whether a released task still holds: it fails before its fix, and passes after it."""

import uuid
from functools import partial
from pathlib import Path
from typing import NamedTuple

from bugquarry.git import Tree
from bugquarry.progress import AttemptLog
from bugquarry.records import Outcome, Task
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import discard, discard_volume
from envbuilder.docker.images import ImageBuilder, StepFailed
from envbuilder.docker.recipe import DEPENDENCIES_LAYER, Recipe
from envbuilder.languages.registry import language_named
from envbuilder.runner.host import TestRunner
from envbuilder.runner.report import TestReport, function_of
from envbuilder.runner.script import eval_script, spec_in
from envbuilder.runner.spec import TestSpec
from miners.clones.opening import open_dependency
from verifier.tasks.images import check_commit, recipe_for
from verifier.validation.first_run import first_run
from verifier.validation.validate import validate


class CheckResult(NamedTuple):
    """What one check of a task found."""

    outcome: Outcome
    reason: str
    task: Task | None = None
    """The task as it must now be, where it holds only with other tests or limits."""

    @property
    def blames_the_task(self) -> bool:
        """Whether the task failed, and not by a fault of ours."""
        return self.outcome not in (Outcome.VERIFIED, Outcome.ERROR)


HOLDS = CheckResult(Outcome.VERIFIED, "it holds")


def check_rebuilt(
    docker: DockerClient, task: Task, clone: Path, attempt_log: AttemptLog
) -> CheckResult:
    """Build a task's image anew from its recipe, prove the task in it, and remove the image.

    Dependencies are fetched past every cache, as they would be on another machine.
    """
    base = Tree(clone, task.base_commit)
    check_commit(base)
    # With this comment in its script, a layer has a new tag, and so is built again.
    salt = f"# {uuid.uuid4().hex}\n"
    released = recipe_for(docker, task, task.dockerfile)
    reused = _count_shared_layers(released)
    salted = [layer.but(script=salt + layer.script) for layer in released.layers[reused:]]
    fresh = released.but(layers=released.layers[:reused]).adding(*salted)
    builder = ImageBuilder(
        docker, salt, base, attempt_log, partial(open_dependency, docker.settings)
    )
    try:
        return check_in_image(docker, task, builder.build(fresh), attempt_log)
    except StepFailed as error:
        return CheckResult(Outcome.ENV_FAILED, str(error))
    finally:
        discard(docker, [each.tag() for each in reversed(fresh.prefixes()[reused:])])
        discard_volume(docker, builder.cache)


def _count_shared_layers(recipe: Recipe) -> int:
    """Return how many layers lie below the dependencies, or below the project if it has none."""
    names = [layer.name for layer in recipe.layers]
    if DEPENDENCIES_LAYER in names:
        return names.index(DEPENDENCIES_LAYER)
    return len(names) - 1


def check_in_image(
    docker: DockerClient, task: Task, image: str, attempt_log: AttemptLog
) -> CheckResult:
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
        unresolved = _why_unresolved(task, validation.first_run.report)
        return unresolved or CheckResult(proof.outcome, proof.reason)
    proved = validation.graded_spec
    same_fail_to_pass = set(proof.fail_to_pass) == set(task.FAIL_TO_PASS)
    all_pass_to_pass = set(proof.pass_to_pass) >= set(task.PASS_TO_PASS)
    same_spec = proved.test_timeout == stored.test_timeout and proved.grouped == stored.grouped
    if same_fail_to_pass and all_pass_to_pass and same_spec:
        return HOLDS
    flags = [flag for flag in task.flags if flag != "no_pass_to_pass"]
    if not proof.pass_to_pass:
        flags.append("no_pass_to_pass")
    changed = task.but(
        FAIL_TO_PASS=list(proof.fail_to_pass),
        PASS_TO_PASS=list(proof.pass_to_pass),
        eval_script=eval_script(proved, language.driver),
        failure_kind=proof.failure_kind,
        flags=flags,
    )
    return CheckResult(Outcome.VERIFIED, f"it holds, now with {proof.reason}", changed)


def check_one_round(
    docker: DockerClient, task: Task, image: str, attempt_log: AttemptLog
) -> CheckResult:
    """Run the task's own tests once on each side of its fix, in fresh containers."""
    attempt_log.begin("verifying")
    test_spec = spec_in(task.eval_script)
    runner = TestRunner(docker, language_named(task.language).driver, keep=False)
    after = runner.run(image, test_spec, task.patch)
    attempt_log.record("after the fix", after.log)
    unresolved = _why_unresolved(task, after)
    if unresolved:
        return unresolved
    before = runner.run(image, test_spec, "")
    if before.stopped:
        return CheckResult(Outcome.TIMEOUT, "its tests overrun a cap before the fix")
    for test in task.FAIL_TO_PASS:
        if not before.fails(test) and not before.is_missing(test):
            return CheckResult(Outcome.NO_FAIL_TO_PASS, f"{test} does not fail before the fix")
    return HOLDS


def _why_unresolved(task: Task, after: TestReport) -> CheckResult | None:
    """Return why the real fix did not resolve the task in this run, if it did not."""
    if after.stopped:
        return CheckResult(Outcome.TIMEOUT, "its tests overrun a cap after the fix")
    passed = set(after.having("passed"))
    for tests, outcome in (
        (task.FAIL_TO_PASS, Outcome.NO_FAIL_TO_PASS),
        (task.PASS_TO_PASS, Outcome.REGRESSION),
    ):
        for test in tests:
            if test not in passed:
                return CheckResult(outcome, f"{test} does not pass after the fix")
    return None
