"""Where usable replies are kept, so that a question is paid for once."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any

from filelock import FileLock

from bugquarry.files import atomic_write
from bugquarry.settings import Settings


def server_key(settings: Settings) -> str:
    """Return what tells one server, and what it is asked to do, from another.

    It may hold a secret, so only ever hash it.
    """
    address = re.sub(r"(?<=://)[^/\s]+@", "", settings.openai_base_url.get_secret_value())
    if not settings.request_fields:
        return address
    return f"{address} {json.dumps(settings.request_fields, sort_keys=True)}"


class ReplyCache:
    """The replies of one model at one server.

    A name such as `gpt-4o` may come to mean another model. Each completion says which model wrote
    it, and once that changes, the earlier model's replies are no longer found.
    """

    def __init__(self, settings: Settings) -> None:
        self._folder = settings.home / "model" / "cache"
        self._identity = [server_key(settings), settings.model or ""]
        self._history = self._folder / f"{_digest(self._identity)}.models"

    def file_for(self, messages: list[dict[str, Any]], sample: int) -> Path:
        """Return where the present model's reply lies, or is to be written."""
        parts = [*self._identity, messages, sample]
        models = self._first_and_latest()
        if models and models[-1] != models[0]:
            parts.append(models[-1])
        key = _digest(parts)
        folder = self._folder / key[:2]
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{key}.json"

    def note_model(self, served: str | None) -> None:
        """Remember which model the server says has just answered."""
        if not served:
            return
        self._folder.mkdir(parents=True, exist_ok=True)
        with FileLock(self._history.with_suffix(".lock")):
            known = self._first_and_latest()
            if known[-1:] != [_digest(served)]:
                atomic_write(self._history, " ".join([*known[:1], _digest(served)]))

    def _first_and_latest(self) -> list[str]:
        return self._history.read_text().split() if self._history.exists() else []


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()
