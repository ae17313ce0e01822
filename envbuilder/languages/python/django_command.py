"""Finding the command with which a Django project runs its tests, where that is not pytest."""

import posixpath
import re
from functools import lru_cache
from itertools import pairwise

from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.ci.configs import CiJob
from envbuilder.ci.shell import ShellCommand
from envbuilder.languages.python.ci_job import read_test_job
from envbuilder.languages.python.layout import is_product

SETTINGS_VARIABLE = "DJANGO_SETTINGS_MODULE"
_SCRIPT = re.compile(r"(^|/)(manage|run_?tests)\.py$")
_RUNNER_NAME = re.compile(r"(run|load|quick)_?tests?\.py|test_?runner\.py")
_USUAL_SETTINGS = re.compile(r"(tests?/(test_)?|test_)settings\.py")
_KEPT_OPTIONS = ("--settings", "--pythonpath", "--testrunner", "--configuration")
_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|(tox|pytest)\.ini|Pipfile|([^/]+/)?[^/]*requirements.*\.txt"
)
_SETS_PYTEST_UP = re.compile(r"pytest[-_]django|\[(tool[.:])?pytest\b|def pytest_configure")


def command_for(tree: Tree, root: str, test_file: str) -> ShellCommand | None:
    """Return the command for a test file of the project in `root`, without `python` before it.

    It is CI's, or else that of the script which lies nearest to the file.
    """
    if not _uses_django(tree, root):
        return None
    job = read_test_job(tree, root)
    for command in job.commands:
        found = _in_ci(tree, command)
        if found:
            return found
    if _uses_pytest(tree, root, job):
        return None
    scripts = [path for path in _scripts(tree) if path.startswith(join(root, ""))]
    if scripts:
        above = set(folders_above(test_file))
        nearest = max(scripts, key=lambda path: (len(above & set(folders_above(path))), -len(path)))
        return _script_command(root, nearest, [])
    for path in tree.paths:
        relative = path.removeprefix(join(root, ""))
        if _USUAL_SETTINGS.fullmatch(relative) and "INSTALLED_APPS" in tree.read(path):
            module = relative.removesuffix(".py").replace("/", ".")
            return ShellCommand(root, ["-m", "django", "test", f"--settings={module}"])
    return None


def settings_for_pytest(job: CiJob) -> dict[str, str]:
    """Return the variable that stands for a `--ds` on CI's command line, if it has one."""
    commands = "\n".join(" ".join(command.words) for command in job.commands)
    found = re.search(r"--ds[= ]([\w.]+)", commands)
    return {SETTINGS_VARIABLE: found[1]} if found else {}


@lru_cache(maxsize=32)
def _uses_django(tree: Tree, root: str) -> bool:
    has_script = any(folders_above(path)[0] == root for path in _scripts(tree))
    return has_script or "django" in _manifests(tree, root).lower()


def _manifests(tree: Tree, root: str) -> str:
    """Return the text of the files that name a project's requirements and its tools."""
    prefix = join(root, "")
    paths = [path for path in tree.paths if _MANIFEST.fullmatch(path.removeprefix(prefix))]
    return "\n".join(tree.read(path) for path in paths if path.startswith(prefix))


@lru_cache(maxsize=8)
def _scripts(tree: Tree) -> list[str]:
    """Return the scripts that may run Django's tests. An example's or a fixture's does not."""
    named = [path for path in tree.paths if _SCRIPT.search(path) and "{" not in path]
    own = [path for path in named if is_product(re.sub(r"^tests?/", "", path))]
    return [path for path in own if _runs_django(tree.read(path))]


def _runs_django(script: str) -> bool:
    return bool(re.search(r"(from|import) django", script)) and "pytest" not in script


def _uses_pytest(tree: Tree, root: str, job: CiJob) -> bool:
    commands = [command for command in job.commands if command.after("install") is None]
    if any(map(_runs_pytest, commands)):
        return True
    conftests = [tree.read(join(root, name)) for name in ("conftest.py", "tests/conftest.py")]
    return bool(_SETS_PYTEST_UP.search("\n".join([_manifests(tree, root), *conftests])))


def _runs_pytest(command: ShellCommand) -> bool:
    return command.after("pytest") is not None or command.after("py.test") is not None


def _in_ci(tree: Tree, command: ShellCommand) -> ShellCommand | None:
    if _runs_pytest(command):
        return None
    words = [part for word in command.words for part in word.split("=", 1)]
    options = [f"{name}={value}" for name, value in pairwise(words) if name in _KEPT_OPTIONS]
    options = [option for option in options if re.fullmatch(r"[\w=./-]+", option)]
    for word, following in pairwise([*words, ""]):
        name = posixpath.basename(word)
        if name in ("django", "django-admin", "django-admin.py") and following == "test":
            return ShellCommand(command.folder, ["-m", "django", "test", *options])
        path = command.path(word)
        runs_tests = (
            following == "test" if name == "manage.py" else bool(_RUNNER_NAME.fullmatch(name))
        )
        if runs_tests and path.endswith(".py") and _runs_django(tree.read(path)):
            return _script_command(command.folder, path, options)
    return None


def _script_command(folder: str, script: str, options: list[str]) -> ShellCommand:
    words = [posixpath.relpath(f"/{script}", f"/{folder}")]
    if posixpath.basename(script) == "manage.py":
        words.append("test")
    return ShellCommand(folder, words + options)
