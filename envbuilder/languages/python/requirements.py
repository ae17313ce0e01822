"""Reading requirements as projects write them, and turning them into plain PEP 508 lines."""

import posixpath
import re
from collections.abc import Collection, Iterable

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from envbuilder.docker.recipe import machine_of

PIN = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.!+-]+", re.ASCII)
_URL = re.compile(r"[a-z][a-z+]*://")
_EDITABLE_OPTION = re.compile(r"^\s*(-e|--editable)[\s=]*")
_COMMENT_OR_OPTIONS = re.compile(r"(^|\s)(#|--).*")
_EGG = re.compile(r"[#&]egg=([\w.-]+(\[[\w.,-]*\])?)")
_INCLUDE = re.compile(r"\s*(?:-r|--requirement)[ =]*(\S+)")


def parse(line: str) -> Requirement | None:
    """Return the requirement in a line of a requirements file, or None if it holds none.

    A bare URL gets the name of the repository or the archive that it points at.
    """
    line = _EDITABLE_OPTION.sub("", line)
    line = _COMMENT_OR_OPTIONS.sub("", line).strip()
    egg = _EGG.search(line)
    if egg:
        url = line.split("@ ")[-1]
        line = f"{egg[1]} @ {url}"
    elif _URL.match(line):
        url = line.split()[0]
        line = f"{_name_in_url(url)} @ {line}"
    try:
        return Requirement(line)
    except InvalidRequirement:
        return None


def parse_all(lines: Iterable[str]) -> list[Requirement]:
    """Return the requirements in these lines, skipping the lines that hold none."""
    return [requirement for requirement in map(parse, lines) if requirement]


def name_of(line: str) -> str:
    """Return the canonical name of the package that a requirement starts with."""
    return canonicalize_name(re.split(r"[^\w.-]", line, maxsplit=1)[0])


def names_of(lines: Iterable[str]) -> set[str]:
    """Return the canonical names of these requirements."""
    return {name_of(line) for line in lines}


def without_limits(lines: Iterable[str], names: Collection[str]) -> list[str]:
    """Return the requirements, with any version allowed of the packages that have these names."""
    return [re.split("[<>=!~]", line)[0] if name_of(line) in names else line for line in lines]


def names_with_urls(lines: Iterable[str]) -> set[str]:
    """Return the canonical names of those requirements that point at a URL."""
    return {name_of(requirement.name) for requirement in parse_all(lines) if requirement.url}


def applicable(
    lines: Iterable[str], python: str, platform: str, extra: str = ""
) -> list[Requirement]:
    """Return the requirements that apply to this Python and platform, without their markers."""
    environment = {
        "extra": extra,
        "python_version": python,
        "python_full_version": f"{python}.99",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": machine_of(platform),
        "os_name": "posix",
    }
    found = []
    for requirement in parse_all(lines):
        if _marker_holds(requirement, environment):
            requirement.marker = None
            found.append(requirement)
    return found


def read_file(tree: Tree, path: str) -> list[str]:
    """Return the requirements in a requirements file and in the files that it includes."""
    return _read_file(tree, path, seen=set())


def _read_file(tree: Tree, path: str, seen: set[str]) -> list[str]:
    if path in seen or path not in tree:
        return []
    seen.add(path)
    lines = []
    for line in tree.read(path).replace("\\\n", " ").splitlines():
        include = _INCLUDE.match(line)
        if include:
            included = posixpath.normpath(posixpath.join(posixpath.dirname(path), include[1]))
            lines += _read_file(tree, included, seen)
            continue
        requirement = parse(line)
        if requirement:
            lines.append(str(requirement))
    return lines


def _marker_holds(requirement: Requirement, environment: dict[str, str]) -> bool:
    """Return whether a requirement's marker is true. One that cannot be evaluated counts so."""
    if not requirement.marker:
        return True
    try:
        return requirement.marker.evaluate(environment)
    except (ValueError, KeyError):
        return True


def _name_in_url(url: str) -> str:
    """Return the name of the repository or the archive that a URL points at."""
    address = re.split(r"[?#]|/(?:-/)?(?:archive|zipball|tarball)/", url)[0]
    path = address.split("/", 3)[-1]
    without_revision = path.partition("@")[0].rstrip("/")
    file_name = posixpath.basename(without_revision)
    return re.split(r"-\d|\.(?:git|zip|tar|tgz|whl)\b", file_name)[0]
