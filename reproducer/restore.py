"""Making a released task's image again, and checking that the task still holds."""

from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.git import Tree, resolve_commit
from bugquarry.progress import Journal
from bugquarry.records import Task
from envbuilder import recipe
from envbuilder.engine import Engine
from envbuilder.images import ImageBuilder
from envbuilder.testrun import run_tests


def restore_image(
    engine: Engine, instance_id: str, repo: str, dockerfile: str, clone: Path, base_commit: str
) -> str:
    """Build whichever layers are missing, and return the image's tag."""
    parsed = recipe.parse(dockerfile)
    if not engine.has_image(parsed.tag(instance_id)) and not resolve_commit(clone, base_commit):
        raise InputError(f"{clone} lacks the commit {base_commit}. Fetch it, or use --clone-url.")
    builder = ImageBuilder(engine, repo, Tree(clone, base_commit), Journal(instance_id))
    return builder.build(parsed, instance_id)


def recheck(engine: Engine, task: Task) -> str | None:
    """What no longer holds, if anything, in one run of the task's own script on each side."""
    Journal(task.instance_id).begin("verifying")
    before = run_tests(engine, task.image, task.eval_script)
    after = run_tests(engine, task.image, task.eval_script, task.patch)
    for test in task.FAIL_TO_PASS:
        if not (verdict := before.verdict(test)) or verdict.status != "failed":
            return f"{test} does not fail before the fix"
    passed = set(after.having("passed"))
    lost = [test for test in task.FAIL_TO_PASS + task.PASS_TO_PASS if test not in passed]
    return f"{lost[0]} does not pass after the fix" if lost else None
