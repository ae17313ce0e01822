"""Choosing a Rust toolchain. Versions go by their minor number: 75 is Rust 1.75."""

import re
from datetime import date
from typing import NamedTuple

from bugquarry.config_files import read_toml, table
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join

OLDEST = 21
"""Before it, Cargo has no target runners, which the driver needs."""
NIGHTLY_IS_AHEAD = 2
"""How many releases a nightly is ahead of its day's stable one."""

_DAY_OF_1_1 = date(2015, 6, 25)
_DAYS_PER_RELEASE = 42
_RELEASES_AHEAD_OF_STABLE = {"nightly": NIGHTLY_IS_AHEAD, "beta": 1}
_VERSION = re.compile(r"1\.(\d{1,3})(?:\.(\d{1,2}))?")
_DATE = re.compile(r"(20\d\d)-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])")


class ToolchainRequest(NamedTuple):
    """The toolchain that a project wants. Cached environments store its fields in this order."""

    minor: int
    patch: int | None = None
    pinned: bool = False
    """Whether the project names a version or a date, so that a nearby release may not do."""
    nightly: bool = False


def stable_on(day: date) -> int:
    """Return the stable release of a day. Since 1.1, one has come every six weeks."""
    return 1 + (day - _DAY_OF_1_1).days // _DAYS_PER_RELEASE


def requested_toolchain(tree: Tree, folder: str, day: date) -> ToolchainRequest:
    """Return what `rust-toolchain(.toml)` asks for, or else the day's stable release."""
    channel = _channel(tree, folder)
    version = _VERSION.match(channel)
    if version:
        patch = int(version[2]) if version[2] else None
        return ToolchainRequest(int(version[1]), patch, pinned=True)
    dated = _DATE.search(channel)
    if dated:
        year, month, day_of_month = map(int, dated.groups())
        day = date(year, month, min(day_of_month, 28))  # Every month has a 28th.
    name = channel.partition("-")[0]
    minor = stable_on(day) + _RELEASES_AHEAD_OF_STABLE.get(name, 0)
    return ToolchainRequest(minor, pinned=bool(dated), nightly=name == "nightly")


def choose(request: ToolchainRequest, available: list[str]) -> str:
    """Return the requested release if available, or else the nearest later one, or the newest."""
    patches: dict[int, list[int]] = {}
    for version in available:
        match = re.fullmatch(r"1\.(\d+)\.(\d+)", version)
        if match and int(match[1]) >= OLDEST:
            patches.setdefault(int(match[1]), []).append(int(match[2]))
    if request.patch in patches.get(request.minor, []):
        return f"1.{request.minor}.{request.patch}"
    recent_enough = [minor for minor in patches if minor >= request.minor]
    minor = min(recent_enough, default=max(patches))
    return f"1.{minor}.{max(patches[minor])}"


def minor_of(version: str) -> int:
    return int(version.split(".")[1])


def _channel(tree: Tree, workspace: str) -> str:
    """Return the channel in the nearest toolchain file, which may be TOML or just the name."""
    for folder in folders_above(join(workspace, "Cargo.toml")):
        for name in ("rust-toolchain", "rust-toolchain.toml"):
            path = join(folder, name)
            if path in tree:
                channel = table(read_toml(tree, path), "toolchain").get("channel")
                return str(channel or tree.read(path)).strip()
    return "stable"
