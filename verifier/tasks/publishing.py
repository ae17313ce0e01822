"""Publishing a release, in the home and at `release_url`, and restoring from one."""

from pathlib import Path

from bugquarry.errors import BugquarryError, InputError, UsageError
from bugquarry.progress import reporter
from bugquarry.records import Task
from bugquarry.settings import Settings
from verifier.tasks.images import local_name
from verifier.tasks.upgrade import up_to_date, upgrade_version
from warehouse import restoring
from warehouse.dataset import locate_release
from warehouse.releases import release_store
from warehouse.releases.files import VERSION, is_intact, read_manifest, versions
from warehouse.upgrading import Upgrade


def publish(settings: Settings) -> release_store.Release | None:
    """Bring the stored tasks up to date, and return the release that holds them.

    Where the store fails, the release is still in the home, and the next call sends it.
    """
    upgrade = Upgrade(upgrade_version(), up_to_date)
    release = release_store.publish(settings.home, settings.keep_releases, upgrade)
    if release and settings.release_url:
        _send(list(filter(read_manifest, versions(settings.home))), settings.release_url, settings)
    return release


def send_one(folder: Path, settings: Settings, *, take_over: bool = False) -> list[str]:
    """Send one release to `release_url`, and return its version unless it was there already.

    With `take_over`, it may come after the releases of another home.
    """
    if not settings.release_url:
        raise UsageError("Say where to send it, with --release-url or the setting release_url.")
    folder = locate_release(folder, settings)
    manifest = read_manifest(folder)
    is_whole = manifest and all((folder / name).is_file() for name in manifest.sha256)
    if not (manifest and is_whole and is_intact(folder) and VERSION.fullmatch(manifest.version)):
        remedy = "`bugquarry export release` makes one."
        raise InputError(f"{folder} is no whole release that matches its manifest. {remedy}")
    return _send([folder], settings.release_url, settings, take_over=take_over)


def _send(
    folders: list[Path], url: str, settings: Settings, *, take_over: bool = False
) -> list[str]:
    # Each of these is slow to load.
    if url.startswith("hf://"):
        from warehouse.releases import hub

        sent = hub.upload(folders, url, settings, take_over=take_over)
    else:
        from warehouse.releases import object_store

        sent = object_store.upload(folders, url, settings.s3_endpoint, take_over=take_over)
    for version in sent:
        reporter.get().say(f"Sent {version} to {url}")
    return sent


def as_released(task: Task) -> Task:
    """Return the task as the next release has it: up to date, or else as it is."""
    try:
        return up_to_date(task)
    except InputError:
        return task


def restore(release: str | Path | None, settings: Settings) -> restoring.Restoration:
    """Put the tasks of a release, by default the home's newest, back into the warehouse."""
    if not release:
        own = versions(settings.home)
        if not own:
            raise BugquarryError(f"{settings.home} has no release. Name one with --release.")
        release = own[-1]
    return restoring.restore(settings.home, locate_release(release, settings), _local_tag)


def _local_tag(task: Task) -> str:
    try:
        return local_name(task)
    except InputError:
        return task.image  # Its recipe cannot be read, so the row is kept as it is.
