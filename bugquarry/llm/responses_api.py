"""Requests and replies of the Responses API. The server is asked to store nothing."""

import uuid
from typing import Any

from pydantic import BaseModel

from bugquarry.llm.failures import CallFailed, words_of
from bugquarry.llm.messages import (
    AssistantMessage,
    Completion,
    Expected,
    Function,
    Message,
    ToolCall,
    cut_off,
    sendable,
)
from bugquarry.llm.usage import read_usage

PATH = "/responses"
Item = dict[str, Any]


class _Part(BaseModel):
    text: str | None = None
    refusal: str | None = None


class _Item(BaseModel):
    type: str
    content: list[_Part] | None = None


class _Incomplete(BaseModel):
    reason: str | None = None


class _Body(BaseModel):
    output: list[Item]
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    error: Any = None
    usage: Any = None
    model: Any = None


def request_for(
    messages: list[Message], expected: Expected, room: int, fields: dict[str, Any]
) -> dict[str, Any]:
    """Return the body of a request for a reply of `room` tokens at most, with the user's fields."""
    request: dict[str, Any] = {"store": False}
    if expected.tools:
        request["include"] = ["reasoning.encrypted_content"]
        request["tools"] = [
            {"type": "function", "strict": False} | tool["function"] for tool in expected.tools
        ]
    request |= fields
    if "reasoning_effort" in request:
        effort = {"effort": request.pop("reasoning_effort")}
        request["reasoning"] = effort | request.get("reasoning", {})
    if expected.schema:
        form = {"name": expected.schema["title"], "schema": expected.schema, "strict": True}
        request["text"] = request.get("text", {}) | {"format": {"type": "json_schema"} | form}
    items = [item for message in messages for item in _items_of(message)]
    for index, item in enumerate(items):
        if item["type"] == "function_call":
            items[index] = item | {"arguments": sendable(Function.model_validate(item).arguments)}
    return request | {"input": items, "max_output_tokens": room}


def _items_of(message: Message) -> list[Item]:
    if message["role"] == "tool":
        answer = {"call_id": message["tool_call_id"], "output": message["content"]}
        return [{"type": "function_call_output"} | answer]
    calls = message.get("tool_calls", [])
    if "response_items" in message:
        # A reply may have made more calls than were kept, and each that is sent needs an answer.
        kept = {call["id"] for call in calls}
        return [
            item
            for item in message["response_items"]
            if item["type"] != "function_call" or item["call_id"] in kept
        ]
    items = [{"type": "function_call", "call_id": call["id"]} | call["function"] for call in calls]
    if message["content"] or not calls:
        items.insert(0, {"type": "message", "role": message["role"], "content": message["content"]})
    return items


def read_reply(content: bytes, room: int) -> Completion:
    """Return the completion. Raise `CallFailed` if it was withheld, or else a `ValueError`."""
    body = _Body.model_validate_json(content)
    usage = read_usage(body.usage)
    if body.error or body.status in ("failed", "cancelled"):
        words = words_of(body.error) or "no cause was given"
        raise CallFailed(f"its reply ended in an error: {words}", billed=True, usage=usage)
    reason = body.incomplete_details.reason if body.incomplete_details else None
    items = [_Item.model_validate(item) for item in body.output]
    parts = [part for item in items if item.type == "message" for part in item.content or []]
    refusal = "".join(part.refusal or "" for part in parts)
    if refusal or reason == "content_filter":
        raise CallFailed.withheld(refusal or "content_filter", usage)

    kept = [_to_send_back(item) for item in body.output if _can_be_sent_back(item)]
    calls = [
        ToolCall(id=item["call_id"], function=Function.model_validate(item))
        for item in kept
        if item["type"] == "function_call"
    ]
    text = "".join(part.text or "" for part in parts)
    # Reasoning is refused unless what it led to follows it.
    said = AssistantMessage(
        content=text, tool_calls=calls, response_items=kept if calls or text else None
    )

    problem = None
    # Ollama and llama.cpp call a reply completed though it met the limit.
    if reason == "max_output_tokens" or (usage and usage.completion_tokens >= room):
        problem = cut_off(room)
    elif body.status == "incomplete":
        problem = f"the server ended it early ({reason or 'no cause was given'})"
    return Completion(said, usage, body.model if isinstance(body.model, str) else None, problem)


def _can_be_sent_back(item: Item) -> bool:
    """Reasoning that has only an id refers to something that the server did not store."""
    if item["type"] == "reasoning":
        return any(item.get(name) for name in ("encrypted_content", "content", "signature"))
    return item["type"] in ("message", "function_call")


def _to_send_back(item: Item) -> Item:
    kept = {name: value for name, value in item.items() if value is not None}
    if item["type"] == "function_call" and not item.get("call_id"):
        kept["call_id"] = f"call_{uuid.uuid4().hex[:24]}"
    return kept
