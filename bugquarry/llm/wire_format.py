"""Adapting requests to a server, by what its error messages complain of."""

import json
from typing import Any

from bugquarry.llm.messages import Message

_OPTIONAL_FIELDS = {
    "response_format": ("response_format", "schema"),
    "text": ("text.format", "response_format", "schema"),
    "include": ("include", "encrypted content"),
    "temperature": ("temperature",),
}
"""The fields that a call can do without, and the words by which servers complain of each."""


class WireFormat:
    """The changes that requests of one API need at one server."""

    def __init__(self) -> None:
        self._left_out: frozenset[str] = frozenset()
        self._limit_name = "max_tokens"

    def apply(self, request: dict[str, Any]) -> dict[str, Any]:
        """Return the request with the changes that have been learnt so far."""
        kept = {name: value for name, value in request.items() if name not in self._left_out}
        if "max_tokens" in kept:
            kept[self._limit_name] = kept.pop("max_tokens")
        return kept

    def learn(self, complaint: str, request: dict[str, Any], messages: list[Message]) -> bool:
        """Stop sending a field that the server complains of, and return whether there was one."""
        if "max_tokens" in request and mentions(complaint, "max_completion_tokens", messages):
            self._limit_name = "max_completion_tokens"
            return True
        for field, names in _OPTIONAL_FIELDS.items():
            if field in request and any(mentions(complaint, name, messages) for name in names):
                self._left_out |= {field}
                return True
        return False


def mentions(complaint: str, name: str, messages: list[Message]) -> bool:
    """Return whether a complaint names something that the prompt does not.

    A name that the prompt holds may only be quoted from it. The control then settles it.
    """
    prompt = json.dumps([each for each in messages if each["role"] != "system"])
    return name in complaint.lower() and name not in prompt.lower()
