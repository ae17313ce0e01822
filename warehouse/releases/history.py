"""The mark that tells one home's releases from another's, whose versions may be the same."""

import secrets
from pathlib import Path

from bugquarry.files import atomic_write
from warehouse.releases.files import Manifest, read_manifest, versions

_FILE = "origin"


def origin_of(home: Path) -> str:
    """Return the home's origin, which is made when it is first needed."""
    origin = _known_origin(home) or secrets.token_hex(4)
    atomic_write(home / _FILE, f"{origin}\n")
    return origin


def is_foreign(home: Path, manifest: Manifest) -> bool:
    """Return whether a home has releases of its own, and this is known not to be one of them."""
    known = _known_origin(home)
    return bool(known or versions(home)) and manifest.origin not in (None, known)


def _known_origin(home: Path) -> str | None:
    if (home / _FILE).is_file():
        return (home / _FILE).read_text().strip()
    manifests = filter(None, map(read_manifest, reversed(versions(home))))
    return next((manifest.origin for manifest in manifests), None)
