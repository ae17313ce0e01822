"""One event, in any of the feed's layouts. Keys tell the layout, never the date."""

import json
from collections.abc import Sequence
from typing import Any

import msgspec


class Repository(msgspec.Struct, gc=False):
    name: str | None = None
    owner: Any = None
    """Before 2015, with a bare `name`."""
    language: str | None = None
    description: str | None = None


class _Side(msgspec.Struct, gc=False):
    repo: Repository | None = None


class _PullRequest(msgspec.Struct, gc=False):
    merged: bool | None = None
    title: str | None = None
    base: _Side | None = None


class _Issue(msgspec.Struct, gc=False):
    title: str | None = None


class _Payload(msgspec.Struct, gc=False):
    action: str | None = None
    pull_request: _PullRequest | int | None = None
    issue: _Issue | int | None = None


class _Actor(msgspec.Struct, gc=False):
    login: str | None = None


class Event(msgspec.Struct, gc=False):
    type: str
    actor: _Actor | str | None = None
    repo: Repository | None = None
    repository: Repository | None = None
    payload: _Payload | None = None

    @property
    def name(self) -> str:
        if old := self.repository:
            return f"{old.owner}/{old.name}"
        return (self.repo and self.repo.name) or ""

    @property
    def login(self) -> str:
        return (self.actor.login if isinstance(self.actor, _Actor) else self.actor) or ""

    @property
    def action(self) -> str | None:
        return self.payload.action if self.payload else None

    @property
    def is_merge(self) -> bool:
        """In late 2025, a merge looked like any other `closed`, and is not counted."""
        if self.type != "PullRequestEvent":
            return False
        pull = self._pull
        return self.action == "merged" or (self.action == "closed" and bool(pull and pull.merged))

    @property
    def details(self) -> Repository | None:
        """Language and description, which events have not carried since October 2025."""
        pull = self._pull
        return self.repository or (pull.base.repo if pull and pull.base else None)

    @property
    def title(self) -> str:
        issue = self.payload.issue if self.payload else None
        titled = issue if isinstance(issue, _Issue) else self._pull
        return (titled and titled.title) or ""

    @property
    def _pull(self) -> _PullRequest | None:
        pull = self.payload.pull_request if self.payload else None
        return pull if isinstance(pull, _PullRequest) else None


_DECODER = msgspec.json.Decoder(Event)


def read_lines(block: bytes) -> Sequence[Event | None]:
    """`None` stands for a part that cannot be read."""
    try:
        return _DECODER.decode_lines(block)
    except (ValueError, RecursionError):
        return [event for line in block.split(b"\n") if line.strip() for event in _read_line(line)]


def _read_line(line: bytes) -> list[Event | None]:
    try:
        return [_DECODER.decode(line)]
    except (ValueError, RecursionError):
        parts = [part for part in line.split(b"\0") if part.strip()]
        return [_read_slowly(part) for part in parts] or [None]


def _read_slowly(part: bytes) -> Event | None:
    """Takes broken Unicode, and keeps an event's head where its payload has an odd shape."""
    try:
        value = json.loads(part.decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError):
        return None
    if not isinstance(value, dict) or not isinstance(value.get("type"), str):
        return None
    try:
        return msgspec.convert(value, Event)
    except (ValueError, RecursionError):
        return Event(value["type"])
