"""The paths at which a home has lain, so that it still knows its own once moved or copied."""

import os
from collections.abc import Iterable
from pathlib import Path

_FILE = "places"


def former_places(home: Path) -> list[Path]:
    """Return where the home, or the one that it was copied from, lay before."""
    return [place for place in _read(home) if place != home]


def note_places(home: Path, places: Iterable[Path] = ()) -> None:
    """Note that the home lies where it does, and that it once lay at these places."""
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
