"""Requests and replies of the Chat Completions API."""

from copy import deepcopy
from typing import Any

from pydantic import BaseModel, Field

from bugquarry.llm.failures import CallFailed, words_of
from bugquarry.llm.messages import (
    AssistantMessage,
    Completion,
    Expected,
    Message,
    cut_off,
    sendable,
)
from bugquarry.llm.usage import read_usage

PATH = "/chat/completions"
_NEVER_SENT = ("usage", "response_items")


class _Message(AssistantMessage):
    refusal: str | None = None


class _Choice(BaseModel):
    message: _Message | None = None
    finish_reason: str | None = None
    native_finish_reason: Any = None
    error: Any = None


class _Body(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Any = None
    model: Any = None


def request_for(
    messages: list[Message], expected: Expected, room: int, fields: dict[str, Any]
) -> dict[str, Any]:
    """Return the body of a request for a reply of `room` tokens at most, with the user's fields."""
    sent = [_to_send(message) for message in messages]
    # Ollama reads only `max_tokens`. Servers that refuse it name the field that they want.
    request: dict[str, Any] = fields | {"messages": sent, "max_tokens": room}
    if expected.tools:
        request["tools"] = expected.tools
    if expected.schema:
        form = {"name": expected.schema["title"], "schema": expected.schema, "strict": True}
        request["response_format"] = {"type": "json_schema", "json_schema": form}
    return request


def _to_send(message: Message) -> Message:
    sent = deepcopy({name: value for name, value in message.items() if name not in _NEVER_SENT})
    for call in sent.get("tool_calls", []):
        call["function"]["arguments"] = sendable(call["function"]["arguments"])
    return sent


def read_reply(content: bytes, room: int) -> Completion:
    """Return the completion. Raise `CallFailed` if it was withheld, or else a `ValueError`."""
    body = _Body.model_validate_json(content)
    choice = body.choices[0]
    usage = read_usage(body.usage)
    ending = choice.finish_reason or ""
    if ending == "error" or choice.error:
        words = words_of(choice.error) or choice.native_finish_reason or "no cause was given"
        raise CallFailed(f"its reply ended in an error: {words}", billed=True, usage=usage)
    if ending.startswith("content_filter"):
        raise CallFailed.withheld(ending, usage)
    if choice.message is None and ending != "length":
        raise CallFailed.withheld(ending or "it has no message", usage)
    message = choice.message or _Message()
    if message.refusal:
        raise CallFailed.withheld(message.refusal, usage)
    return Completion(
        said=AssistantMessage.model_validate(message.model_dump(exclude={"refusal", *_NEVER_SENT})),
        usage=usage,
        model=body.model if isinstance(body.model, str) else None,
        problem=cut_off(room) if ending == "length" else None,
    )
