"""Reading what a project declares: PEP 621 and 735, Poetry, PDM, Hatch, Pipenv and setuptools."""

import configparser
import re

from packaging.metadata import parse_email
from packaging.utils import canonicalize_name

from bugquarry.config_files import Table, read_toml, strings, table
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from bugquarry.records import Record
from envbuilder.languages.python import poetry
from envbuilder.languages.python.requirements import names_of, read_file
from envbuilder.languages.python.setup_script import setup_arguments

_EXTRA_IN_MARKER = re.compile(r"""extra *== *['"](.+?)['"]""")


class ProjectMetadata(Record):
    """A project's name and requirements. The names of packages, extras and groups are canonical."""

    name: str | None = None
    requires_python: str = ""
    requires: list[str] = []
    extras: dict[str, list[str]] = {}
    groups: dict[str, list[str]] = {}
    overrides: list[str] = []
    """uv's `override-dependencies`."""
    dynamic: bool = False
    """Whether the project must be built to learn all its requirements."""


def read_project(tree: Tree, root: str) -> ProjectMetadata:
    """Return what the manifests in a folder declare. None of the project's code runs."""
    pyproject = read_pyproject(tree, root)
    pep_621 = table(pyproject, "project")
    tool_poetry = table(pyproject, "tool", "poetry")
    if "dependencies" in tool_poetry and "dependencies" not in pep_621:
        project = _from_poetry(tool_poetry)
    elif pep_621:
        project = _from_pep_621(pep_621)
    else:
        project = _from_setuptools(tree, root)
    name = pep_621.get("name") or tool_poetry.get("name") or project.name
    if name:
        project = project.but(name=canonicalize_name(str(name)))
    return project.but(
        groups=_older_groups(tree, root) | _all_groups(pyproject),
        overrides=strings(table(pyproject, "tool", "uv").get("override-dependencies")),
    )


def with_built_metadata(project: ProjectMetadata, metadata: str) -> ProjectMetadata:
    """Return the project with the name and the requirements in the text of its METADATA file."""
    fields, _ = parse_email(metadata)
    requires = []
    extras: dict[str, list[str]] = {}
    for line in fields.get("requires_dist", []):
        extra_names = _EXTRA_IN_MARKER.findall(line)
        if not extra_names:
            requires.append(line)
        for extra in extra_names:
            extras.setdefault(canonicalize_name(extra), []).append(line)
    name = canonicalize_name(fields.get("name", "")) or project.name
    return project.but(name=name, requires=requires, extras=extras, dynamic=False)


def with_listed_metadata(project: ProjectMetadata, tree: Tree, root: str) -> ProjectMetadata:
    """Return a project that does not build, with what `setup.py` and `requirements.txt` list."""
    arguments = setup_arguments(tree.read(join(root, "setup.py")))
    requires = _lines(arguments.get("install_requires"))
    requires += read_file(tree, join(root, "requirements.txt"))
    extras = dict(project.extras)
    for key, value in table(arguments, "extras_require").items():
        extra, _, marker = key.partition(":")
        lines = [f"{line}; {marker}" if marker else line for line in _lines(value)]
        if extra:
            extras[canonicalize_name(extra)] = lines
        else:
            requires += lines
    return project.but(requires=project.requires + requires, extras=extras, dynamic=False)


def names_with_sources(tree: Tree, root: str) -> set[str]:
    """Return the packages that uv's or Poetry's tables take from a URL or a path.

    The tables in the folders above the project count too, as a workspace's do.
    """
    names: set[str] = set()
    for folder in folders_above(join(root, "pyproject.toml")):
        tool = table(read_pyproject(tree, folder), "tool")
        entries = table(tool, "poetry", "dependencies") | table(tool, "uv", "sources")
        for name, entry in entries.items():
            if any(poetry.source_of(option) for option in poetry.options_of(entry)):
                names.add(canonicalize_name(name))
    return names


def read_pyproject(tree: Tree, folder: str) -> Table:
    """Return a folder's `pyproject.toml`, or an empty table if it is absent or invalid."""
    return read_toml(tree, join(folder, "pyproject.toml"))


def read_ini(tree: Tree, path: str) -> dict[str, dict[str, str]]:
    """Return the sections of an INI file, or none if it is absent or invalid."""
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(tree.read(path))
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def _from_pep_621(project: Table) -> ProjectMetadata:
    return ProjectMetadata(
        requires_python=str(project.get("requires-python", "")),
        requires=strings(project.get("dependencies")),
        extras=_lists_by_name(table(project, "optional-dependencies")),
        dynamic=any("dependencies" in key for key in strings(project.get("dynamic"))),
    )


