"""What every place that releases are sent to refuses, and how a failure is told."""

from collections.abc import Sequence
from pathlib import Path

from bugquarry.errors import BugquarryError
from bugquarry.secrets import redact
from bugquarry.text import shorten
from warehouse.releases.files import Manifest, read_manifest


def check_same_line(newest: Manifest, folders: Sequence[Path], url: str) -> None:
    """Raise unless the newest release at a URL is the last of these, or one follows the other."""
    ours = read_manifest(folders[-1])
    if not (ours and newest.mark):
        return
    if newest.name not in (ours.name, *ours.follows) and ours.name not in newest.follows:
        raise BugquarryError(
            f"{url} holds {newest.name}, which {ours.name} does not follow, as it is from another "
            "home or a copy of this one. Give each home, and its exports, a release_url of their "
            "own. To go on in the other's place, run "
            f"`bugquarry publish {folders[-1]} --release-url {url} --take-over`."
        )


def different_release(url: str, version: str) -> BugquarryError:
    return BugquarryError(
        f"{url} holds a different release {version}, from another home. "
        "Releases never change: give this home a release_url of its own."
    )


def not_sent(folder: Path, url: str, cause: object, remedy: str) -> BugquarryError:
    shown = shorten(" ".join(redact(str(cause)).split()), 300)
    return BugquarryError(
        f"The release is in {folder}, but did not reach {url} ({shown}). "
        f"{remedy}, then run `bugquarry publish {folder} --release-url {url}`."
    )
