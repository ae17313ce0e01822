"""Reading what a call used, out of the `usage` of either API."""

import json
import math
from typing import Any

from bugquarry.llm.messages import Completion, Expected, Message, Usage

_BYTES_PER_TOKEN = 3


def read_usage(given: Any) -> Usage | None:
    """Return the usage that a server reports, or None if it counts nothing."""
    prompt = _number(given, "prompt_tokens") or _number(given, "input_tokens")
    if not prompt:
        return None
    written = _number(given, "completion_tokens") or _number(given, "output_tokens") or 0
    total = _number(given, "total_tokens") or 0
    details = given.get("prompt_tokens_details") or given.get("input_tokens_details")
    cache_read = min(_number(details, "cached_tokens") or 0, prompt)
    cache_write = min(_number(details, "cache_write_tokens") or 0, prompt - cache_read)
    usage = Usage(
        prompt_tokens=int(prompt),
        # Gemini and xAI count thinking only in the total.
        completion_tokens=int(max(written, total - prompt)),
        cache_read_tokens=int(cache_read),
        cache_write_tokens=int(cache_write),
    )
    return usage.model_copy(update=_charges(given))


def _charges(given: dict[str, Any]) -> dict[str, float]:
    """Return the `cost` or the `fee` that the server states, if any.

    With the user's own key, OpenRouter's `cost` is its fee, and the provider bills the rest.
    """
    cost = _number(given, "cost")
    upstream = _number(given.get("cost_details"), "upstream_inference_cost")
    if cost is None:
        return {}
    # Without such a key, the upstream cost is a part of `cost`.
    if given.get("is_byok") is False or upstream == cost:
        return {"cost": cost}
    if given.get("is_byok") and not upstream:
        return {"fee": cost}
    return {"cost": cost + (upstream or 0)}


def _number(table: Any, name: str) -> float | None:
    value = table.get(name) if isinstance(table, dict) else None
    if isinstance(value, int | float) and 0 <= value < math.inf:
        return value
    return None


def max_prompt_tokens(messages: list[Message], expected: Expected) -> int:
    """Return a bound on a prompt's tokens. No tokenizer makes more tokens than there are bytes.

    The server has counted a conversation as far as its last reply, so only the rest is bounded.
    """
    counted, rest = split_at_last_reply(messages)
    known = counted.prompt_tokens + counted.completion_tokens if counted else 0
    return known + _size([rest, expected])


def split_at_last_reply(messages: list[Message]) -> tuple[Usage | None, list[Message]]:
    """Return the usage of a conversation's last reply, and the messages that follow it."""
    for index in reversed(range(len(messages))):
        if "usage" in messages[index]:
            return Usage.model_validate(messages[index]["usage"]), messages[index + 1 :]
    return None, messages


def guess_usage(messages: list[Message], expected: Expected, completion: Completion) -> Usage:
    """Return an estimate from the sizes of the texts, for a server that counts nothing."""
    written = completion.message.model_dump(exclude_none=True)
    return Usage(
        prompt_tokens=_size([messages, expected]) // _BYTES_PER_TOKEN,
        completion_tokens=_size(written) // _BYTES_PER_TOKEN,
    )


def _size(value: object) -> int:
    return len(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
