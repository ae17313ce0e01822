"""Whether a released task still holds."""

import uuid
from pathlib import Path
from typing import NamedTuple

from bugquarry.git import Tree
from bugquarry.progress import Journal
from bugquarry.records import Outcome, Task
from envbuilder import recipe
from envbuilder.engine import Engine
from envbuilder.housekeeping import discard, discard_volume
from envbuilder.images import ImageBuilder, StepFailed
from envbuilder.testrun import run_tests
from reproducer.restore import check_commit
from reproducer.verify import ROUNDS


class Finding(NamedTuple):
    outcome: Outcome
    reason: str


HOLDS = Finding(Outcome.VERIFIED, "it holds")


def from_its_recipe(engine: Engine, task: Task, clone: Path, journal: Journal) -> Finding:
    """Dependencies are fetched anew, past every cache, as they would be on another machine."""
    check_commit(base := Tree(clone, task.base_commit))
    salt, released = f"# {uuid.uuid4().hex}\n", recipe.parse(task.dockerfile)
    first = [layer.name for layer in released.layers].index("dependencies")
    layers = [each.but(script=salt + each.script) for each in released.layers[first:]]
    fresh = released.but(layers=released.layers[:first]).adding(*layers)
    builder = ImageBuilder(engine, salt, base, journal)
    try:
        image = builder.build(fresh)
        found = one_round(engine, task, image, journal)
        if found == HOLDS:
            return found
        held = sum(one_round(engine, task, image, journal) == HOLDS for _ in range(1, ROUNDS))
        if held == ROUNDS - 1:
            return HOLDS._replace(reason=f"it holds, though in one round {found.reason}")
        return found._replace(outcome=Outcome.FLAKY) if held else found
    except StepFailed as error:
        return Finding(Outcome.ENV_FAILED, str(error))
    finally:
        discard(engine, [stage.tag() for stage in reversed(fresh.stages()[first:])])
        discard_volume(engine, builder.cache)


def one_round(engine: Engine, task: Task, image: str, journal: Journal) -> Finding:
    """One run of the task's own script on each side of its fix."""
    journal.begin("verifying")
    after = run_tests(engine, image, task.eval_script, task.patch)
    journal.record("after the fix", after.log)
    if after.stopped:
        return Finding(Outcome.TIMEOUT, "its tests overrun a cap after the fix")
    passed = set(after.having("passed"))
    for tests, outcome in (
        (task.FAIL_TO_PASS, Outcome.NO_FAIL_TO_PASS),
        (task.PASS_TO_PASS, Outcome.REGRESSION),
    ):
        if lost := [test for test in tests if test not in passed]:
            return Finding(outcome, f"{lost[0]} does not pass after the fix")
    before = run_tests(engine, image, task.eval_script)
    if before.stopped:
        return Finding(Outcome.TIMEOUT, "its tests overrun a cap before the fix")
    if idle := [test for test in task.FAIL_TO_PASS if not before.fails(test)]:
        return Finding(Outcome.NO_FAIL_TO_PASS, f"{idle[0]} does not fail before the fix")
    return HOLDS
