"""Running the agent's reproduction command again, before and after the real fix."""

from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from bugquarry.git import Tree, git
from bugquarry.patches import Change
from bugquarry.records import Task
from bugquarry.text import shorten
from envbuilder.docker.client import DockerClient
from envbuilder.languages.protocols import Language
from envbuilder.languages.registry import language_named
from evaluation.applying import DoesNotApply, apply_patch
from solvers.records import CommandResult, Problem, ReproductionCheck
from solvers.workspace import SavedWork, Workspace

_MAX_OUTPUT_CHARACTERS = 3000


class _PatchesWithTests(NamedTuple):
    """The patches that add the agent's tests to the base, and to the real fix."""

    before: str
    after: str


def check_reproduction(
    command: str,
    work: SavedWork,
    task: Task,
    base: Tree,
    installed: list[str],
    docker: DockerClient,
) -> ReproductionCheck:
    """Run a command on the base and on the real fix, and return whether it tells them apart.

    Each side has a new container, with the agent's tests and without the agent's fix.
    """

    def run_with(patch: str) -> CommandResult:
        with Workspace(docker, Problem.of(task), work._replace(patch=patch)) as workspace:
            done = workspace.execute(command)
        output = shorten(done.output, _MAX_OUTPUT_CHARACTERS)
        return CommandResult(status=done.status, output=output)

    patches = _patches_with_tests(work.patch, task, base, installed)
    before = run_with(patches.before)
    after = run_with(patches.after)
    reproduced = before.status != 0 and after.status == 0
    return ReproductionCheck(command=command, before=before, after=after, reproduced=reproduced)


def _patches_with_tests(
    patch: str, task: Task, base: Tree, installed: list[str]
) -> _PatchesWithTests:
    language = language_named(task.language)
    real = apply_patch(base, task.patch, language.owns).change
    real.fix.date = base.date  # It is a tree with no commit.
    try:
        given = apply_patch(base, patch, language.owns, installed).change
    except DoesNotApply:
        return _PatchesWithTests("", task.patch)
    on_base = _tests_of(given, real, language)
    on_fix = dict(on_base)
    for path, text in on_base.items():
        if path in real.paths:
            on_fix[path] = _merge(text, _text(base, path), _text(real.fix, path))
    with given.rewritten(base, on_base) as before, given.rewritten(real.fix, on_fix) as after:
        return _PatchesWithTests(before.patch(["."]), after.patch(["."]))


def _tests_of(given: Change, real: Change, language: Language) -> dict[str, str]:
    """Return the agent's test files, its new files, and its inline tests without their code."""
    texts = {}
    for path in given.paths:
        if path not in given.fix:
            continue
        is_new = path not in given.base and path not in real.paths
        if is_new or language.is_test(path, given.fix):
            texts[path] = _text(given.fix, path)
        elif path in given.base:
            halves = language.divide(given, path)
            if halves:
                texts[path] = halves.tested
    return texts


def _merge(ours: str, base: str, theirs: str) -> str:
    """Return a file with both sides' changes. Where they conflict, both sides' lines stay."""
    with TemporaryDirectory() as folder:
        for name, text in (("ours", ours), ("base", base), ("theirs", theirs)):
            Path(folder, name).write_bytes(text.encode(errors="surrogateescape"))
        command = ("merge-file", "--stdout", "--union", "theirs", "base", "ours")
        merged = git(Path(folder), *command, accept=(0, 255))
    return merged.decode(errors="surrogateescape") or theirs


def _text(tree: Tree, path: str) -> str:
    return (tree.read_bytes(path) or b"").decode(errors="surrogateescape")
