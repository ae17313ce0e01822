"""A home's images and download caches, each with the disk space that it alone takes."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial

from docker.errors import APIError, NotFound

from bugquarry.last_used import Evictable
from envbuilder.docker.client import DockerClient, ListedImage
from envbuilder.docker.gc import discard, discard_volume, download_caches, is_ours, other_homes
from envbuilder.docker.sharing import OtherHomes

_Layers = tuple[str, ...]
"""The digests of an image's layers, from the bottom up."""
_layers_by_id: dict[str, _Layers] = {}
"""An id is a hash of its image, so each is inspected only once."""


def disk_usage(docker: DockerClient) -> list[Evictable]:
    """Return the home's images and download caches.

    An image comes before those that it is built on, which count as used whenever it was.
    """
    others = other_homes(docker)
    return _images(docker, others) + _caches(docker, others)


@dataclass(eq=False)
class _ImageNode:
    """An image in the tree of which is built on which."""

    image: ListedImage
    parent: "_ImageNode | None" = None
    children: list["_ImageNode"] = field(default_factory=list)
    used_at: float = 0

    @property
    def own_size(self) -> int:
        if self.parent:
            return self.image.size - self.parent.image.size
        return self.image.size


def _images(docker: DockerClient, others: OtherHomes) -> list[Evictable]:
    evictables = []
    for node in _image_tree(docker):
        image = node.image
        uses = [docker.usage.used_at(name, image.created) for name in image.names]
        uses += [child.used_at for child in node.children]
        node.used_at = max([image.created, *uses])
        if _counts_for_this_home(docker, others, image):
            remove = partial(_remove_image, docker, node)
            evictables.append(Evictable(image.names[0], node.own_size, node.used_at, remove))
    return evictables


def _counts_for_this_home(docker: DockerClient, others: OtherHomes, image: ListedImage) -> bool:
    """Return whether all of an image's names are this home's.

    An image that this home has given up, and that another still uses, does not count.
    """
    for name in image.names:
        if not is_ours(docker, name, image.labels):
            return False
        if others.any_uses(name) and not docker.usage.has_used(name):
            return False
    return bool(image.names)


def _remove_image(docker: DockerClient, node: _ImageNode) -> bool:
    """Remove an image that none is built on, and return whether it is gone."""
    if node.children:
        return False
    names = node.image.names

    def discard_all() -> bool:
        return discard(docker, names) == names

    # Each name is locked in turn, so the image stays if a running command holds any of them.
    remove: Callable[[], bool] = discard_all
    for name in reversed(names):
        remove = partial(docker.usage.remove, name, remove)
    if not remove():
        return False
    if node.parent:
        node.parent.children.remove(node)
    return True


def _image_tree(docker: DockerClient) -> list[_ImageNode]:
    """Return everyone's images, each before the one that it is built on.

    Other people's are needed too, as removing an image frees nothing while one is built on it.
    """
    nodes = {layers: _ImageNode(image) for layers, image in _images_by_layers(docker).items()}
    for layers, node in nodes.items():
        for depth in reversed(range(1, len(layers))):
            node.parent = nodes.get(layers[:depth])
            if node.parent:
                node.parent.children.append(node)
                break
    return [nodes[layers] for layers in sorted(nodes, key=len, reverse=True)]


def _images_by_layers(docker: DockerClient) -> dict[_Layers, ListedImage]:
    images: dict[_Layers, ListedImage] = {}
    for image in docker.images():
        with suppress(NotFound):
            if image.id not in _layers_by_id:
                found = docker.api.inspect_image(image.id)["RootFS"].get("Layers", ())
                _layers_by_id[image.id] = tuple(found)
            layers = _layers_by_id[image.id]
            # A step that wrote nothing may add no layer. Its image counts as above the older one.
            while layers in images or not layers:
                layers += ("",)
            images[layers] = image
    return images


def _caches(docker: DockerClient, others: OtherHomes) -> list[Evictable]:
    """Return the download caches, with the sizes that the installs which filled them recorded.

    Docker itself would walk every container to measure them.
    """
    usage = docker.usage
    evictables = []
    with suppress(APIError):
        for name in download_caches(docker, others):
            remove = partial(usage.remove, name, partial(discard_volume, docker, name))
            megabytes = int(usage.note(name) or 0)
            evictables.append(Evictable(name, megabytes << 20, usage.used_at(name, 0), remove))
    return evictables
