"""Reading the third-party crates in a `Cargo.lock`."""

import re
import tomllib
from collections.abc import Collection
from functools import lru_cache
from typing import NamedTuple

from bugquarry.config_files import Table, strings, table


class _LockedCrate(NamedTuple):
    name: str
    version: str
    dependencies: frozenset[str]
    source: str


def locked_versions(lock: str) -> set[tuple[str, str]]:
    """Return the name and version of each crate in a lock file that is not the workspace's own."""
    return {(crate.name, crate.version) for crate in _third_party_crates(lock)}


def crates_from_git(lock: str) -> set[str]:
    """Return the names of the crates that a lock file takes from a git repository."""
    return {crate.name for crate in _third_party_crates(lock) if crate.source.startswith("git+")}


def crates_built_on(lock: str, names: Collection[str]) -> set[str]:
    """Return the third-party crates that have one of these names, or transitively need one."""
    crates = _third_party_crates(lock)
    found = {crate.name for crate in crates if crate.name in names}
    while True:
        affected = {*found, *names}
        dependents = {crate.name for crate in crates if crate.dependencies & affected}
        if dependents <= found:
            return found
        found |= dependents


@lru_cache(maxsize=256)  # Each fix is compared with all its repository's cached environments.
def _third_party_crates(lock: str) -> tuple[_LockedCrate, ...]:
    """A broken lock file has none. Cargo reports it when the dependencies are resolved."""
    try:
        document = tomllib.loads(lock)
    except (tomllib.TOMLDecodeError, RecursionError):
        return ()
    entries = _tables(document.get("package")) + _tables(table(document, "patch").get("unused"))
    crates = []
    for entry in entries:
        name = str(entry.get("name", ""))
        if "source" in entry and re.fullmatch(r"[\w-]+", name):  # The name goes into a script.
            # A dependency is written as its name, perhaps followed by a version and a source.
            needed = frozenset(text.split(" ")[0] for text in strings(entry.get("dependencies")))
            version = str(entry.get("version", ""))
            crates.append(_LockedCrate(name, version, needed, str(entry["source"])))
    return tuple(crates)


def _tables(array: object) -> list[Table]:
    if not isinstance(array, list):
        return []
    return [table(entry) for entry in array]
