"""A release in the home, and in the object store if there is one."""

from bugquarry.progress import watcher
from bugquarry.settings import Settings
from warehouse import releases


def publish(settings: Settings) -> releases.Release | None:
    """Where the store fails, the release is still in the home, and the next call sends it."""
    release = releases.publish(settings.home, settings.keep_releases)
    if release and settings.release_url:
        from warehouse.object_store import upload

        for version in upload(settings.home, settings.release_url, settings.s3_endpoint):
            watcher.get().say(f"Sent {version} to {settings.release_url}")
    return release
