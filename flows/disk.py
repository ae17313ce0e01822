"""The disk budget: what was used longest ago goes first, and only what is this home's."""

import shutil
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from bugquarry.errors import EngineError, TransientError
from bugquarry.home import Busy, alone_in
from bugquarry.model.loop import is_current
from bugquarry.progress import watcher
from bugquarry.settings import Settings
from bugquarry.text import counted
from bugquarry.usage import Evictable, Usage
from envbuilder.engine import Engine
from envbuilder.footprint import footprint
from flows.prefect_history import history_by_day
from miners.clones import UNFETCHABLE
from warehouse.logs import logs_by_day

RECORDS_SHARE = 0.1
"""Records cannot be made again, and are small. So images never push them out of their share."""
_GRACE = 3600
"""Seconds for which a folder stays after its use: a run reads new clones without holding them."""


def keep_budget(settings: Settings, *, on_worker: bool = False) -> None:
    home, budget = settings.home, settings.disk_gb * 1e9
    with suppress(Busy), alone_in(home, "eviction", wait=False):
        # A transcript that is to be played again stays, as its replies are paid for. A worker's
        # are copies, which come again with their job.
        transcripts = _folders(home, ["transcripts/*"], lambda it: not on_worker and is_current(it))
        records = [*logs_by_day(home), *history_by_day(home), *transcripts]
        evicted = _evict(records, budget * RECORDS_SHARE)
        room = budget - _size(records) + _size(evicted)
        fetched = _folders(
            home, ["clones/*", "downloads/*"], lambda it: (it / UNFETCHABLE).exists()
        )
        try:
            with (engine := Engine(settings)).translating_errors():
                evicted += _evict(footprint(engine) + fetched, room)
        except (EngineError, TransientError):  # A coordinator needs no Docker.
            evicted += _evict(fetched, room)
        if evicted:
            freed = f"{_size(evicted) / 1e9:.1f} GB in {counted(len(evicted), 'item')}"
            watcher.get().say(f"Evicted {freed}, as disk_gb is {settings.disk_gb:g}.")


class Budget:
    """For a long run, which spends at most a twentieth of its time on it."""

    def __init__(self, settings: Settings, *, on_worker: bool = False) -> None:
        self._keep = partial(keep_budget, settings, on_worker=on_worker)
        self._due = 0.0

    def keep_if_due(self) -> None:
        if (started := time.monotonic()) > self._due:
            self._keep()
            self._due = started + max(30, 20 * (time.monotonic() - started))


def _evict(things: list[Evictable], room: float) -> list[Evictable]:
    excess, evicted = _size(things) - room, []
    for thing in sorted(things, key=lambda thing: thing.used_at):
        if excess > 0 and thing.remove():
            excess -= thing.size
            evicted.append(thing)
    return evicted


def _size(things: Iterable[Evictable]) -> int:
    return sum(thing.size for thing in things)


def _folders(home: Path, patterns: list[str], stays: Callable[[Path], bool]) -> list[Evictable]:
    usage, found = Usage(home), []
    for folder in (each for pattern in patterns for each in home.glob(pattern)):
        with suppress(FileNotFoundError):
            if folder.is_dir() and not folder.is_symlink():
                size = sum(file.lstat().st_size for file in folder.rglob("*"))
                used_at = usage.used_at(folder, folder.stat().st_mtime)
                remove = partial(usage.remove, folder, partial(_remove, folder, used_at, stays))
                found.append(Evictable(str(folder), size, used_at, remove))
    return found


def _remove(folder: Path, used_at: float, stays: Callable[[Path], bool]) -> bool:
    if time.time() - used_at < _GRACE or stays(folder):
        return False
    shutil.rmtree(folder.rename(folder.with_name(f".{uuid.uuid4().hex}")), ignore_errors=True)
    return True
