"""Requirements as projects write them, turned into plain PEP 508 lines."""

import posixpath
import re
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.docker.recipe import machine_of

PIN = re.compile(r"[A-Za-z0-9][\w.-]*==[\w.!+-]+", re.ASCII)
_URL = re.compile(r"[a-z][a-z+]*://")
_LOCK_FILES = ("uv.lock", "poetry.lock", "pdm.lock")


def parse(line: str) -> Requirement | None:
    """Return the requirement in one line. One that is no more than a URL is named after it."""
    line = re.sub(r"^\s*(-e|--editable)[\s=]*", "", line)
    line = re.sub(r"(^|\s)(#|--).*", "", line).strip()
    if egg := re.search(r"[#&]egg=([\w.-]+(\[[\w.,-]*\])?)", line):
        line = f"{egg[1]} @ {line.split('@ ')[-1]}"
    elif _URL.match(line):
        line = f"{_name_in(line.split()[0])} @ {line}"
    try:
        return Requirement(line)
    except InvalidRequirement:
        return None


def _name_in(url: str) -> str:
    """Return the name of the repository or the archive that a URL points at."""
    path = re.split(r"[?#]|/(?:-/)?(?:archive|zipball|tarball)/", url)[0].split("/", 3)[-1]
    last = path.partition("@")[0].rstrip("/").rpartition("/")[2]
    return re.split(r"-\d|\.(?:git|zip|tar|tgz|whl)\b", last)[0]


def source_of(entry: Any) -> str:
    """Return where an entry of uv's or Poetry's tables points, unless that is an index."""
    keys = ("git", "url", "path", "file") if isinstance(entry, dict) else ()
    return next((str(entry[key]) for key in keys if key in entry), "")


def name_of(line: str) -> str:
    return canonicalize_name(re.split(r"[^\w.-]", line, maxsplit=1)[0])


def applicable(
    lines: Iterable[str], python: str, platform: str, extra: str = ""
) -> Iterator[Requirement]:
    """The requirements that hold on this platform under this Python, without their markers."""
    environment = {
        "extra": extra,
        "python_version": python,
        "python_full_version": f"{python}.99",
        "sys_platform": "linux",
        "platform_system": "Linux",
        "platform_machine": machine_of(platform),
        "os_name": "posix",
    }
    for requirement in filter(None, map(parse, lines)):
        try:
            holds = not requirement.marker or requirement.marker.evaluate(environment)
        except (ValueError, KeyError):
            holds = True
        if holds:
            requirement.marker = None
            yield requirement


def read_file(tree: Tree, path: str, seen: set[str] | None = None) -> list[str]:
    """The lines of a requirements file and of those that it includes."""
    seen = seen if seen is not None else set()
    if path in seen or path not in tree:
        return []
    seen.add(path)
    lines = []
    for line in tree.read(path).replace("\\\n", " ").splitlines():
        if included := re.match(r"\s*(?:-r|--requirement)[ =]*(\S+)", line):
            inner = posixpath.normpath(posixpath.join(posixpath.dirname(path), included[1]))
            lines += read_file(tree, inner, seen)
        elif requirement := parse(line):
            lines.append(str(requirement))
    return lines


def locked(tree: Tree, root: str) -> list[str]:
    """The pins of the nearest lock file at or above a project."""
    for folder in folders_above(join(root, "_")):
        for name in _LOCK_FILES:
            path = join(folder, name)
            text = tree.read(path) if path in tree else ""
            pairs = re.findall(r'(?m)^name = "(.+)"\nversion = "(.+)"$', text)
            if pins := list(filter(PIN.fullmatch, map("==".join, pairs))):
                return pins
    return []


def from_poetry(name: str, value: Any) -> list[str]:
    """One entry of a Poetry dependency table."""
    if isinstance(value, list):
        return [line for option in value for line in from_poetry(name, option)]
    table = value if isinstance(value, dict) else {"version": value}
    extras = f"[{','.join(map(str, table['extras']))}]" if table.get("extras") else ""
    markers = [f"({table['markers']})"] if table.get("markers") else []
    if table.get("platform"):
        markers.append(f"sys_platform == '{table['platform']}'")
    bounds = re.findall(r"([<>=!]+)([\d.*]+)", poetry_specifier(str(table.get("python", ""))))
    markers += [f"python_full_version {operator} '{version}'" for operator, version in bounds]
    line = f"{name}{extras}{poetry_specifier(str(table.get('version', '')))}"
    if source_of(table):
        line = f"{name}{extras} @ {quote(source_of(table), safe=':/@+')} "
    return [f"{line}; {' and '.join(markers)}" if markers else line]


def poetry_specifier(constraint: str) -> str:
    """Poetry's carets and tildes in PEP 440. Alternatives have no such form, and allow all."""
    if "|" in constraint:
        return ""
    parts = []
    for operator, version in re.findall(r"([<>=!~^]*)\s*v?(\d[\w.*+!-]*)", constraint):
        numbers = [int(n) for n in re.split(r"[^\d.]", version)[0].split(".") if n]
        if operator == "^":
            kept = next((at for at, number in enumerate(numbers) if number), len(numbers) - 1)
        elif operator == "~":
            kept = min(1, len(numbers) - 1)
        else:
            parts.append(f"{'==' if operator in ('', '=') else operator}{version}")
            continue
        ceiling = ".".join(map(str, [*numbers[:kept], numbers[kept] + 1]))
        parts += [f">={version.removesuffix('.*')}", f"<{ceiling}"]
    return ",".join(parts)
