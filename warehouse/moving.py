"""Updating the stored paths of clones after a home has been moved or copied."""

from pathlib import Path

from duckdb import DuckDBPyConnection as Database

from bugquarry.last_used import LastUsed
from bugquarry.places import former_places, note_places
from bugquarry.text import storable


def update_clone_paths(database: Database, home: Path) -> None:
    """Rewrite `candidates.clone`, once after each move or copy of the home."""
    recorded = [Path(path) for (path,) in database.execute("FROM store.home").fetchall()]
    here = Path(storable(str(home)))
    if recorded == [here]:
        return
    query = "SELECT DISTINCT clone FROM store.candidates WHERE clone <> ''"
    clones = [Path(clone) for (clone,) in database.execute(query).fetchall()]
    outside = [clone for clone in clones if not clone.is_relative_to(home)]
    note_places(home, recorded or _infer_former_homes(outside, home))
    places = former_places(home)
    database.begin()
    for clone in clones:
        moved = _new_path(clone, places, home)
        if moved:
            update = "UPDATE store.candidates SET clone = ? WHERE clone = ?"
            database.execute(update, [str(moved), str(clone)])
    database.execute("DELETE FROM store.home")
    database.execute("INSERT INTO store.home VALUES (?)", [str(here)])
    database.commit()


def _new_path(clone: Path, places: list[Path], home: Path) -> Path | None:
    """Return the new path of a clone inside a former home. An evicted one is fetched to there."""
    for place in places:
        if clone.is_relative_to(place):
            inside = clone.relative_to(place)
            if (home / inside).is_dir() or inside.parent == Path("clones"):
                return home / inside
    return None


def _infer_former_homes(clones: list[Path], home: Path) -> list[Path]:
    """Return the home's former paths, for a warehouse from before these were recorded.

    A home records its use of a clone only if the clone lies inside it.
    """
    usage = LastUsed(home)
    found = []
    for clone in filter(usage.has_used, clones):
        for parent in reversed(clone.parents):
            if (home / clone.relative_to(parent)).is_dir():
                found.append(parent)
                break
    return found
