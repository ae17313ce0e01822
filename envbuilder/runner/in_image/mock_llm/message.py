"""What the mock model says, before it is put into one provider's wire format."""

from __future__ import annotations

import itertools
import json
from typing import Any, Dict, NamedTuple

from envbuilder.runner.in_image.mock_llm.defaults import unscripted_text

Json = Dict[str, Any]

MODEL_NAME = "stand-in"
"""The model that is listed, and that answers a request which names none."""
# Every answer says that it took this many tokens.
INPUT_TOKENS = 10
OUTPUT_TOKENS = 5
TOTAL_TOKENS = INPUT_TOKENS + OUTPUT_TOKENS

_numbers = itertools.count(1)


class MockMessage(NamedTuple):
    """An assistant's message: text, tool calls or both."""

    number: int
    """It makes the ids of each message unique."""
    model: str
    text: str | None
    tool_calls: list[Json]

    def text_pieces(self) -> list[str]:
        """Return the text in halves, so that a stream brings it in more than one event."""
        text = self.text or ""
        middle = len(text) // 2
        return [piece for piece in (text[:middle], text[middle:]) if piece]


class Formatted(NamedTuple):
    """A message in a wire format: as one body, and as the events of a stream."""

    body: Json
    events: list[Json]


def message_for(request: Json, reply: Json) -> MockMessage:
    """Return the message that a scripted reply describes. An empty reply gives a default."""
    tool_calls = []
    for call in reply.get("tool_calls", []):
        tool_calls.append({"id": f"call_{next(_numbers)}", "arguments": {}, **call})
    default_text = None if tool_calls else unscripted_text(request)
    text = reply.get("text", default_text)
    return MockMessage(next(_numbers), request.get("model", MODEL_NAME), text, tool_calls)


def arguments_text(call: Json) -> str:
    """Return a call's arguments as JSON. A string goes as it is, so a test can send bad JSON."""
    arguments = call["arguments"]
    if isinstance(arguments, str):
        return arguments
    return json.dumps(arguments)
