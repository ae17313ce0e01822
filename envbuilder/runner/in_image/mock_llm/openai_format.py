"""OpenAI's wire formats: chat completions, completions, responses, embeddings and models."""

from __future__ import annotations

import base64
import struct
from typing import Any, Iterator

from envbuilder.runner.in_image.mock_llm.defaults import embedding_of
from envbuilder.runner.in_image.mock_llm.message import (
    INPUT_TOKENS,
    MODEL_NAME,
    OUTPUT_TOKENS,
    TOTAL_TOKENS,
    Formatted,
    Json,
    MockMessage,
    arguments_text,
)


def chat_completion(message: MockMessage) -> Formatted:
    """Return a message as `/chat/completions` gives it."""
    calls = []
    for index, call in enumerate(message.tool_calls):
        function = {"name": call["name"], "arguments": arguments_text(call)}
        calls.append({"index": index, "id": call["id"], "type": "function", "function": function})
    whole: Json = {"role": "assistant", "content": message.text}
    reason = "stop"
    if calls:
        whole["tool_calls"] = calls
        reason = "tool_calls"
    deltas: list[Json] = [{"role": "assistant", "content": ""}]
    deltas += [{"content": piece} for piece in message.text_pieces()]
    deltas += [{"tool_calls": [call]} for call in calls]
    chunk = "chat.completion.chunk"
    events = [_completion(message, chunk, {"delta": delta}, None) for delta in deltas]
    events.append(_completion(message, chunk, {"delta": {}}, reason))
    return Formatted(_completion(message, "chat.completion", {"message": whole}, reason), events)


def text_completion(message: MockMessage) -> Formatted:
    """Return a message as the older `/completions` gives it."""
    body = _completion(message, "text_completion", {"text": message.text}, "stop")
    return Formatted(body, [body])


def _completion(message: MockMessage, kind: str, choice: Json, finish_reason: str | None) -> Json:
    body = {"id": f"chat_{message.number}", "object": kind, "created": 1, "model": message.model}
    if finish_reason:
        body["usage"] = {
            "prompt_tokens": INPUT_TOKENS,
            "completion_tokens": OUTPUT_TOKENS,
            "total_tokens": TOTAL_TOKENS,
        }
    body["choices"] = [{"index": 0, **choice, "finish_reason": finish_reason}]
    return body


def response(message: MockMessage) -> Formatted:
    """Return a message as `/responses` gives it."""
    body = {
        "id": f"resp_{message.number}",
        "object": "response",
        "created_at": 1,
        "model": message.model,
        "status": "completed",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "output": [{**item, "status": "completed"} for item in _output_items(message)],
        "usage": {
            "input_tokens": INPUT_TOKENS,
            "output_tokens": OUTPUT_TOKENS,
            "total_tokens": TOTAL_TOKENS,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }
    events = []
    for number, (name, fields) in enumerate(_response_events(message, body)):
        events.append({"type": f"response.{name}", "sequence_number": number, **fields})
    return Formatted(body, events)


def _output_items(message: MockMessage) -> Iterator[Json]:
    if message.text is not None:
        part = {"type": "output_text", "text": message.text, "annotations": [], "logprobs": []}
        item_id = f"msg_{message.number}"
        yield {"type": "message", "id": item_id, "role": "assistant", "content": [part]}
    for call in message.tool_calls:
        arguments = arguments_text(call)
        yield {**call, "type": "function_call", "call_id": call["id"], "arguments": arguments}


def _response_events(message: MockMessage, body: Json) -> Iterator[tuple[str, Json]]:
    """Yield the name and the fields of each event of a streamed response."""
    yield "created", {"response": {**body, "status": "in_progress", "output": []}}
    for index, item in enumerate(body["output"]):
        place = {"output_index": index, "item_id": item["id"], "content_index": 0}
        if item["type"] == "message":
            part = item["content"][0]
            yield "output_item.added", {**place, "item": {**item, "content": []}}
            yield "content_part.added", {**place, "part": {**part, "text": ""}}
            for piece in message.text_pieces():
                yield "output_text.delta", {**place, "delta": piece, "logprobs": []}
            yield "output_text.done", {**place, "text": message.text, "logprobs": []}
            yield "content_part.done", {**place, "part": part}
        else:
            yield "output_item.added", {**place, "item": {**item, "arguments": ""}}
            yield "function_call_arguments.delta", {**place, "delta": item["arguments"]}
            yield "function_call_arguments.done", {**place, "arguments": item["arguments"]}
        yield "output_item.done", {**place, "item": item}
    yield "completed", {"response": body}


def embeddings(request: Json) -> Json:
    """Return the body of `/embeddings`. An input is a text or a list of tokens."""
    inputs = request["input"]
    if isinstance(inputs, str) or isinstance(inputs[0], int):
        inputs = [inputs]
    usual_size = 3072 if "3-large" in (request.get("model") or "") else 1536
    size = request.get("dimensions") or usual_size
    data = []
    for index, text in enumerate(inputs):
        vector: Any = embedding_of(text, size)
        if request.get("encoding_format") == "base64":
            vector = base64.b64encode(struct.pack(f"<{size}f", *vector)).decode()
        data.append({"object": "embedding", "index": index, "embedding": vector})
    usage = {"prompt_tokens": INPUT_TOKENS, "total_tokens": INPUT_TOKENS}
    return {"object": "list", "model": request.get("model"), "data": data, "usage": usage}


def model_list() -> Json:
    """Return the body of `/models`."""
    return {"object": "list", "data": [{"id": MODEL_NAME, "object": "model"}]}
