"""The names of the releases that a home has made. Each new release lists them as those it follows.

So two releases are of one line only if one follows the other, even where a home was copied.
"""

import secrets
from collections.abc import Iterable
from pathlib import Path

from bugquarry.files import atomic_write
from warehouse.releases.files import VERSION, Manifest, read_manifest, version_order, versions

_RELEASES = "release-names"
_EXPORTS = "export-names"


def new_mark() -> str:
    """Return what tells a new release from any other of the same version."""
    return secrets.token_hex(4)


def release_names(home: Path) -> list[str]:
    """Return the names of the home's releases, oldest first. Some may have been removed."""
    names = _read(home / _RELEASES)
    for manifest in map(read_manifest, versions(home)):
        if manifest and manifest.mark:
            names += [*manifest.follows, manifest.name]
    return _in_order(names)


def export_names(home: Path) -> list[str]:
    """Return the names of the home's exports, oldest first."""
    return _in_order(_read(home / _EXPORTS))


def record(home: Path, manifest: Manifest) -> None:
    """Note a release or an export, so that the home's next one follows it."""
    file = home / (_EXPORTS if manifest.sources else _RELEASES)
    names = _in_order([*_read(file), *manifest.follows, manifest.name])
    atomic_write(file, "".join(f"{name}\n" for name in names))


def is_own(home: Path, manifest: Manifest) -> bool:
    """Return whether a release is one of the home's, or follows the newest that the home knows."""
    names = release_names(home)
    return bool(names) and (manifest.name in names or names[-1] in manifest.follows)


def is_foreign(home: Path, manifest: Manifest) -> bool:
    """Return whether a home has releases of its own, and this is known to be of another line."""
    has_releases = release_names(home) or versions(home)
    return bool(has_releases and manifest.mark) and not is_own(home, manifest)


def version_in(name: str) -> str:
    """Return the version that a release's name starts with."""
    return name.partition("+")[0]


def _read(file: Path) -> list[str]:
    return file.read_text(errors="replace").split() if file.is_file() else []


def _in_order(names: Iterable[str]) -> list[str]:
    sound = [name for name in dict.fromkeys(names) if VERSION.fullmatch(version_in(name))]
    return sorted(sound, key=lambda name: version_order(version_in(name)))
