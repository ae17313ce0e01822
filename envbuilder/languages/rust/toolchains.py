"""Choosing a Rust toolchain. Versions go by their minor number: 75 is Rust 1.75."""

import re
from datetime import date
from typing import NamedTuple

from bugquarry import config_files
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join

OLDEST = 21
"""Before it, Cargo has no target runners."""

_DAY_OF_1_1 = date(2015, 6, 25)
_AHEAD = {"nightly": 2, "beta": 1}


class Wish(NamedTuple):
    minor: int
    patch: int | None = None
    pinned: bool = False
    nightly: bool = False


def stable_on(day: date) -> int:
    """Since 1.1, a release comes every six weeks."""
    return 1 + (day - _DAY_OF_1_1).days // 42


def wish(tree: Tree, folder: str, day: date) -> Wish:
    """What `rust-toolchain(.toml)` asks for; else the day's stable release."""
    channel = _channel(tree, folder)
    if number := re.match(r"1\.(\d{1,3})(?:\.(\d{1,2}))?", channel):
        return Wish(int(number[1]), int(number[2]) if number[2] else None, pinned=True)
    name = channel.partition("-")[0]
    if dated := re.search(r"20\d\d-(0[1-9]|1[0-2])-(0[1-9]|[12]\d|3[01])", channel):
        day = date(int(dated[0][:4]), int(dated[1]), min(int(dated[2]), 28))
    return Wish(stable_on(day) + _AHEAD.get(name, 0), None, bool(dated), name == "nightly")


def choose(wanted: Wish, offered: list[str]) -> str:
    """That release if it is on offer; else the nearest later one; else the newest."""
    versions = sorted(
        (int(found[1]), int(found[2]))
        for found in map(re.compile(r"1\.(\d+)\.(\d+)").fullmatch, offered)
        if found and int(found[1]) >= OLDEST
    )
    minor = next((minor for minor, _ in versions if minor >= wanted.minor), versions[-1][0])
    patches = [patch for each, patch in versions if each == minor]
    exact = minor == wanted.minor and wanted.patch in patches
    return f"1.{minor}.{wanted.patch if exact else patches[-1]}"


def minor_of(version: str) -> int:
    return int(version.split(".")[1])


def _channel(tree: Tree, folder: str) -> str:
    for above in folders_above(join(folder, "Cargo.toml")):
        for path in (join(above, "rust-toolchain"), join(above, "rust-toolchain.toml")):
            if path in tree:
                named = config_files.table(config_files.read_toml(tree, path), "toolchain").get(
                    "channel"
                )
                return str(named or tree.read(path)).strip()
    return "stable"
