"""Where a study's files go. No study replaces another's."""

from itertools import count
from pathlib import Path

from bugquarry.errors import UsageError
from bugquarry.files import atomic_write
from bugquarry.records import Record
from winbench.runs import digest_of

ADAPTER = "adapter"
DATA = "training.jsonl"
RESULTS = "study.json"
TRAINING = "training.json"
"""In the adapter's folder."""


class Trained(Record):
    adapter: Path
    device: str
    losses: list[float]
    """The mean of each epoch."""
    digest: str
    """Of the model's weights, the solutions and the epochs."""


def folder_for(digest: str, out: Path | None, home: Path) -> Path:
    """Return `out`, or else the first of `study`, `study-2` and so on that holds no other."""
    if out:
        if not _is_usable(out, digest):
            raise UsageError(f"{out} holds another study's files. Move it, or give another --out.")
        return out
    names = ("study" if number == 1 else f"study-{number}" for number in count(1))
    folders = (home / "winbench" / name for name in names)
    return next(folder for folder in folders if _is_usable(folder, digest))


def trained_in(folder: Path, digest: str) -> Trained | None:
    """Return the folder's adapter, if it is from the same model, solutions and epochs."""
    try:
        found = Trained.model_validate_json((folder / ADAPTER / TRAINING).read_bytes())
    except (OSError, ValueError):
        return None
    return found.but(adapter=folder / ADAPTER) if found.digest == digest else None


def write_results(folder: Path, text: str) -> None:
    """Write the results. Earlier ones, as with other sampling flags, get a name of their own."""
    file = folder / RESULTS
    if file.exists() and (earlier := file.read_text()) != text:
        atomic_write(folder / f"study-{digest_of(earlier)[:8]}.json", earlier)
    atomic_write(file, text)


def _is_usable(folder: Path, digest: str) -> bool:
    is_free = not any((folder / name).exists() for name in (ADAPTER, DATA, RESULTS))
    return is_free or trained_in(folder, digest) is not None
