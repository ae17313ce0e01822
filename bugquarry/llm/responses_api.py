"""Requests and replies of the Responses API. The server is asked to store nothing."""

import uuid
from typing import Any

from pydantic import BaseModel

from bugquarry.llm.failures import CallFailed, error_text
from bugquarry.llm.messages import (
    AssistantMessage,
    Completion,
    Expected,
    FunctionCall,
    Message,
    ToolCall,
    cut_off_problem,
    sendable_arguments,
)
from bugquarry.llm.usage import read_usage

PATH = "/responses"
ResponseItem = dict[str, Any]


class _ContentPart(BaseModel):
    text: str | None = None
    refusal: str | None = None


class _OutputItem(BaseModel):
    type: str
    content: list[_ContentPart] | None = None


class _Incomplete(BaseModel):
    reason: str | None = None


class _ResponsesBody(BaseModel):
    output: list[ResponseItem]
    status: str | None = None
    incomplete_details: _Incomplete | None = None
    error: Any = None
    usage: Any = None
    model: Any = None


def request_for(
    messages: list[Message], expected: Expected, max_tokens: int, fields: dict[str, Any]
) -> dict[str, Any]:
    """Return the body of a request that includes the user's own `fields`."""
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
        schema = {"name": expected.schema["title"], "schema": expected.schema, "strict": True}
        request["text"] = request.get("text", {}) | {"format": {"type": "json_schema"} | schema}
    items = [item for message in messages for item in _items_of(message)]
    for index, item in enumerate(items):
        if item["type"] == "function_call":
            items[index] = item | {
                "arguments": sendable_arguments(FunctionCall.model_validate(item).arguments)
            }
    return request | {"input": items, "max_output_tokens": max_tokens}


def _items_of(message: Message) -> list[ResponseItem]:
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


def read_reply(content: bytes, max_tokens: int) -> Completion:
    """Return the completion. Raise `CallFailed` if it was withheld, or else a `ValueError`."""
    body = _ResponsesBody.model_validate_json(content)
    usage = read_usage(body.usage)
    if body.error or body.status in ("failed", "cancelled"):
        text = error_text(body.error) or "no cause was given"
        raise CallFailed(f"its reply ended in an error: {text}", billed=True, usage=usage)
    reason = body.incomplete_details.reason if body.incomplete_details else None
    items = [_OutputItem.model_validate(item) for item in body.output]
    parts = [part for item in items if item.type == "message" for part in item.content or []]
    refusal = "".join(part.refusal or "" for part in parts)
    if refusal or reason == "content_filter":
        raise CallFailed.withheld(refusal or "content_filter", usage)

    kept = [_to_send_back(item) for item in body.output if _can_be_sent_back(item)]
    calls = [
        ToolCall(id=item["call_id"], function=FunctionCall.model_validate(item))
        for item in kept
        if item["type"] == "function_call"
    ]
    text = "".join(part.text or "" for part in parts)
    # Reasoning is refused unless what it led to follows it.
    message = AssistantMessage(
        content=text, tool_calls=calls, response_items=kept if calls or text else None
    )

    problem = None
    # Ollama and llama.cpp call a reply completed though it met the limit.
    if reason == "max_output_tokens" or (usage and usage.completion_tokens >= max_tokens):
        problem = cut_off_problem(max_tokens)
    elif body.status == "incomplete":
        problem = f"the server ended it early ({reason or 'no cause was given'})"
    model = body.model if isinstance(body.model, str) else None
    return Completion(message, usage, model, problem)


def _can_be_sent_back(item: ResponseItem) -> bool:
    """Return whether a later request may hold the item. Reasoning needs more than an id."""
    if item["type"] == "reasoning":
        return any(item.get(name) for name in ("encrypted_content", "content", "signature"))
    return item["type"] in ("message", "function_call")


def _to_send_back(item: ResponseItem) -> ResponseItem:
    kept = {name: value for name, value in item.items() if value is not None}
    if item["type"] == "function_call" and not item.get("call_id"):
        kept["call_id"] = f"call_{uuid.uuid4().hex[:24]}"
    return kept
