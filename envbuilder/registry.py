"""Images on their way to a registry and back. Docker's own login is used."""

from contextlib import suppress

from docker.errors import APIError

from bugquarry.errors import UsageError
from bugquarry.secrets import redact
from bugquarry.text import shorten
from envbuilder.engine import Engine

PULLED = "pulled"
"""The note that makes an image this home's to remove, though another built it."""
_LONGEST_NAME = 111
"""A tag has 128 characters at most."""


def published_name(repository: str, local: str) -> str:
    """One repository holds every task, so that they share their layers there too."""
    name, digest = local.removeprefix("bugquarry/").split(":")
    return f"{repository}:{name[-_LONGEST_NAME:].lstrip('-')}-{digest}"


def is_name_of(name: str, local: str) -> bool:
    return name in (local, published_name(name.rpartition(":")[0], local))


def add_name(engine: Engine, image: str, name: str) -> None:
    repository, _, tag = name.rpartition(":")
    engine.api.tag(image, repository, tag)


def push(engine: Engine, image: str, name: str) -> None:
    """Returns only once the registry has confirmed the whole image."""
    add_name(engine, image, name)
    repository, _, tag = name.rpartition(":")
    messages = list(engine.api.push(repository, tag, stream=True, decode=True))
    if not any("digest: sha256:" in message.get("status", "") for message in messages):
        if name != image:
            engine.api.remove_image(name)
        cause = next((m["error"] for m in messages if "error" in m), "it gave no confirmation")
        raise UsageError(
            f"{repository} did not take the image ({shorten(redact(cause), 300)}). "
            "Check the name, and run `docker login`."
        )


def pull(engine: Engine, name: str) -> bool:
    with suppress(APIError):
        engine.api.pull(name)
    if arrived := engine.has_image(name):
        engine.usage.use(name, PULLED)
    return arrived


def is_gone(engine: Engine, name: str) -> bool:
    """Only the registry's own word counts: an outage or a refused login is no loss."""
    try:
        engine.api.inspect_distribution(name)
    except APIError as error:
        return any(words in str(error) for words in ("manifest unknown", "name unknown"))
    return False
