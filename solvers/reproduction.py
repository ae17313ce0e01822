"""Running the agent's reproduction command again, on both sides of the real fix."""

from pathlib import Path
from tempfile import TemporaryDirectory

from bugquarry.git import Tree, git
from bugquarry.patches import Change
from bugquarry.records import Task
from bugquarry.text import shorten
from envbuilder.docker.client import DockerClient
from envbuilder.languages.protocols import Language
from envbuilder.languages.registry import language_named
from evaluation.applying import DoesNotApply, apply_patch
from solvers.records import Outcome, Problem, Reproduction
from solvers.workspace import Work, Workspace


def run_again(
    command: str, work: Work, task: Task, base: Tree, made: list[str], docker: DockerClient
) -> Reproduction:
    """Each side has a new container, with the agent's tests and without its fix."""
    outcomes = []
    for patch in sides(work.patch, task.patch, base, made, language_named(task.language)):
        with Workspace(docker, Problem.of(task), work._replace(patch=patch)) as desk:
            done = desk.execute(command)
        outcomes.append(Outcome(status=done.status, output=shorten(done.output, 3000)))
    before, after = outcomes
    reproduced = before.status != 0 and after.status == 0
    return Reproduction(command=command, before=before, after=after, reproduced=reproduced)


def sides(patch: str, fix: str, base: Tree, made: list[str], language: Language) -> tuple[str, str]:
    """The patches that add the agent's tests to the base, and to the real fix."""
    real = apply_patch(base, fix, language.owns).change
    real.fix.date = base.date  # It is a tree with no commit.
    try:
        given = apply_patch(base, patch, language.owns, made).change
    except DoesNotApply:
        return "", fix
    before = _tests_of(given, real, language)
    after = {
        path: _joined(text, _text(base, path), _text(real.fix, path))
        if path in real.paths
        else text
        for path, text in before.items()
    }
    with given.rewritten(base, before) as tested, given.rewritten(real.fix, after) as fixed:
        return tested.patch(["."]), fixed.patch(["."])


def _tests_of(given: Change, real: Change, language: Language) -> dict[str, str]:
    """Test files, new files, and the tests' half of a file that also holds code."""
    texts = {}
    for path in (path for path in given.paths if path in given.fix):
        is_new = path not in given.base and path not in real.paths
        if is_new or language.is_test(path, given.fix):
            texts[path] = _text(given.fix, path)
        elif path in given.base and (halves := language.divide(given, path)):
            texts[path] = halves.tested
    return texts


def _joined(ours: str, base: str, theirs: str) -> str:
    with TemporaryDirectory() as folder:
        for name, text in (("ours", ours), ("base", base), ("theirs", theirs)):
            Path(folder, name).write_bytes(text.encode(errors="surrogateescape"))
        merge = ("merge-file", "--stdout", "--union", "theirs", "base", "ours")
        return git(Path(folder), *merge, accept=(0, 255)).decode(errors="surrogateescape") or theirs


def _text(tree: Tree, path: str) -> str:
    return (tree.read_bytes(path) or b"").decode(errors="surrogateescape")
