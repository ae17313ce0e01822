"""One scripted reply, in the wire format of whichever API was asked."""

from __future__ import annotations

import base64
import itertools
import json
import struct
from typing import Any, Dict, Iterator, NamedTuple

from envbuilder.runner.in_image.mock_llm_defaults import unscripted_text, vector

Json = Dict[str, Any]
_NUMBERS = itertools.count(1)
_READ, _WRITTEN = 10, 5
"""The tokens that every answer says it took."""
_ERRORS = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}


class Said(NamedTuple):
    number: int
    model: str
    text: str | None
    calls: list[Json]

    def pieces(self) -> list[str]:
        """A stream brings the text in more than one part."""
        text = self.text or ""
        return [piece for piece in (text[: len(text) // 2], text[len(text) // 2 :]) if piece]


def generates(path: str) -> bool:
    return path.split("?")[0].endswith(tuple(_DIALECTS))


def answer(path: str, body: Json, reply: Json) -> tuple[int, str, str]:
    """The status, the content type and the text."""
    route, status = path.split("?")[0], reply.get("status", 500 if "error" in reply else 200)
    dialect = next((each for ending, each in _DIALECTS.items() if route.endswith(ending)), None)
    if "body" in reply:
        whole = reply["body"]
    elif status != 200:
        whole = _error(status, reply.get("error", "a scripted error"))
    elif dialect:
        whole, events = dialect(_said(body, reply))
        if body.get("stream") or route.endswith(":streamGenerateContent"):
            lines = (f"event: {e['type']}\n" if "type" in e else "" for e in events)
            text = "".join(f"{line}data: {json.dumps(e)}\n\n" for line, e in zip(lines, events))
            ending = "data: [DONE]\n\n" if route.endswith("/completions") else ""
            return status, "text/event-stream", text + ending
    elif not (whole := _other(route, body)):
        status, whole = 404, _error(404, f"The stand-in does not serve {route}")
    return status, "application/json", json.dumps(whole)


def _said(body: Json, reply: Json) -> Said:
    given = reply.get("tool_calls", [])
    calls = [{"id": f"call_{next(_NUMBERS)}", "arguments": {}, **call} for call in given]
    text = reply.get("text", None if calls else unscripted_text(body))
    return Said(next(_NUMBERS), body.get("model", "stand-in"), text, calls)


def _arguments(call: Json) -> str:
    """A string goes as it is, so that a test can send arguments that are no JSON."""
    given = call["arguments"]
    return given if isinstance(given, str) else json.dumps(given)


def _error(status: int, message: str) -> Json:
    kind = _ERRORS.get(status, "invalid_request_error" if status < 500 else "api_error")
    return {"type": "error", "error": {"type": kind, "message": message, "code": status}}


def _openai(said: Said, kind: str, **choice: Any) -> Json:
    whole = {"id": f"chat_{said.number}", "object": kind, "created": 1, "model": said.model}
    if choice["finish_reason"]:
        counts = {"prompt_tokens": _READ, "completion_tokens": _WRITTEN}
        whole["usage"] = {**counts, "total_tokens": _READ + _WRITTEN}
    return {**whole, "choices": [{"index": 0, **choice}]}


def _chat(said: Said) -> tuple[Json, list[Json]]:
    calls = [
        {
            "index": index,
            "id": call["id"],
            "type": "function",
            "function": {"name": call["name"], "arguments": _arguments(call)},
        }
        for index, call in enumerate(said.calls)
    ]
    message = {
        "role": "assistant",
        "content": said.text,
        **({"tool_calls": calls} if calls else {}),
    }
    why = "tool_calls" if calls else "stop"
    deltas: list[Json] = [{"role": "assistant", "content": ""}]
    deltas += [{"content": piece} for piece in said.pieces()]
    deltas += [{"tool_calls": [call]} for call in calls]
    events = [
        _openai(said, "chat.completion.chunk", delta=delta, finish_reason=None if delta else why)
        for delta in [*deltas, {}]
    ]
    return _openai(said, "chat.completion", message=message, finish_reason=why), events


def _completion(said: Said) -> tuple[Json, list[Json]]:
    whole = _openai(said, "text_completion", text=said.text, finish_reason="stop")
    return whole, [whole]


def _responses(said: Said) -> tuple[Json, list[Json]]:
    part: Json = {"type": "output_text", "text": said.text, "annotations": [], "logprobs": []}
    message = {
        "type": "message",
        "id": f"msg_{said.number}",
        "role": "assistant",
        "content": [part],
    }
    calls = [
        {**call, "type": "function_call", "call_id": call["id"], "arguments": _arguments(call)}
        for call in said.calls
    ]
    items = calls if said.text is None else [message, *calls]
    whole: Json = {
        "id": f"resp_{said.number}",
        "object": "response",
        "created_at": 1,
        "model": said.model,
        "status": "completed",
        "parallel_tool_calls": True,
        "tool_choice": "auto",
        "tools": [],
        "output": [{**item, "status": "completed"} for item in items],
        "usage": {
            "input_tokens": _READ,
            "output_tokens": _WRITTEN,
            "total_tokens": _READ + _WRITTEN,
            "input_tokens_details": {"cached_tokens": 0},
            "output_tokens_details": {"reasoning_tokens": 0},
        },
    }

    def steps() -> Iterator[tuple[str, Json]]:
        yield "created", {"response": {**whole, "status": "in_progress", "output": []}}
        for index, item in enumerate(whole["output"]):
            at = {"output_index": index, "item_id": item["id"], "content_index": 0}
            if item["type"] == "message":
                yield "output_item.added", {**at, "item": {**item, "content": []}}
                yield "content_part.added", {**at, "part": {**part, "text": ""}}
                for piece in said.pieces():
                    yield "output_text.delta", {**at, "delta": piece, "logprobs": []}
                yield "output_text.done", {**at, "text": said.text, "logprobs": []}
                yield "content_part.done", {**at, "part": part}
            else:
                yield "output_item.added", {**at, "item": {**item, "arguments": ""}}
                yield "function_call_arguments.delta", {**at, "delta": item["arguments"]}
                yield "function_call_arguments.done", {**at, "arguments": item["arguments"]}
            yield "output_item.done", {**at, "item": item}
        yield "completed", {"response": whole}

    return whole, [
        {"type": f"response.{name}", "sequence_number": number, **fields}
        for number, (name, fields) in enumerate(steps())
    ]


def _messages(said: Said) -> tuple[Json, list[Json]]:
    blocks: list[tuple[Json, list[Json]]] = []
    if said.text is not None:
        deltas = [{"type": "text_delta", "text": piece} for piece in said.pieces()]
        blocks.append(({"type": "text", "text": said.text}, deltas))
    for call in said.calls:
        use = {"type": "tool_use", "id": call["id"], "name": call["name"]}
        deltas = [{"type": "input_json_delta", "partial_json": _arguments(call)}]
        blocks.append(({**use, "input": call["arguments"]}, deltas))
    usage = {"input_tokens": _READ, "output_tokens": _WRITTEN}
    start = {
        "id": f"msg_{said.number}",
        "type": "message",
        "role": "assistant",
        "model": said.model,
    }
    stop = {"stop_reason": "tool_use" if said.calls else "end_turn", "stop_sequence": None}
    events: list[Json] = [
        {"type": "message_start", "message": {**start, "content": [], "usage": usage}}
    ]
    for index, (block, deltas) in enumerate(blocks):
        empty = {**block, "text": ""} if "text" in block else {**block, "input": {}}
        events.append({"type": "content_block_start", "index": index, "content_block": empty})
        events += [{"type": "content_block_delta", "index": index, "delta": d} for d in deltas]
        events.append({"type": "content_block_stop", "index": index})
    events += [{"type": "message_delta", "delta": stop, "usage": usage}, {"type": "message_stop"}]
    return {**start, **stop, "content": [block for block, _ in blocks], "usage": usage}, events


def _gemini(said: Said) -> tuple[Json, list[Json]]:
    def content(parts: list[Json], **ending: str) -> Json:
        counts = {"promptTokenCount": _READ, "candidatesTokenCount": _WRITTEN}
        return {
            "candidates": [{"content": {"role": "model", "parts": parts}, "index": 0, **ending}],
            "usageMetadata": {**counts, "totalTokenCount": _READ + _WRITTEN},
        }

    calls = [{"functionCall": {"name": c["name"], "args": c["arguments"]}} for c in said.calls]
    text: list[Json] = [] if said.text is None else [{"text": said.text}]
    pieces: list[Json] = [{"text": piece} for piece in said.pieces()]
    events = [content([piece]) for piece in pieces[:-1]]
    events.append(content(pieces[-1:] + calls, finishReason="STOP"))
    return content(text + calls, finishReason="STOP"), events


def _other(route: str, body: Json) -> Json:
    if route.endswith("/embeddings"):
        given = body["input"]
        texts = [given] if isinstance(given, str) or isinstance(given[0], int) else given
        size = body.get("dimensions") or (3072 if "3-large" in body.get("model", "") else 1536)
        vectors: list[Any] = [vector(text, size) for text in texts]
        if body.get("encoding_format") == "base64":
            vectors = [base64.b64encode(struct.pack(f"<{size}f", *v)).decode() for v in vectors]
        data = [{"object": "embedding", "index": n, "embedding": v} for n, v in enumerate(vectors)]
        usage = {"prompt_tokens": _READ, "total_tokens": _READ}
        return {"object": "list", "model": body.get("model"), "data": data, "usage": usage}
    if route.endswith(":batchEmbedContents"):
        each = (_other(":embedContent", request) for request in body["requests"])
        return {"embeddings": [one["embedding"] for one in each]}
    if route.endswith(":embedContent"):
        values = vector(body["content"], body.get("outputDimensionality") or 768)
        return {"embedding": {"values": values}}
    if route.endswith(("/count_tokens", ":countTokens")):
        return {"input_tokens": _READ, "totalTokens": _READ}
    if route.endswith("/models"):
        return {"object": "list", "data": [{"id": "stand-in", "object": "model"}]}
    return {}


_DIALECTS = {
    "/chat/completions": _chat,
    "/completions": _completion,
    "/responses": _responses,
    "/messages": _messages,
    ":generateContent": _gemini,
    ":streamGenerateContent": _gemini,
}
