"""What CI's pip, uv, Poetry, PDM and tox commands install."""

import re
from dataclasses import dataclass, field

from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from envbuilder.ci.configs import CiJob
from envbuilder.ci.shell import Command
from envbuilder.languages.python import requirements
from envbuilder.languages.python.layout import has_manifest
from envbuilder.languages.python.manifests import read_ini

ALL = "*"
RUNS_TESTS = re.compile(r"\b(pytest|py\.test|unittest|tox|nox|nosetests|coverage run|hatch test)\b")
_INSTALLERS = {"pip", "uv", "poetry", "pdm", "hatch", "tox", "nox", "wheel", "build", "twine"}
_TAKE_A_VALUE = {
    *("-c", "--constraint", "-i", "--index-url", "--extra-index-url", "-f", "--find-links"),
    *("-p", "--python", "--no-binary", "--only-binary", "--upgrade-strategy", "--resolution"),
    *("--index", "--index-strategy", "--prerelease", "--timeout", "--target", "--torch-backend"),
}


@dataclass
class Installs:
    extras: set[str] = field(default_factory=set)
    groups: set[str] = field(default_factory=set)
    packages: list[str] = field(default_factory=list)
    """Named on the command line or in a requirements file."""
    roots: list[str] = field(default_factory=list)


def read_installs(tree: Tree, job: CiJob) -> Installs:
    found = Installs()
    for command in job.commands:
        words = [part for word in command.words for part in _split_option(word)]
        command = command._replace(words=words)
        pip = command.after("pip", "install") or command.after("pip3", "install")
        if pip:
            _pip(tree, command, pip, found)
        if pip or {"uv", "poetry", "pdm"} & set(words[:3]):
            _options(words, found)
        if command.after("poetry", "install") is not None:
            found.groups.add(ALL)
        if command.after("tox") is not None and not pip:
            _tox(tree, command, found)
    return found


def _split_option(word: str) -> list[str]:
    if re.match(r"-r[^\s-]", word):
        return ["-r", word[2:]]
    return word.split("=", 1) if word.startswith("--") else [word]


def _options(words: list[str], found: Installs) -> None:
    for option, value in zip(words, [*words[1:], ""], strict=True):
        names = _names(value)
        if option in ("--extra", "--extras", "-E"):
            found.extras |= names
        elif option in ("--group", "--only-group"):
            found.groups |= names
        elif option in ("-G", "--with"):  # PDM's groups are extras too.
            found.groups |= names
            found.extras |= names
        elif option == "--all-extras":
            found.extras.add(ALL)
        elif option == "--all-groups":
            found.groups.add(ALL)
        elif option == "-G:all":
            found.extras.add(ALL)


def _pip(tree: Tree, command: Command, words: list[str], found: Installs) -> None:
    for previous, word in zip(["", *words], words, strict=False):
        if previous in ("-r", "--requirement"):
            found.packages += requirements.read_file(tree, command.path(word))
        elif word.startswith("-") or previous in {*_TAKE_A_VALUE, "--extra", "--group"}:
            continue
        elif "://" in word and "file://" not in word:
            # A bare URL in CI is mostly a trial of a dependency's next release.
            if re.search(r"egg=|^[\w.\[\],-]+ *@", word):
                _package(word, found)
        elif local := re.fullmatch(r"(?:[\w.-]+(?:\[(.*)\])? *@ *)?([^\[@]*)(?:\[(.*)\])?", word):
            root = command.path(local[2])
            if re.search(r"^\.|/", local[2]) or previous in ("-e", "--editable"):
                found.extras |= _names(local[1] or local[3] or "")
                found.roots += [root] if has_manifest(tree, root) else []
                continue
            _package(word, found)
        else:
            _package(word, found)


def _package(word: str, found: Installs) -> None:
    requirement = requirements.parse(word)
    if requirement and canonicalize_name(requirement.name) not in _INSTALLERS:
        found.packages.append(str(requirement) if requirement.url else word)


def _tox(tree: Tree, command: Command, found: Installs) -> None:
    section = read_ini(tree, command.path("tox.ini")).get("testenv", {})
    found.extras |= _names(section.get("extras", ""))
    for line in section.get("deps", "").replace("{toxinidir}", ".").splitlines():
        words = line.split(maxsplit=1) if line.startswith("-") else [line]
        _pip(tree, command, [part for word in words for part in _split_option(word)], found)


def _names(text: str) -> set[str]:
    return {
        ALL if name == ":all" else canonicalize_name(name) for name in re.findall(r"[\w.:-]+", text)
    }
