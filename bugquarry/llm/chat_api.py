"""Requests and replies of the Chat Completions API."""

from copy import deepcopy
from typing import Any

from pydantic import BaseModel, Field

from bugquarry.llm.failures import CallFailed, error_text
from bugquarry.llm.messages import (
    AssistantMessage,
    Completion,
    Expected,
    Message,
    cut_off_problem,
    sendable_arguments,
)
from bugquarry.llm.usage import read_usage

PATH = "/chat/completions"
_NEVER_SENT = ("usage", "response_items")


class _ChatMessage(AssistantMessage):
    refusal: str | None = None


class _Choice(BaseModel):
    message: _ChatMessage | None = None
    finish_reason: str | None = None
    native_finish_reason: Any = None
    error: Any = None


class _ChatBody(BaseModel):
    choices: list[_Choice] = Field(min_length=1)
    usage: Any = None
    model: Any = None


def request_for(
    messages: list[Message], expected: Expected, max_tokens: int, fields: dict[str, Any]
) -> dict[str, Any]:
    """Return the body of a request that includes the user's own `fields`."""
    sent = [_to_send(message) for message in messages]
    # Ollama reads only `max_tokens`. Servers that refuse it name the field that they want.
    request: dict[str, Any] = fields | {"messages": sent, "max_tokens": max_tokens}
    if expected.tools:
        request["tools"] = expected.tools
    if expected.schema:
        schema = {"name": expected.schema["title"], "schema": expected.schema, "strict": True}
        request["response_format"] = {"type": "json_schema", "json_schema": schema}
    return request


def _to_send(message: Message) -> Message:
    sent = deepcopy({name: value for name, value in message.items() if name not in _NEVER_SENT})
    for call in sent.get("tool_calls", []):
        call["function"]["arguments"] = sendable_arguments(call["function"]["arguments"])
    return sent


def read_reply(content: bytes, max_tokens: int) -> Completion:
    """Return the completion. Raise `CallFailed` if it was withheld, or else a `ValueError`."""
    body = _ChatBody.model_validate_json(content)
    choice = body.choices[0]
    usage = read_usage(body.usage)
    finish_reason = choice.finish_reason or ""
    if finish_reason == "error" or choice.error:
        text = error_text(choice.error) or choice.native_finish_reason or "no cause was given"
        raise CallFailed(f"its reply ended in an error: {text}", billed=True, usage=usage)
    if finish_reason.startswith("content_filter"):
        raise CallFailed.withheld(finish_reason, usage)
    if choice.message is None and finish_reason != "length":
        raise CallFailed.withheld(finish_reason or "it has no message", usage)
    message = choice.message or _ChatMessage()
    if message.refusal:
        raise CallFailed.withheld(message.refusal, usage)
    return Completion(
        message=AssistantMessage.model_validate(
            message.model_dump(exclude={"refusal", *_NEVER_SENT})
        ),
        usage=usage,
        model=body.model if isinstance(body.model, str) else None,
        problem=cut_off_problem(max_tokens) if finish_reason == "length" else None,
    )
