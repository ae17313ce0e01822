"""A home's images and download caches, each with the disk that it alone takes."""

from collections import defaultdict
from contextlib import suppress
from functools import partial

from docker.errors import APIError, NotFound

from bugquarry.last_used import Evictable
from envbuilder.docker.client import DockerClient, ListedImage
from envbuilder.docker.gc import discard, discard_volume, download_caches, is_ours, other_homes
from envbuilder.docker.sharing import OtherHomes

_Layers = tuple[str, ...]


def disk_usage(docker: DockerClient) -> list[Evictable]:
    """An image comes before those that it is built on, which were used whenever it was."""
    others = other_homes(docker)
    return _images(docker, others) + _caches(docker, others)


def _images(docker: DockerClient, others: OtherHomes) -> list[Evictable]:
    images = _by_layers(docker)
    above: dict[_Layers, set[_Layers]] = defaultdict(set)
    used_at: dict[_Layers, float] = {}

    def remove(layers: _Layers, names: list[str]) -> bool:
        def without(rest: list[str]) -> bool:
            if not rest:
                return discard(docker, names) == names
            return docker.usage.remove(rest[0], partial(without, rest[1:]))

        if gone := not above[layers] and without(names):
            for children in above.values():
                children.discard(layers)
        return gone

    def counts(name: str, labels: dict[str, str]) -> bool:
        """An image that this home has given up, and that another still uses, does not."""
        left_to_others = others.use(name) and not docker.usage.has_used(name)
        return is_ours(docker, name, labels) and not left_to_others

    found = []
    for layers in sorted(images, key=len, reverse=True):
        image = images[layers]
        names = image.names
        own = (docker.usage.used_at(name, image.created) for name in names)
        used_at[layers] = max([image.created, *own, *(used_at[each] for each in above[layers])])
        below = next((layers[:n] for n in range(len(layers))[::-1] if layers[:n] in images), ())
        above[below].add(layers)
        if names and all(counts(name, image.labels) for name in names):
            size = image.size - (images[below].size if below else 0)
            found.append(Evictable(names[0], size, used_at[layers], partial(remove, layers, names)))
    return found


def _by_layers(docker: DockerClient) -> dict[_Layers, ListedImage]:
    """Everyone's images, as removing one frees nothing while another is built on it.

    A step that wrote nothing may add no layer. Its image counts as above the older one.
    """
    images: dict[_Layers, ListedImage] = {}
    for image in docker.images():
        with suppress(NotFound):
            layers = tuple(docker.api.inspect_image(image.id)["RootFS"].get("Layers", ()))
            while layers in images or not layers:
                layers += ("",)
            images[layers] = image
    return images


def _caches(docker: DockerClient, others: OtherHomes) -> list[Evictable]:
    """Docker would walk every container to measure them, so the install that fills one does."""
    usage, found = docker.usage, []
    with suppress(APIError):
        for name in download_caches(docker, others):
            remove = partial(usage.remove, name, partial(discard_volume, docker, name))
            size = int(usage.note(name) or 0) << 20
            found.append(Evictable(name, size, usage.used_at(name, 0), remove))
    return found
