"""What a project declares: PEP 621 and 735, Poetry, PDM, Hatch, setup.cfg and setup.py."""

import configparser
import email
import re
from typing import Any

from packaging.utils import canonicalize_name

from bugquarry.config_files import read_toml, strings, table
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from bugquarry.records import Record
from envbuilder.languages.python import requirements


class Project(Record):
    name: str | None = None
    requires_python: str = ""
    requires: list[str] = []
    extras: dict[str, list[str]] = {}
    groups: dict[str, list[str]] = {}
    overrides: list[str] = []
    dynamic: bool = False
    """Only building the project tells all its requirements."""


def read_project(tree: Tree, root: str) -> Project:
    toml = read_toml(tree, join(root, "pyproject.toml"))
    standard, poetry = table(toml, "project"), table(toml, "tool", "poetry")
    if "dependencies" in poetry and "dependencies" not in standard:
        project = _poetry(poetry)
    elif standard:
        project = Project(
            requires_python=str(standard.get("requires-python", "")),
            requires=strings(standard.get("dependencies")),
            extras=_named_lines(table(standard, "optional-dependencies")),
            dynamic=any("dependencies" in key for key in strings(standard.get("dynamic"))),
        )
    else:
        project = _setuptools(tree, root)
    name = standard.get("name") or poetry.get("name") or project.name
    return project.but(
        name=canonicalize_name(str(name)) if name else None,
        groups=_groups(toml),
        overrides=strings(table(toml, "tool", "uv").get("override-dependencies")),
    )


def names_with_sources(tree: Tree, root: str) -> set[str]:
    """Return the names that uv's or Poetry's tables send to a URL or a path, for a project."""
    names = set()
    for folder in folders_above(join(root, "_")):
        tool = table(read_toml(tree, join(folder, "pyproject.toml")), "tool")
        entries = table(tool, "poetry", "dependencies") | table(tool, "uv", "sources")
        for name, entry in entries.items():
            if any(map(requirements.source_of, entry if isinstance(entry, list) else [entry])):
                names.add(str(canonicalize_name(name)))
    return names


def with_metadata(project: Project, metadata: str) -> Project:
    """The project as its built METADATA file describes it."""
    fields = email.message_from_string(metadata)
    requires: list[str] = []
    extras: dict[str, list[str]] = {}
    for line in map(str, fields.get_all("Requires-Dist", [])):
        names = re.findall(r"""extra *== *['"](.+?)['"]""", line)
        for lines in [extras.setdefault(canonicalize_name(n), []) for n in names] or [requires]:
            lines.append(line)
    name = canonicalize_name(str(fields["Name"])) if fields["Name"] else project.name
    return project.but(name=name, requires=requires, extras=extras, dynamic=False)


def read_ini(tree: Tree, path: str) -> dict[str, dict[str, str]]:
    parser = configparser.ConfigParser(interpolation=None, strict=False)
    try:
        parser.read_string(tree.read(path) if path in tree else "")
    except configparser.Error:
        return {}
    return {name: dict(parser[name]) for name in parser.sections()}


def _poetry(poetry: dict[str, Any]) -> Project:
    entries = dict(table(poetry, "dependencies"))
    python = requirements.poetry_specifier(str(entries.pop("python", "")))
    optional = {name for name in entries if table(entries, name).get("optional")}
    extras = {
        extra: _poetry_lines({n: entries[n] for n in entries if canonicalize_name(n) in wanted})
        for extra, names in _named_lines(table(poetry, "extras")).items()
        for wanted in [set(map(requirements.name_of, names))]
    }
    requires = _poetry_lines({name: entries[name] for name in entries if name not in optional})
    return Project(requires_python=python, requires=requires, extras=extras)


def _poetry_lines(entries: dict[str, Any]) -> list[str]:
    return [
        line for name, value in entries.items() for line in requirements.from_poetry(name, value)
    ]


def _setuptools(tree: Tree, root: str) -> Project:
    config = read_ini(tree, join(root, "setup.cfg"))
    options = config.get("options", {})
    script = tree.read(join(root, "setup.py"))

    def argument(name: str) -> str:
        found = re.search(rf"""\b{name}\s*=\s*['"]([^'"\n]+)['"]""", script)
        return found[1] if found else ""

    extras = config.get("options.extras_require", {})
    requires = options.get("install_requires", "")
    return Project(
        name=config.get("metadata", {}).get("name") or argument("name") or None,
        requires_python=options.get("python_requires") or argument("python_requires"),
        requires=requires.splitlines(),
        extras=_named_lines({name: text.splitlines() for name, text in extras.items()}),
        dynamic=bool(script) or "file:" in requires,
    )


def _groups(toml: dict[str, Any]) -> dict[str, list[str]]:
    tool = table(toml, "tool")
    standard = table(toml, "dependency-groups")
    poetry, hatch = table(tool, "poetry", "group"), table(tool, "hatch", "envs")
    found = [
        *((name, _group(standard, name, set())) for name in standard),
        *((name, _poetry_lines(table(poetry, name, "dependencies"))) for name in poetry),
        *_named_lines(table(tool, "pdm", "dev-dependencies")).items(),
        *((name, strings(table(hatch, name).get("dependencies"))) for name in hatch),
        ("dev", _poetry_lines(table(tool, "poetry", "dev-dependencies"))),
        ("dev", strings(table(tool, "uv").get("dev-dependencies"))),
        ("dev", strings(table(tool, "rye").get("dev-dependencies"))),
    ]
    groups: dict[str, list[str]] = {}
    for name, lines in found:
        if lines:
            groups.setdefault(canonicalize_name(name), []).extend(lines)
    return groups


def _group(groups: dict[str, Any], name: str, seen: set[str]) -> list[str]:
    seen.add(name)
    entries = groups.get(name)
    lines = strings(entries)
    for entry in entries if isinstance(entries, list) else []:
        if isinstance(entry, dict) and (inner := str(entry.get("include-group"))) not in seen:
            lines += _group(groups, inner, seen)
    return lines


def _named_lines(entries: dict[str, Any]) -> dict[str, list[str]]:
    return {canonicalize_name(name): strings(lines) for name, lines in entries.items()}
