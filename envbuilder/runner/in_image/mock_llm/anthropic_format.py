"""Anthropic's wire format for messages."""

from __future__ import annotations

from typing import Iterator, NamedTuple

from envbuilder.runner.in_image.mock_llm.message import (
    INPUT_TOKENS,
    OUTPUT_TOKENS,
    Formatted,
    Json,
    MockMessage,
    arguments_text,
)


class _ContentBlock(NamedTuple):
    whole: Json
    empty: Json
    """The block as a stream starts it, before the deltas fill it."""
    deltas: list[Json]


def message_body(message: MockMessage) -> Formatted:
    """Return a message as `/messages` gives it."""
    blocks = list(_content_blocks(message))
    usage = {"input_tokens": INPUT_TOKENS, "output_tokens": OUTPUT_TOKENS}
    start = {
        "id": f"msg_{message.number}",
        "type": "message",
        "role": "assistant",
        "model": message.model,
    }
    stop = {"stop_reason": "tool_use" if message.tool_calls else "end_turn", "stop_sequence": None}
    events: list[Json] = [
        {"type": "message_start", "message": {**start, "content": [], "usage": usage}}
    ]
    for index, block in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": block.empty})
        for delta in block.deltas:
            events.append({"type": "content_block_delta", "index": index, "delta": delta})
        events.append({"type": "content_block_stop", "index": index})
    events.append({"type": "message_delta", "delta": stop, "usage": usage})
    events.append({"type": "message_stop"})
    content = [block.whole for block in blocks]
    return Formatted({**start, **stop, "content": content, "usage": usage}, events)


def _content_blocks(message: MockMessage) -> Iterator[_ContentBlock]:
    if message.text is not None:
        yield _ContentBlock(
            whole={"type": "text", "text": message.text},
            empty={"type": "text", "text": ""},
            deltas=[{"type": "text_delta", "text": piece} for piece in message.text_pieces()],
        )
    for call in message.tool_calls:
        tool_use = {"type": "tool_use", "id": call["id"], "name": call["name"]}
        yield _ContentBlock(
            whole={**tool_use, "input": call["arguments"]},
            empty={**tool_use, "input": {}},
            deltas=[{"type": "input_json_delta", "partial_json": arguments_text(call)}],
        )
