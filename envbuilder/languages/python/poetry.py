"""Turning Poetry's dependency tables into PEP 508 lines.

poetry-core is not used for this: importing it puts its own copy of `packaging` first on `sys.path`.
"""

import re
from urllib.parse import quote

from bugquarry.config_files import Table

_SOURCE_KEYS = ("git", "url", "path", "file")
_CLAUSE = re.compile(r"([<>=!~^]*)\s*v?(\d[\w.*+!-]*)")


def to_requirements(dependencies: Table) -> list[str]:
    """Return the requirements in a table such as `[tool.poetry.dependencies]`."""
    lines = []
    for name, entry in dependencies.items():
        lines += [_to_requirement(name, option) for option in options_of(entry)]
    return lines


def options_of(entry: object) -> list[Table]:
    """Return a dependency's entry as a list of tables. It may be a version, a table or a list."""
    if isinstance(entry, list):
        return [option for inner in entry for option in options_of(inner)]
    if isinstance(entry, dict):
        return [entry]
    return [{"version": entry}]


def source_of(option: Table) -> str | None:
    """Return the URL or the path that a dependency comes from, or None for an index.

    uv's `[tool.uv.sources]` has the same keys.
    """
    for key in _SOURCE_KEYS:
        if key in option:
            return str(option[key])
    return None


def to_specifier(constraint: str) -> str:
    """Return a Poetry constraint, such as `^1.2`, as a PEP 440 specifier.

    PEP 440 cannot express alternatives (`||`), so a constraint with them allows every version.
    """
    if "|" in constraint:
        return ""
    clauses = []
    for operator, version in _CLAUSE.findall(constraint):
        if operator in ("^", "~"):
            clauses.append(f">={version.removesuffix('.*')}")
            clauses.append(f"<{_upper_bound(operator, version)}")
        elif operator in ("", "="):
            clauses.append(f"=={version}")
        else:
            clauses.append(f"{operator}{version}")
    return ",".join(clauses)


def _upper_bound(operator: str, version: str) -> str:
    """Return the first version that a caret or a tilde excludes.

    A caret keeps the numbers up to the first that is not zero. A tilde keeps the first two.
    """
    release = re.split(r"[^\d.]", version)[0]
    numbers = [int(number) for number in release.split(".") if number]
    kept = []
    for number in numbers:
        kept.append(number)
        if operator == "^" and number != 0:
            break
        if operator == "~" and len(kept) == 2:
            break
    kept[-1] += 1
    return ".".join(map(str, kept))


def _to_requirement(name: str, option: Table) -> str:
    line = name
    if option.get("extras"):
        line += f"[{','.join(map(str, option['extras']))}]"
    source = source_of(option)
    if source:
        line += f" @ {quote(source, safe=':/@+')} "
    else:
        line += to_specifier(str(option.get("version", "")))
    markers = _markers(option)
    if markers:
        line += f"; {' and '.join(markers)}"
    return line


def _markers(option: Table) -> list[str]:
    markers = []
    if option.get("markers"):
        markers.append(f"({option['markers']})")
    if option.get("platform"):
        markers.append(f"sys_platform == '{option['platform']}'")
    python = to_specifier(str(option.get("python", "")))
    for operator, version in re.findall(r"([<>=!]+)([\d.*]+)", python):
        markers.append(f"python_full_version {operator} '{version}'")
    return markers
