"""A home's earlier paths, by which it recognises its images and clones after a move or a copy."""

import os
from collections.abc import Iterable
from pathlib import Path

_FILE = "places"


def former_places(home: Path) -> list[Path]:
    """Return the earlier paths of the home, and of the home that it was copied from."""
    return [place for place in _read(home) if place != home]


def note_places(home: Path, places: Iterable[Path] = ()) -> None:
    """Record the home's current path, and these earlier ones."""
    new = {home, *places} - set(_read(home))
    if new:
        home.mkdir(parents=True, exist_ok=True)
        with (home / _FILE).open("ab") as file:  # Appending is safe beside other processes.
            file.write(b"".join(bytes(place) + b"\n" for place in sorted(new)))


def _read(home: Path) -> list[Path]:
    try:
        lines = (home / _FILE).read_bytes().splitlines()
    except FileNotFoundError:
        return []
    return [Path(os.fsdecode(line)) for line in dict.fromkeys(lines) if line]
