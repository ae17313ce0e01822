"""Reading what a CI job's pip, uv, Poetry, PDM and tox commands install."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from envbuilder.ci.configs import CiJob
from envbuilder.ci.shell import ShellCommand
from envbuilder.languages.python import requirements
from envbuilder.languages.python.layout import has_manifest
from envbuilder.languages.python.manifests import read_ini

ALL = "*"
"""Stands for every extra, or every group."""
_PROJECT_MANAGERS = {"uv", "poetry", "pdm"}
_PACKAGING_TOOLS = {"pip", "uv", "poetry", "pdm", "hatch", "tox", "nox", "wheel", "build", "twine"}
_OPTIONS_WITH_A_VALUE = {
    *("-c", "--constraint", "-i", "--index-url", "--extra-index-url", "-f", "--find-links"),
    *("-p", "--python", "--no-binary", "--only-binary", "--upgrade-strategy", "--resolution"),
    *("--index", "--index-strategy", "--prerelease", "--timeout", "--target", "--torch-backend"),
    *("--extra", "--group"),
}
_NAMED_URL = re.compile(r"egg=|^[\w.\[\],-]+ *@")
_PATH_WITH_EXTRAS = re.compile(
    r"(?:[\w.-]+(?:\[(?P<name_extras>.*)\])? *@ *)?(?P<path>[^\[@]*)(?:\[(?P<path_extras>.*)\])?"
)
"""Matches `.[test]`, and `name[test] @ .`."""


@dataclass
class CiInstalls:
    """What a CI job installs before it runs the tests."""

    extras: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    packages: list[str] = field(default_factory=list)
    """The requirements on its command lines, and in the requirements files that they name."""
    roots: list[str] = field(default_factory=list)
    """The folders of the projects that it installs from the checkout."""


def read_installs(tree: Tree, job: CiJob) -> CiInstalls:
    """Return the extras, groups, packages and projects that a CI job installs."""
    found = CiInstalls()
    for command in job.commands:
        command = command._replace(words=_split_options(command.words))
        pip_arguments = command.after("pip", "install") or command.after("pip3", "install")
        if pip_arguments:
            _add_pip_arguments(tree, command, pip_arguments, found)
        if pip_arguments or not _PROJECT_MANAGERS.isdisjoint(command.words[:3]):
            _add_extras_and_groups(command.words, found)
        if command.after("poetry", "install") is not None:
            found.groups.add(ALL)
        if command.after("tox") is not None and not pip_arguments:
            _add_tox_environment(tree, command, found)
    return found


def _split_options(words: list[str]) -> list[str]:
    """Return the words with each `-rFILE` and `--option=value` split in two."""
    split = []
    for word in words:
        if re.match(r"-r[^\s-]", word):
            split += ["-r", word[2:]]
        elif word.startswith("--"):
            split += word.split("=", 1)
        else:
            split.append(word)
    return split


def _add_extras_and_groups(words: list[str], found: CiInstalls) -> None:
    for option, value in pairwise([*words, ""]):
        names = _names_in(value)
        if option in ("--extra", "--extras", "-E"):
            found.extras |= names
        elif option in ("--group", "--only-group"):
            found.groups |= names
        elif option in ("-G", "--with"):  # PDM's groups are extras too.
            found.groups |= names
            found.extras |= names
        elif option in ("--all-extras", "-G:all"):
            found.extras.add(ALL)
        elif option == "--all-groups":
            found.groups.add(ALL)


def _add_pip_arguments(
    tree: Tree, command: ShellCommand, words: list[str], found: CiInstalls
) -> None:
    for previous, word in pairwise(["", *words]):
        if previous in ("-r", "--requirement"):
            found.packages += requirements.read_file(tree, command.path(word))
        elif word.startswith("-") or previous in _OPTIONS_WITH_A_VALUE:
            continue
        elif "://" in word and "file://" not in word:
            # With a bare URL, CI mostly tries out a dependency's next release.
            if _NAMED_URL.search(word):
                _add_package(word, found)
        else:
            is_editable = previous in ("-e", "--editable")
            _add_project_or_package(tree, command, word, found, is_editable=is_editable)


def _add_project_or_package(
    tree: Tree, command: ShellCommand, word: str, found: CiInstalls, *, is_editable: bool
) -> None:
    project = _PATH_WITH_EXTRAS.fullmatch(word)
    if project and (is_editable or re.search(r"^\.|/", project["path"])):
        found.extras |= _names_in(project["name_extras"] or project["path_extras"] or "")
        root = command.path(project["path"])
        if has_manifest(tree, root):
            found.roots.append(root)
    else:
        _add_package(word, found)


def _add_package(word: str, found: CiInstalls) -> None:
    requirement = requirements.parse(word)
    if not requirement or canonicalize_name(requirement.name) in _PACKAGING_TOOLS:
        return
    if requirement.url:
        found.packages.append(str(requirement))
    else:
        found.packages.append(word)


def _add_tox_environment(tree: Tree, command: ShellCommand, found: CiInstalls) -> None:
    section = read_ini(tree, command.path("tox.ini")).get("testenv", {})
    found.extras |= _names_in(section.get("extras", ""))
    for line in section.get("deps", "").replace("{toxinidir}", ".").splitlines():
        words = [line]
        if line.startswith("-"):
            words = line.split(maxsplit=1)
        _add_pip_arguments(tree, command, _split_options(words), found)


def _names_in(text: str) -> set[str]:
    """Return the names in a list of extras or groups, such as `test,docs`."""
    names = set()
    for name in re.findall(r"[\w.:-]+", text):
        if name == ":all":
            names.add(ALL)
        else:
            names.add(canonicalize_name(name))
    return names