def _from_poetry(tool_poetry: Table) -> ProjectMetadata:
    dependencies = dict(table(tool_poetry, "dependencies"))
    python = dependencies.pop("python", "")
    required = {
        name: entry for name, entry in dependencies.items() if not table(entry).get("optional")
    }
    extras = {}
    for extra, members in _lists_by_name(table(tool_poetry, "extras")).items():
        names = names_of(members)
        entries = {
            name: entry for name, entry in dependencies.items() if canonicalize_name(name) in names
        }
        extras[extra] = poetry.to_requirements(entries)
    return ProjectMetadata(
        requires_python=poetry.to_specifier(str(python)),
        requires=poetry.to_requirements(required),
        extras=extras,
    )


def _from_setuptools(tree: Tree, root: str) -> ProjectMetadata:
    config = read_ini(tree, join(root, "setup.cfg"))
    script = tree.read(join(root, "setup.py"))
    options = config.get("options", {})
    extras = config.get("options.extras_require", {})
    requires = options.get("install_requires", "")
    python = options.get("python_requires") or _string_argument(script, "python_requires")
    return ProjectMetadata(
        name=config.get("metadata", {}).get("name") or _string_argument(script, "name"),
        requires_python=python or "",
        requires=requires.splitlines(),
        extras={canonicalize_name(name): text.splitlines() for name, text in extras.items()},
        dynamic=bool(script) or "file:" in requires,
    )


def _string_argument(script: str, name: str) -> str | None:
    """Return the first string literal that a `setup.py` assigns to this name."""
    found = re.search(rf"""\b{name}\s*=\s*['"]([^'"\n]+)['"]""", script)
    if not found:
        return None
    return found[1]


def _older_groups(tree: Tree, root: str) -> dict[str, list[str]]:
    """Return setuptools' `tests_require` and the tables of a `Pipfile`, as dependency groups."""
    in_script = setup_arguments(tree.read(join(root, "setup.py"))).get("tests_require")
    in_config = read_ini(tree, join(root, "setup.cfg")).get("options", {}).get("tests_require")
    pipfile = read_toml(tree, join(root, "Pipfile"))
    groups = {
        "test": _lines(in_script) + _lines(in_config),
        "default": _from_pipfile(table(pipfile, "packages")),
        "dev": _from_pipfile(table(pipfile, "dev-packages")),
    }
    return {name: lines for name, lines in groups.items() if lines}


def _from_pipfile(entries: Table) -> list[str]:
    lines = []
    for name, entry in entries.items():
        details = table(entry) or {"version": entry}
        if "git" in details:
            lines.append(f"{name} @ git+{details['git']}")
        elif "version" in details:
            extras = ",".join(strings(details.get("extras")))
            version = "" if details["version"] == "*" else details["version"]
            line = f"{name}[{extras}]{version}" if extras else f"{name}{version}"
            lines.append(f"{line}; {details['markers']}" if "markers" in details else line)
    return lines


def _lines(value: object) -> list[str]:
    """setuptools takes a list of requirements, or a text with one in each line."""
    return value.splitlines() if isinstance(value, str) else strings(value)


def _all_groups(pyproject: Table) -> dict[str, list[str]]:
    """Return the dependency groups of every tool. Groups with the same name are merged."""
    groups: dict[str, list[str]] = {}

    def add(name: str, lines: list[str]) -> None:
        if lines:
            groups.setdefault(canonicalize_name(name), []).extend(lines)

    tool = table(pyproject, "tool")
    pep_735 = table(pyproject, "dependency-groups")
    for name in pep_735:
        add(name, _expand_group(pep_735, name, seen=set()))
    for name, group in table(tool, "poetry", "group").items():
        add(name, poetry.to_requirements(table(group, "dependencies")))
    for name, lines in _lists_by_name(table(tool, "pdm", "dev-dependencies")).items():
        add(name, lines)
    for name, environment in table(tool, "hatch", "envs").items():
        add(name, strings(table(environment).get("dependencies")))
    add("dev", poetry.to_requirements(table(tool, "poetry", "dev-dependencies")))
    add("dev", strings(table(tool, "uv").get("dev-dependencies")))
    add("dev", strings(table(tool, "rye").get("dev-dependencies")))
    return groups


def _expand_group(groups: Table, name: str, seen: set[str]) -> list[str]:
    """Return the requirements of a PEP 735 group, and then of each group that it includes, once.

    `packaging.dependency_groups` would give up on the whole group for one invalid line.
    """
    seen.add(name)
    entries = groups.get(name)
    if not isinstance(entries, list):
        return []
    lines = strings(entries)
    for entry in entries:
        included = table(entry).get("include-group")
        if isinstance(included, str) and included not in seen:
            lines += _expand_group(groups, included, seen)
    return lines


def _lists_by_name(entries: Table) -> dict[str, list[str]]:
    return {canonicalize_name(name): strings(lines) for name, lines in entries.items()}
