"""The disk budget: what was used longest ago goes first, and only what is this home's."""

import shutil
import time
import uuid
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from bugquarry.errors import DockerError, TransientError
from bugquarry.home import Busy, lock_home
from bugquarry.last_used import Evictable, LastUsed
from bugquarry.llm.transcripts import has_open_transcript
from bugquarry.places import note_places
from bugquarry.progress import reporter
from bugquarry.settings import Settings
from bugquarry.text import counted
from disk.prefect_history import history_by_day, homes_in_history
from disk.safekeeping import Safekeeping
from envbuilder.docker.client import DockerClient
from envbuilder.docker.disk_usage import disk_usage
from envbuilder.docker.gc import collect_garbage, images_behind
from miners.clones.opening import UNFETCHABLE
from warehouse.database import FILE_NAME, load_spool
from warehouse.dataset import Dataset
from warehouse.logs import logs_by_day
from warehouse.releases import release_store

RECORDS_SHARE = 0.1
"""Records cannot be made again, and are small. So images never push them out of their share."""
_GRACE = 3600
"""Seconds for which a folder stays after its use: a run reads new clones without holding them."""


def keep_budget(settings: Settings) -> None:
    home = settings.home
    budget = settings.disk_gb * 1e9
    with suppress(Busy), lock_home(home, "eviction", wait=False):
        _note_former_places(home)
        # A transcript that is to be replayed stays, as its replies are paid for.
        transcripts = _folders(home, "transcripts/*", has_open_transcript)
        records = [*logs_by_day(home), *history_by_day(home), *transcripts]
        evicted = _evict(records, budget * RECORDS_SHARE)
        room = budget - _size(records) + _size(evicted)
        safekeeping = Safekeeping(home)
        fetched = _folders(home, "clones/*", partial(_clone_stays, safekeeping))
        fetched += _folders(home, "downloads/*", lambda _: False)
        try:
            docker = DockerClient(settings)
            with docker.translating_errors():
                images = [_guarded(each, docker, safekeeping) for each in disk_usage(docker)]
                evicted += _evict(images + fetched, room)
        except (DockerError, TransientError):  # A coordinator needs no Docker.
            evicted += _evict(fetched, room)
        if evicted:
            freed = f"{_size(evicted) / 1e9:.1f} GB in {counted(len(evicted), 'item')}"
            reporter.get().say(f"Evicted {freed}, as disk_gb is {settings.disk_gb:g}.")


def free_images(settings: Settings, *, everything: bool) -> tuple[list[str], list[str]]:
    """Remove the download caches and the images that no task needs, and return the names of both.

    With `everything`, the image of each task that can be built again goes too.
    """
    home = settings.home
    docker = DockerClient(settings)
    with lock_home(home), docker.translating_errors():
        _note_former_places(home)
        keep = set() if everything else _images_needed(home, docker.platform)
        safekeeping = Safekeeping(home)
        tags = {tag for image in docker.images() for tag in image.names}
        keep |= {tag for tag in tags - keep if not safekeeping.can_spare_image(docker, tag)}
        return collect_garbage(docker, keep)


def _images_needed(home: Path, platform: str) -> set[str]:
    """Return the images of the warehouse's tasks and of the newest release's."""
    shelves = [Dataset(home)]
    if latest := release_store.latest(home):
        shelves.append(Dataset(home, latest.path))
    tasks = (task for dataset in shelves for task in dataset.tasks())
    return {tag for task in tasks for tag in images_behind(task, platform)}


def _note_former_places(home: Path) -> None:
    """A home from before its places were noted shows them in its clones and in its flow runs."""
    if (home / FILE_NAME).exists():
        load_spool(home)
    note_places(home, homes_in_history(home))


def _clone_stays(safekeeping: Safekeeping, clone: Path) -> bool:
    return (clone / UNFETCHABLE).exists() or not safekeeping.can_spare_clone(clone)


def _guarded(image: Evictable, docker: DockerClient, safekeeping: Safekeeping) -> Evictable:
    def remove() -> bool:
        return safekeeping.can_spare_image(docker, image.name) and image.remove()

    return image._replace(remove=remove)


class Budget:
    """For a long run, which spends at most a twentieth of its time on it."""

    def __init__(self, settings: Settings) -> None:
        self._keep = partial(keep_budget, settings)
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


def _folders(home: Path, pattern: str, stays: Callable[[Path], bool]) -> list[Evictable]:
    usage, found = LastUsed(home), []
    for folder in home.glob(pattern):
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
