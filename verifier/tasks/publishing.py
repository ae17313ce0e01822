"""Publishing a release, in the home and in an object store, and restoring from one."""

from pathlib import Path

from bugquarry.errors import BugquarryError, InputError
from bugquarry.progress import reporter
from bugquarry.records import Task
from bugquarry.settings import Settings
from verifier.tasks.images import local_name
from verifier.tasks.upgrade import up_to_date, upgrade_version
from warehouse import restoring
from warehouse.dataset import locate_release
from warehouse.releases import release_store
from warehouse.releases.files import versions
from warehouse.upgrading import Upgrade


def publish(settings: Settings) -> release_store.Release | None:
    """Bring the stored tasks up to date, and return the release that holds them.

    Where the store fails, the release is still in the home, and the next call sends it.
    """
    upgrade = Upgrade(upgrade_version(), up_to_date)
    release = release_store.publish(settings.home, settings.keep_releases, upgrade)
    if release and settings.release_url:
        from warehouse.releases.object_store import upload

        for version in upload(settings.home, settings.release_url, settings.s3_endpoint):
            reporter.get().say(f"Sent {version} to {settings.release_url}")
    return release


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
