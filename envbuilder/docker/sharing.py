"""The other homes that use a Docker engine, and which of its images they use.

Images are named after their recipes, so homes share them. Each home leaves an empty volume on the
engine, labelled with its path, and notes what it uses in its own folder.
"""

import os
from contextlib import suppress
from pathlib import Path

from docker import APIClient
from docker.errors import APIError

from bugquarry.last_used import LastUsed
from bugquarry.places import former_places

_PATH_LABEL = "bugquarry.home.path"


def announce(api: APIClient, owner: str, home: Path) -> None:
    """Let other homes find this one. Doing so again changes nothing."""
    api.create_volume(f"bugquarry-home-{owner}", labels={_PATH_LABEL: str(home)})


class OtherHomes:
    """The homes that have announced themselves, and any that this one is a copy of.

    Making one also removes the announcements of homes that no longer exist.
    """

    def __init__(self, api: APIClient, home: Path) -> None:
        places = set(former_places(home))
        for volume in api.volumes(filters={"label": _PATH_LABEL})["Volumes"] or []:
            place = Path(volume["Labels"][_PATH_LABEL])
            if os.path.isdir(place):  # noqa: PTH112 - a folder that is closed to us is no error
                places.add(place)
            else:
                with suppress(APIError):
                    api.remove_volume(volume["Name"])
        # After a move, the old path may be a link to the new one.
        others = [place for place in places if os.path.realpath(place) != str(home)]
        self._usages = [LastUsed(place) for place in others]

    def any_uses(self, name: str) -> bool:
        """Return whether one of them uses this image or volume."""
        return any(usage.has_used(name) for usage in self._usages)
