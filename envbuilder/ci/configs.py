"""What a project's CI does before it runs the tests. Its configuration is read, and never run."""

import posixpath
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass, field

import yaml

from bugquarry.config_files import Table, strings, table
from bugquarry.git import Tree
from envbuilder.ci.services import Service, read_services
from envbuilder.ci.shell import ShellCommand, ShellReader

PLACEHOLDER_KEY = "sk-placeholder"
_MAX_YAML_CHARACTERS = 300_000
_MAX_VALUE_CHARACTERS = 500
_GITHUB_WORKFLOW = re.compile(r"\.github/workflows/[^/]+\.ya?ml")
_OTHER_CONFIGS = (".gitlab-ci.yml", ".travis.yml")
_COMPOSE_FILE = re.compile(r"(?:[^/]+/){0,2}(?:docker-)?compose[\w.-]*\.ya?ml")
_MAX_COMPOSE_FILES = 10
_SERVICE_PORT = re.compile(r"job\.services\.[\w-]+\.ports\[['\"]?(\d+)['\"]?\]")
_OTHER_SCRIPT_KEYS = ("before_install", "install", "before_script", "script")
_EXPRESSION = re.compile(r"\$\{\{\s*(.*?)\s*\}\}")
_PUBLISHED_ACTION = re.compile(r"[\w-]+/([\w-]+)@")
_NOT_UNIT_TESTS = re.compile(r"windows|macos|integration|e2e|release|publish|deploy|bench")
_DOCKERS_HOST = re.compile(r"\b172\.17\.0\.1\b|host\.docker\.internal")
"""Where a job's own containers find its services. Ours are on loopback."""
_VARIABLE_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_API_KEY = re.compile(r"\w*(API_?KEY|_SECRET_KEY|_ACCESS_KEY)")
_SET_BY_THE_SANDBOX = re.compile(
    r"(?i)PATH|HOME|SHELL|ENV|CI|TMPDIR|\w*_PROXY|\w*_CA_BUNDLE"
    r"|(LD_|BASH|GIT|SSL_|APT_|BUGQUARRY_)\w*"
)
_DEBIAN_PACKAGE = re.compile(r"[a-z0-9][a-z0-9.+-]+")
_HOME = re.compile(r"^(~|\$HOME|\$\{HOME\})/")
_ALLOWED_COPY_TARGET = re.compile(r"/(root|testbed)/(?!\.git/)[^$]+")


@dataclass
class CiJob:
    """One job of a project's CI."""

    title: str = ""
    commands: list[ShellCommand] = field(default_factory=list)
    variables: dict[str, str] = field(default_factory=dict)
    inputs: dict[str, list[str]] = field(default_factory=dict)
    """Every value given to an action's input, such as `python-version`."""
    services: list[Service] = field(default_factory=list)

    def system_packages(self) -> list[str]:
        """Return the Debian packages that the job installs."""
        names: set[str] = set()
        for command in self.commands:
            words = command.after("apt-get", "install") or command.after("apt", "install") or []
            names.update(word for word in words if _DEBIAN_PACKAGE.fullmatch(word))
        return sorted(names)

    def copies(self, tree: Tree) -> list[tuple[str, str]]:
        """Return each file that the job copies into the home folder or the checkout, and where."""
        found = []
        for command in self.commands:
            paths = [word for word in command.words[1:] if not word.startswith("-")]
            if command.words[0] != "cp" or len(paths) != 2:
                continue
            source = command.path(paths[0])
            target = _HOME.sub("/root/", paths[1])
            if target.endswith("/") or target == ".":
                target = posixpath.join(target, posixpath.basename(source))
            target = posixpath.normpath(posixpath.join("/testbed", command.folder, target))
            if source in tree and _ALLOWED_COPY_TARGET.fullmatch(target):
                found.append((source, target))
        return found


def read_ci(
    tree: Tree,
    runs_tests: re.Pattern[str],
    folder: str = "",
    *,
    reserved_variables: re.Pattern[str] | None = None,
    command_actions: Collection[str] = (),
) -> CiJob:
    """Return the job that most looks like the unit tests of the project in `folder`.

    The language says the rest. `runs_tests` matches a command that runs its tests.
    `reserved_variables` matches the names that CI may not set, as its own tools read them.
    `command_actions` are GitHub actions that run the tool of their own name, with the inputs
    `command` and `args`. The job is empty where none runs the tests.
    """
    jobs = [*_github_jobs(tree, command_actions), *_other_jobs(tree)]
    testing = [job for job in jobs if _runs(job, runs_tests)]
    best = max(testing, key=lambda job: _likeness_to_unit_tests(job, folder), default=CiJob())
    return _finished(best, reserved_variables)


