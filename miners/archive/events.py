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


class Sign(msgspec.Struct, gc=False):
    """What an event says of its repository."""

    name: str
    login: str
    is_merge: bool
    """In late 2025, a merge looked like any other `closed`, and is not counted."""
    language: str | None
    """Events have carried neither this nor a description since October 2025."""
    text: str


def sign_in(event: Event) -> Sign:
    actor, details, title, is_merge = event.actor, event.repository, None, False
    name = f"{details.owner}/{details.name}" if details else event.repo.name if event.repo else ""
    login = actor.login if isinstance(actor, _Actor) else actor
    if payload := event.payload:
        merged = False
        if isinstance(pull := payload.pull_request, _PullRequest):
            title, merged = pull.title, bool(pull.merged)
            details = details or (pull.base.repo if pull.base else None)
        if isinstance(payload.issue, _Issue):
            title = payload.issue.title
        if event.type == "PullRequestEvent":
            is_merge = payload.action == "merged" or (payload.action == "closed" and merged)
    language, about = (details.language, details.description) if details else (None, None)
    return Sign(name or "", login or "", is_merge, language, f"{name} {title or ''} {about or ''}")


_DECODER = msgspec.json.Decoder(Event)


def read_lines(block: bytes | memoryview) -> Sequence[Event | None]:
    """`None` stands for a part that cannot be read."""
    try:
        return _DECODER.decode_lines(block)
    except (ValueError, RecursionError):
        lines = filter(bytes.strip, bytes(block).split(b"\n"))
        return [event for line in lines for event in _read_line(line)]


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
