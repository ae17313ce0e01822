"""The CI job that runs a Python project's tests, followed into tox."""

import re
from functools import lru_cache

from bugquarry.git import Tree
from bugquarry.paths import join
from envbuilder.ci.configs import CiJob, read_ci, usable_variables
from envbuilder.ci.shell import ShellCommand, ShellReader
from envbuilder.languages.python.manifests import read_ini

RUNS_TESTS = re.compile(
    r"\b(pytest|py\.test|unittest|tox|nox|nosetests|coverage run|hatch test|run_?tests\.py"
    r"|(manage\.py|setup\.py|django|django-admin(\.py)?) test)\b"
)
RESERVED_VARIABLES = re.compile(
    r"(?i)VIRTUAL_ENV|\w*PYTHON_VERSION|(PYTHON|PYTEST|UV_|PIP_|POETRY_|COVERAGE|TOX)\w*"
)
"""The variables that an image never takes from CI, as they would steer its own tools."""
_SETENV = re.compile(r"(?m)^(\w+) *= *([^{\n]*)$")
_TOX_PLACEHOLDER = re.compile(r"\{[^{}]*\}")
_TOX_CONDITION = re.compile(r"(?m)^[\w!{},-]+: +")


@lru_cache(maxsize=8)
def read_test_job(tree: Tree, root: str) -> CiJob:
    """Return the job for the project in a folder. Where CI runs no test, tox's settings count."""
    job = read_ci(tree, RUNS_TESTS, root, reserved_variables=RESERVED_VARIABLES)
    if not job.commands and join(root, "tox.ini") in tree:
        job.commands.append(ShellCommand(root, ["tox"]))
    for command in job.commands:
        if command.after("tox") is not None and command.after("install") is None:
            _add_tox_environment(job, tree, command)
            break
    return job


def _add_tox_environment(job: CiJob, tree: Tree, tox: ShellCommand) -> None:
    section = read_ini(tree, tox.path("tox.ini")).get("testenv", {})
    variables = dict(_SETENV.findall(section.get("setenv") or section.get("set_env", "")))
    job.variables = usable_variables(variables, RESERVED_VARIABLES) | job.variables
    script = _TOX_CONDITION.sub("", section.get("commands", ""))
    script = script.replace("{toxinidir}", ".").replace("{envpython}", "python")
    reader = ShellReader(tree)
    folder = section.get("changedir", "").replace("{toxinidir}", ".")
    reader.read(_TOX_PLACEHOLDER.sub("", script), tox.path(folder))
    job.commands += [command for command in reader.commands if command.after("install") is None]
