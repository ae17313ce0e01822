"""The disk budget. What was used longest ago is evicted first, and only if it is this home's."""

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
from disk.leftovers import without_leftovers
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
"""The part of the budget for logs, Prefect's history and transcripts.

These records are small, and cannot be made again. So images never push them out of their share.
"""
_GRACE_SECONDS = 3600
"""How long a folder stays after its last use, as a run reads new clones without holding them."""


def keep_budget(settings: Settings) -> None:
    """Evict what was used longest ago, until the home fits `disk_gb`.

    It does nothing while another process is evicting from the same home.
    """
    home = settings.home
    budget = settings.disk_gb * 1e9
    with suppress(Busy), lock_home(home, "eviction", wait=False):
        _note_former_places(home)
        # A transcript that is to be replayed stays, as its replies are paid for.
        transcripts = _folders(home, "transcripts/*", must_stay=has_open_transcript)
        records = [*logs_by_day(home), *history_by_day(home), *transcripts]
        evicted = _evict(records, budget * RECORDS_SHARE)
        records_left = _size(records) - _size(evicted)
        evicted += _evict_images_and_clones(settings, budget - records_left)
        if evicted:
            freed = f"{_size(evicted) / 1e9:.1f} GB in {counted(len(evicted), 'item')}"
            reporter.get().say(f"Evicted {freed}, as disk_gb is {settings.disk_gb:g}.")


def _evict_images_and_clones(settings: Settings, room: float) -> list[Evictable]:
    """Evict what can be built or fetched again, until the rest takes at most `room` bytes."""
    home = settings.home
    safekeeping = Safekeeping(home)
    folders = _folders(home, "clones/*", must_stay=partial(_clone_must_stay, safekeeping))
    folders += _folders(home, "downloads/*", must_stay=lambda _: False)
    try:
        docker = DockerClient(settings)
        with docker.translating_errors():
            kept = without_leftovers(disk_usage(docker), idle_seconds=_GRACE_SECONDS)
            images = [_guarded(image, docker, safekeeping) for image in kept]
            return _evict(images + folders, room)
    except (DockerError, TransientError):  # A coordinator needs no Docker.
        return _evict(folders, room)


def free_images(settings: Settings, *, everything: bool) -> tuple[list[str], list[str]]:
    """Remove the download caches and the images that no task needs, and return the names of both.

    With `everything`, the image of each task that can be built again goes too.
    """
    home = settings.home
    docker = DockerClient(settings)
    with lock_home(home), docker.translating_errors():
        _note_former_places(home)
        keep: set[str] = set()
        if not everything:
            keep = _images_needed(home, docker.platform)
        safekeeping = Safekeeping(home)
        tags = {tag for image in docker.images() for tag in image.names}
        for tag in tags - keep:
            if not safekeeping.prepare_to_remove_image(docker, tag):
                keep.add(tag)
        return collect_garbage(docker, keep)


def _images_needed(home: Path, platform: str) -> set[str]:
    """Return the images of the warehouse's tasks and of the newest release's."""
    datasets = [Dataset(home)]
    latest = release_store.latest(home)
    if latest:
        datasets.append(Dataset(home, latest.path))
    tasks = (task for dataset in datasets for task in dataset.tasks())
    return {tag for task in tasks for tag in images_behind(task, platform)}


def _note_former_places(home: Path) -> None:
    """Record the paths that the home has had, so that it still knows its images after a move.

    A home of version 0.1.0 recorded none, but shows them in its clones and in its flow runs.
    """
    if (home / FILE_NAME).exists():
        load_spool(home)
    note_places(home, homes_in_history(home))


def _clone_must_stay(safekeeping: Safekeeping, clone: Path) -> bool:
    return (clone / UNFETCHABLE).exists() or not safekeeping.prepare_to_remove_clone(clone)


def _guarded(image: Evictable, docker: DockerClient, safekeeping: Safekeeping) -> Evictable:
    """Return the image with a removal that is refused unless its task can be built again."""

    def remove() -> bool:
        return safekeeping.prepare_to_remove_image(docker, image.name) and image.remove()

    return image._replace(remove=remove)


class DiskBudget:
    """Keeps the disk budget during a long run, in at most a twentieth of the run's time."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self._due = 0.0

    def keep_if_due(self) -> None:
        """Run `keep_budget`, unless it has run too recently."""
        started = time.monotonic()
        if started > self._due:
            keep_budget(self._settings)
            seconds = time.monotonic() - started
            self._due = started + max(30, 20 * seconds)


def _evict(items: list[Evictable], room: float) -> list[Evictable]:
    """Remove the least recently used items until the rest fit in `room`, and return the removed."""
    excess = _size(items) - room
    evicted = []
    for item in sorted(items, key=lambda item: item.used_at):
        if excess <= 0:
            break
        if item.remove():
            excess -= item.size
            evicted.append(item)
    return evicted


def _size(items: Iterable[Evictable]) -> int:
    return sum(item.size for item in items)


def _folders(home: Path, pattern: str, must_stay: Callable[[Path], bool]) -> list[Evictable]:
    """Return the home's folders that match a pattern. A link is someone else's, and is left out."""
    usage = LastUsed(home)
    evictables = []
    for folder in home.glob(pattern):
        with suppress(FileNotFoundError):
            if folder.is_dir() and not folder.is_symlink():
                size = sum(file.lstat().st_size for file in folder.rglob("*"))
                used_at = usage.used_at(folder, folder.stat().st_mtime)
                remove = partial(_remove_folder, folder, used_at, must_stay)
                remove_unless_held = partial(usage.remove, folder, remove)
                evictables.append(Evictable(str(folder), size, used_at, remove_unless_held))
    return evictables


def _remove_folder(folder: Path, used_at: float, must_stay: Callable[[Path], bool]) -> bool:
    if time.time() - used_at < _GRACE_SECONDS or must_stay(folder):
        return False
    # It is renamed first, so that a kill leaves no half of a folder under the old name.
    aside = folder.rename(folder.with_name(f".{uuid.uuid4().hex}"))
    shutil.rmtree(aside, ignore_errors=True)
    return True