def jobs_with_services(tree: Tree) -> list[CiJob]:
    """Return each job that has a database, and then one for each Compose file that has."""
    jobs = [*_github_jobs(tree, ()), *_other_jobs(tree)]
    compose_files = sorted(filter(_COMPOSE_FILE.fullmatch, tree.paths), key=len)
    for path in sorted(compose_files[:_MAX_COMPOSE_FILES], key=lambda path: "test" not in path):
        services = read_services(_read_yaml(tree, path).get("services"), by_name=True)
        jobs.append(CiJob(path, services=services))
    return [_finished(job, None) for job in jobs if job.services]


def _finished(job: CiJob, reserved_variables: re.Pattern[str] | None) -> CiJob:
    variables = usable_variables(job.variables, reserved_variables)
    job.variables = {name: _DOCKERS_HOST.sub("127.0.0.1", text) for name, text in variables.items()}
    commands = "\n".join(" ".join(command.words) for command in job.commands)
    job.services = [service.with_names_in(job.variables, commands) for service in job.services]
    return job


def _runs(job: CiJob, pattern: re.Pattern[str]) -> bool:
    return any(pattern.search(" ".join(command.words)) for command in job.commands)


def _likeness_to_unit_tests(job: CiJob, folder: str) -> tuple[bool, ...]:
    title = job.title.lower().replace("latest", "")  # As in `ubuntu-latest`.
    texts = [" ".join([command.folder, *command.words]) for command in job.commands]
    names_the_folder = bool(folder) and any(folder in text for text in texts)
    return not _NOT_UNIT_TESTS.search(title), names_the_folder, "unit" in title, "test" in title


def usable_variables(variables: dict[str, str], reserved: re.Pattern[str] | None) -> dict[str, str]:
    """Return the literal values, and a placeholder for keys that clients need in order to start."""
    usable = {}
    for name, value in variables.items():
        if not _VARIABLE_NAME.fullmatch(name) or _SET_BY_THE_SANDBOX.fullmatch(name):
            continue
        if reserved and reserved.fullmatch(name):
            continue
        if "$" not in value and value.isprintable() and len(value) < _MAX_VALUE_CHARACTERS:
            usable[name] = value
        elif _API_KEY.fullmatch(name):
            usable[name] = PLACEHOLDER_KEY
    return usable


def _github_jobs(tree: Tree, command_actions: Collection[str]) -> Iterator[CiJob]:
    for path in filter(_GITHUB_WORKFLOW.fullmatch, tree.paths):
        workflow = _read_yaml(tree, path)
        for name, job in table(workflow, "jobs").items():
            title = f"{posixpath.basename(path)} {name}"
            yield _github_job(tree, title, workflow, table(job), command_actions)


def _github_job(
    tree: Tree, title: str, workflow: Table, job: Table, command_actions: Collection[str]
) -> CiJob:
    context = _ExpressionContext(table(job, "strategy", "matrix"))
    context.set_variables(workflow.get("env"))
    context.set_variables(job.get("env"))
    defaults = _string_fields(table(job.get("defaults") or workflow.get("defaults"), "run"))
    inputs: dict[str, list[str]] = {}
    reader = ShellReader(tree)
    for step in _steps(tree, job.get("steps")):
        context.set_variables(step.get("env"))
        given = _string_fields(step.get("with"))
        for name, value in given.items():
            inputs.setdefault(name, []).extend(context.all_values(value))
        fields = defaults | _string_fields(step)
        script = fields.get("run", "")
        action = _PUBLISHED_ACTION.match(fields.get("uses", ""))
        if action and action[1] in command_actions:
            script = f"{action[1]} {given.get('command', '')} {given.get('args', '')}"
        reader.read(context.fill(script), context.fill(fields.get("working-directory", "")))
    machines = " ".join(_one_or_more_strings(job.get("runs-on")))
    variables = context.variables | reader.variables
    services = _github_services(job, context)
    return CiJob(f"{title} {machines}", reader.commands, variables, inputs, services)


