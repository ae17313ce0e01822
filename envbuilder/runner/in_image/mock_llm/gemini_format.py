"""Gemini's wire formats: generated content and embeddings."""

from __future__ import annotations

from envbuilder.runner.in_image.mock_llm.defaults import embedding_of
from envbuilder.runner.in_image.mock_llm.message import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    TOTAL_TOKENS,
    Formatted,
    Json,
    MockMessage,
)


def generated_content(message: MockMessage) -> Formatted:
    """Return a message as `:generateContent` and `:streamGenerateContent` give it."""
    calls: list[Json] = []
    for call in message.tool_calls:
        calls.append({"functionCall": {"name": call["name"], "args": call["arguments"]}})
    text: list[Json] = []
    if message.text is not None:
        text.append({"text": message.text})
    pieces: list[Json] = [{"text": piece} for piece in message.text_pieces()]
    events = [_content([piece], is_last=False) for piece in pieces[:-1]]
    events.append(_content(pieces[-1:] + calls, is_last=True))
    return Formatted(_content(text + calls, is_last=True), events)


def _content(parts: list[Json], *, is_last: bool) -> Json:
    candidate = {"content": {"role": "model", "parts": parts}, "index": 0}
    if is_last:
        candidate["finishReason"] = "STOP"
    usage = {
        "promptTokenCount": INPUT_TOKENS,
        "candidatesTokenCount": OUTPUT_TOKENS,
        "totalTokenCount": TOTAL_TOKENS,
    }
    return {"candidates": [candidate], "usageMetadata": usage}


def embedding(request: Json) -> Json:
    """Return the body of `:embedContent`."""
    size = request.get("outputDimensionality") or 768
    return {"embedding": {"values": embedding_of(request["content"], size)}}


def embedding_batch(request: Json) -> Json:
    """Return the body of `:batchEmbedContents`."""
    return {"embeddings": [embedding(part)["embedding"] for part in request["requests"]]}
