"""Secrets, and URLs that may hold one. Neither is ever shown or stored in the clear."""

import re
from typing import Any

from pydantic import Secret

_USERINFO = re.compile(r"(?<=://)[^/\s]+@")
_SHORTEST_SECRET = 8
_secrets: set[str] = set()


class SecretUrl(Secret[str]):
    """A URL or a path. It prints and serialises without its secrets."""

    def _display(self) -> str:
        return redact(self.get_secret_value())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.get_secret_value(),)


def keep_secret(secret: str) -> None:
    """Have `redact` remove this too. A placeholder such as `none` is left alone."""
    if len(secret) >= _SHORTEST_SECRET:
        _secrets.add(secret)


def redact(text: str) -> str:
    """Remove our tokens, and the user and password from every URL."""
    return _USERINFO.sub("", without_secrets(text))


def without_secrets(text: str) -> str:
    for secret in tuple(_secrets):
        text = text.replace(secret, "[secret]")
    return text