def _github_services(job: Table, context: "_ExpressionContext") -> list[Service]:
    """A job in a container reaches its services by name, and any other on localhost."""
    in_container = "container" in job
    declared: Table = {}
    for name, entry in table(job, "services").items():
        variables = _string_fields(table(entry).get("env"))
        declared[name] = {
            "image": context.fill(_string_fields(entry).get("image", "")).replace("$UNKNOWN", name),
            "env": {key: context.fill(value) for key, value in variables.items()},
            "ports": [] if in_container else table(entry).get("ports"),
        }
    return read_services(declared, by_name=in_container)


class _ExpressionContext:
    """The values that a GitHub job's `${{ matrix.* }}` and `${{ env.* }}` can have."""

    def __init__(self, matrix: Table) -> None:
        self.variables: dict[str, str] = {}
        self._values = {f"matrix.{key}": _one_or_more_strings(matrix[key]) for key in matrix}
        for row in _as_list(matrix.get("include")):
            for key, value in _string_fields(row).items():
                self._values.setdefault(f"matrix.{key}", []).append(value)

    def set_variables(self, env: object) -> None:
        for name, value in _string_fields(env).items():
            self.variables[name] = self.fill(value)
            self._values[f"env.{name}"] = [self.variables[name]]

    def fill(self, text: str) -> str:
        """Return the text with each expression replaced by its first value."""
        return _EXPRESSION.sub(self._first_value, text)

    def all_values(self, text: str) -> list[str]:
        """Return every value of a text that is one expression, or else the text itself."""
        expression = _EXPRESSION.fullmatch(text)
        return self._values.get(expression[1], []) if expression else [text]

    def _first_value(self, expression: re.Match[str]) -> str:
        port = _SERVICE_PORT.fullmatch(expression[1])
        if port:
            return port[1]
        values = self._values.get(expression[1])
        return values[0] if values else "$UNKNOWN"


def _steps(tree: Tree, steps: object) -> Iterator[Table]:
    """Yield a job's steps. One that uses the repository's own action is followed by its steps."""
    for step in map(table, _as_list(steps)):
        yield step
        action = _string_fields(step).get("uses", "")
        if action.startswith("./"):
            for name in ("action.yml", "action.yaml"):
                definition = _read_yaml(tree, posixpath.normpath(f"{action}/{name}"))
                yield from map(table, _as_list(table(definition, "runs").get("steps")))


def _other_jobs(tree: Tree) -> Iterator[CiJob]:
    """Yield the jobs of GitLab and Travis. A whole file may be a job, and so may each key."""
    for path in _OTHER_CONFIGS:
        if path not in tree:
            continue
        config = _read_yaml(tree, path)
        # Travis lists versions under the language's name, as GitHub does under NAME-version.
        inputs = {f"{key}-version": _one_or_more_strings(config[key]) for key in config}
        for name, value in [(path, config), *config.items()]:
            job = table(value)
            reader = ShellReader(tree)
            for key in _OTHER_SCRIPT_KEYS:
                reader.read("\n".join(_one_or_more_strings(job.get(key) or config.get(key))))
            variables = _string_fields(config.get("variables"))
            variables |= _string_fields(job.get("variables"))
            declared = job.get("services") or config.get("services")
            services = read_services(declared, by_name="gitlab" in path)
            yield CiJob(name, reader.commands, variables | reader.variables, inputs, services)


def _read_yaml(tree: Tree, path: str) -> Table:
    """Return a file's top table. Every scalar stays text, so that 3.10 does not become 3.1."""
    text = tree.read(path) if path in tree else ""
    if len(text) >= _MAX_YAML_CHARACTERS:
        return {}
    try:
        return table(yaml.load(text, yaml.BaseLoader))
    except (yaml.YAMLError, RecursionError):
        return {}


def _as_list(value: object) -> list[object]:
    return value if isinstance(value, list) else [value]


def _one_or_more_strings(value: object) -> list[str]:
    return strings(_as_list(value))


def _string_fields(value: object) -> dict[str, str]:
    return {key: text for key, text in table(value).items() if isinstance(text, str)}
