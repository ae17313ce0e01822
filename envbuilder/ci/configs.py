"""What a project's CI does before it runs the tests. It is read, and never run."""

import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import yaml

from bugquarry.config_files import table
from bugquarry.git import Tree
from envbuilder.ci.shell import Command, ShellReader

MAX_YAML_CHARACTERS = 300_000
_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_OTHER_CI = (".gitlab-ci.yml", ".travis.yml")
_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}")
_SECRET = re.compile(r"\w*(API_?KEY|_SECRET_KEY|_ACCESS_KEY)")
_OURS_TO_SET = re.compile(
    r"(?i)PATH|HOME|SHELL|ENV|CI|TMPDIR|VIRTUAL_ENV|\w*_PROXY|\w*_CA_BUNDLE|\w*PYTHON_VERSION"
    r"|(PYTHON|PYTEST|UV_|PIP_|POETRY_|LD_|BASH|GIT|SSL_|APT_|BUGQUARRY_|COVERAGE|TOX)\w*"
)
PLACEHOLDER_KEY = "sk-placeholder"


@dataclass
class CiJob:
    title: str = ""
    commands: list[Command] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, list[str]] = field(default_factory=dict)
    """Every value given to an action's input, such as `python-version`."""

    def system_packages(self) -> list[str]:
        installs = (
            c.after("apt-get", "install") or c.after("apt", "install") for c in self.commands
        )
        names = (word for words in installs for word in words or [])
        return sorted({name for name in names if re.fullmatch(r"[a-z0-9][a-z0-9.+-]+", name)})

    def copies(self, tree: Tree) -> list[tuple[str, str]]:
        """Files of the repository that CI copies into the home folder or the checkout."""
        found = []
        for command in self.commands:
            paths = [word for word in command.words[1:] if not word.startswith("-")]
            if command.words[0] == "cp" and len(paths) == 2:
                source = command.path(paths[0])
                target = re.sub(r"^(~|\$HOME|\$\{HOME\})/", "/root/", paths[1])
                if target.endswith("/") or target == ".":
                    target = posixpath.join(target, posixpath.basename(source))
                target = posixpath.normpath(posixpath.join("/testbed", command.folder, target))
                if source in tree and re.fullmatch(r"/(root|testbed)/(?!\.git/)[^$]+", target):
                    found.append((source, target))
        return found


def read_ci(tree: Tree, runs_tests: re.Pattern[str], folder: str = "") -> CiJob:
    """The job that most looks like the unit tests of the project in `folder`."""

    def merit(job: CiJob) -> tuple[int, ...]:
        title = job.title.lower()
        return (
            not re.search(r"windows|macos|integration|e2e|release|publish|deploy|bench", title),
            any(folder and folder in f"{c.folder} {' '.join(c.words)}" for c in job.commands),
            "unit" in title,
            "test" in title,
        )

    jobs = (
        job
        for job in _jobs(tree)
        if any(runs_tests.search(" ".join(command.words)) for command in job.commands)
    )
    best = max(jobs, key=merit, default=CiJob())
    best.variables = dict(_usable(best.variables))
    return best


def _usable(variables: dict[str, str]) -> Iterator[tuple[str, str]]:
    """Literal values, and a placeholder for keys that clients refuse to start without."""
    for name, value in variables.items():
        if re.fullmatch(r"[A-Za-z_]\w*", name, re.ASCII) and not _OURS_TO_SET.fullmatch(name):
            if "$" not in value and value.isprintable() and len(value) < 500:
                yield name, value
            elif _SECRET.fullmatch(name):
                yield name, PLACEHOLDER_KEY


def _jobs(tree: Tree) -> Iterator[CiJob]:
    for path in filter(_WORKFLOW.fullmatch, tree.paths):
        workflow = _load(tree, path)
        for name, job in table(workflow.get("jobs")).items():
            yield _github_job(tree, f"{posixpath.basename(path)} {name}", workflow, table(job))
    for path in filter(tree.__contains__, _OTHER_CI):
        config = _load(tree, path)
        for name, job in [(path, config), *config.items()]:
            reader = ShellReader(tree)
            for key in ("before_install", "install", "before_script", "script"):
                reader.read("\n".join(_strings(table(job).get(key) or config.get(key))))
            variables = _texts(config.get("variables")) | _texts(table(job).get("variables"))
            inputs = {"python-version": _strings(config.get("python"))}
            yield CiJob(name, reader.commands, variables | reader.variables, inputs)


def _github_job(tree: Tree, title: str, workflow: dict[str, Any], job: dict[str, Any]) -> CiJob:
    found = CiJob(f"{title} {' '.join(_strings(job.get('runs-on')))}")
    matrix = table(table(job.get("strategy")).get("matrix"))
    scope = {f"matrix.{key}": _strings(values) for key, values in matrix.items()}
    for row in _items(matrix.get("include")):
        for key, value in _texts(row).items():
            scope.setdefault(f"matrix.{key}", []).append(value)

    def fill(text: str) -> str:
        return _EXPRESSION.sub(lambda match: (scope.get(match[1]) or ["$UNKNOWN"])[0], text)

    def set_variables(given: Any) -> None:
        for name, value in _texts(given).items():
            found.variables[name] = fill(value)
            scope[f"env.{name}"] = [fill(value)]

    set_variables(workflow.get("env"))
    set_variables(job.get("env"))
    defaults = _texts(table(job.get("defaults") or workflow.get("defaults")).get("run"))
    reader = ShellReader(tree)
    for step in _steps(tree, job.get("steps")):
        set_variables(step.get("env"))
        for key, value in _texts(step.get("with")).items():
            whole = _EXPRESSION.fullmatch(value)
            found.inputs.setdefault(key, []).extend(scope.get(whole[1], []) if whole else [value])
        fields = defaults | _texts(step)
        if re.match(r"[\w-]+/cargo@", fields.get("uses", "")):
            given = _texts(step.get("with"))
            fields["run"] = f"cargo {given.get('command', '')} {given.get('args', '')}"
        reader.read(fill(fields.get("run", "")), fill(fields.get("working-directory", "")))
    found.commands = reader.commands
    found.variables |= reader.variables
    return found


def _steps(tree: Tree, steps: Any) -> Iterator[dict[str, Any]]:
    """A job's steps, with those of the repository's own actions in their place."""
    for step in map(table, _items(steps)):
        yield step
        action = _texts(step).get("uses", "")
        if action.startswith("./"):
            for name in ("action.yml", "action.yaml"):
                definition = _load(tree, posixpath.normpath(f"{action}/{name}"))
                yield from map(table, _items(table(definition.get("runs")).get("steps")))


def _load(tree: Tree, path: str) -> dict[str, Any]:
    """Every scalar stays text, so that Python 3.10 does not become 3.1."""
    text = tree.read(path) if path in tree else ""
    try:
        return table(yaml.load(text, yaml.BaseLoader)) if len(text) < MAX_YAML_CHARACTERS else {}
    except (yaml.YAMLError, RecursionError):
        return {}


def _items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else [value]


def _strings(value: Any) -> list[str]:
    return [item for item in _items(value) if isinstance(item, str)]


def _texts(value: Any) -> dict[str, str]:
    return {key: text for key, text in table(value).items() if isinstance(text, str)}
