"""Pushing images to a registry, and pulling them. Docker's own login is used."""

from collections.abc import Iterable
from typing import Any

from docker.errors import APIError
from urllib3.exceptions import ProtocolError

from bugquarry.errors import FULL_DISK, DockerError, TransientError, UsageError, is_about_space
from bugquarry.secrets import redact
from bugquarry.text import shorten
from envbuilder.docker.client import DockerClient
from envbuilder.docker.recipe import architecture_of

PULLED = "pulled"
"""The usage note of an image that this home pulled, and so may remove though another built it."""
_LONGEST_TAG = 128


class NotPulled(TransientError):
    """A pull failed. The message is the engine's own."""


def published_name(repository: str, local: str, platform: str | None = None) -> str:
    """Return an image's name in a repository that holds every task, so that they share layers.

    `platform` is added where the local tag names none, so that two never share a published name.
    """
    name, version = local.removeprefix("bugquarry/").split(":")
    if platform and "-" not in version:
        version = f"{architecture_of(platform)}-{version}"
    room = _LONGEST_TAG - len(version) - 1
    return f"{repository}:{name[-room:].lstrip('-')}-{version}"


def is_name_of(name: str, local: str) -> bool:
    """Return whether this is the local tag, or a name under which its image may be published."""
    repository, _, tag = name.rpartition(":")
    architecture = tag.rpartition("-")[0].rpartition("-")[2]
    published = (published_name(repository, local, each) for each in (None, architecture))
    return name == local or name in published


def add_name(docker: DockerClient, image: str, name: str) -> None:
    """Tag an image with one more name."""
    repository, _, tag = name.rpartition(":")
    docker.api.tag(image, repository, tag)


def push(docker: DockerClient, image: str, name: str) -> None:
    """Push an image under a name. Raises `UsageError` unless the registry confirms all of it."""
    add_name(docker, image, name)
    repository, _, tag = name.rpartition(":")
    messages = list(docker.api.push(repository, tag, stream=True, decode=True))
    if not any("digest: sha256:" in message.get("status", "") for message in messages):
        if name != image:
            docker.api.remove_image(name)
        cause = errors_in(messages) or "it gave no confirmation"
        raise UsageError(
            f"{repository} did not take the image ({cause}). "
            "Check the name, and run `docker login`."
        )


def pull(docker: DockerClient, name: str) -> None:
    """Pull an image, or raise `NotPulled`. A late error comes inside a reply of status 200."""
    try:
        cause = errors_in(docker.api.pull(name, stream=True, decode=True))
    except APIError as error:
        cause = errors_in([{"error": error.explanation or error}])
    except ProtocolError:
        cause = "the connection to Docker broke off"
    if is_about_space(cause):
        raise DockerError(f"Pulling {name} failed. {FULL_DISK}")
    if cause or not docker.has_image(name):
        raise NotPulled(cause or "Docker gave no cause")


def errors_in(messages: Iterable[dict[str, Any]]) -> str:
    """Read a stream of the engine's messages to its end, and return what its errors say."""
    causes = []
    for message in messages:
        cause = (message.get("errorDetail") or {}).get("message") or message.get("error")
        if cause:
            causes.append(str(cause))
    return shorten(redact(" ".join(causes)), 300)


def is_gone(docker: DockerClient, name: str) -> bool:
    """Return whether the registry says that it does not have an image.

    An outage or a refused login does not count.
    """
    try:
        docker.api.inspect_distribution(name)
    except APIError as error:
        return any(words in str(error) for words in ("manifest unknown", "name unknown"))
    return False
