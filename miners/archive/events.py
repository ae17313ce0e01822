"""Decoding GH Archive's events, in any of the layouts that it has had.

An event's keys decide which layout it has. Its date never does.
"""

import json
from collections.abc import Sequence
from typing import Any

import msgspec


class _EventRepo(msgspec.Struct, gc=False):
    name: str | None = None
    owner: Any = None
    """A login before 2015, when `name` had no owner in it. Later, an object that is not used."""
    language: str | None = None
    description: str | None = None


class _EventBranch(msgspec.Struct, gc=False):
    repo: _EventRepo | None = None


class _EventPull(msgspec.Struct, gc=False):
    merged: bool | None = None
    title: str | None = None
    base: _EventBranch | None = None


class _EventIssue(msgspec.Struct, gc=False):
    title: str | None = None


class _Payload(msgspec.Struct, gc=False):
    action: str | None = None
    pull_request: _EventPull | int | None = None
    issue: _EventIssue | int | None = None


class _Actor(msgspec.Struct, gc=False):
    login: str | None = None


class Event(msgspec.Struct, gc=False):
    """The fields of an event that Bugquarry uses. The decoder skips all others."""

    type: str
    actor: _Actor | str | None = None
    repo: _EventRepo | None = None
    repository: _EventRepo | None = None
    payload: _Payload | None = None


class RepoActivity(msgspec.Struct, gc=False):
    """What an event says of its repository, whatever the event's layout."""

    name: str
    login: str
    is_merge: bool
    """In late 2025, a merge looked like any other `closed`, and is not counted."""
    language: str | None
    """Events have carried neither this nor a description since October 2025."""
    text: str
    """The repository's name and description, and the title of the issue or pull request."""


_DECODER = msgspec.json.Decoder(Event)


def activity_in(event: Event) -> RepoActivity:
    """Return who did what in which repository."""
    details = event.repository
    name: str | None = None
    if details:
        name = f"{details.owner}/{details.name}"
    elif event.repo:
        name = event.repo.name

    title = None
    is_merge = False
    payload = event.payload
    if payload:
        merged = False
        pull = payload.pull_request
        if isinstance(pull, _EventPull):
            title = pull.title
            merged = bool(pull.merged)
            if not details and pull.base:
                details = pull.base.repo
        if isinstance(payload.issue, _EventIssue):
            title = payload.issue.title
        if event.type == "PullRequestEvent":
            is_merge = payload.action == "merged" or (payload.action == "closed" and merged)

    language = None
    description = None
    if details:
        language = details.language
        description = details.description
    login = event.actor.login if isinstance(event.actor, _Actor) else event.actor
    text = f"{name or ''} {title or ''} {description or ''}"
    return RepoActivity(name or "", login or "", is_merge, language, text)


def decode_events(block: bytes | memoryview) -> Sequence[Event | None]:
    """Return the events in a block of whole lines, with `None` for each that cannot be read."""
    try:
        return _DECODER.decode_lines(block)
    except (ValueError, RecursionError):
        lines = [line for line in bytes(block).split(b"\n") if line.strip()]
        return [event for line in lines for event in _decode_line(line)]


def _decode_line(line: bytes) -> list[Event | None]:
    """Decode one line, which may hold several events with NUL bytes between them."""
    try:
        return [_DECODER.decode(line)]
    except (ValueError, RecursionError):
        parts = [part for part in line.split(b"\0") if part.strip()]
        if not parts:
            return [None]
        return [_decode_leniently(part) for part in parts]


def _decode_leniently(text: bytes) -> Event | None:
    """Decode an event with broken Unicode. If its fields have odd shapes, keep only its type."""
    try:
        value = json.loads(text.decode("utf-8-sig", "replace"), strict=False)
    except (ValueError, RecursionError):
        return None
    if not isinstance(value, dict) or not isinstance(value.get("type"), str):
        return None
    try:
        return msgspec.convert(value, Event)
    except (ValueError, RecursionError):
        return Event(value["type"])
