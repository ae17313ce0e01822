"""Finding out whether a server cut a prompt in silence.

The server's count of a prompt's tokens can only raise the doubt, as we lack its tokenizer. What
settles it is the same prompt with some padding: if the count does not grow, text is being dropped.
"""

import re

from bugquarry.llm.messages import Message, Usage
from bugquarry.llm.usage import split_at_last_reply

PROBE_TOKENS = 16
"""The least that the Responses API takes."""

_PADDING = "\n\nThis only checks that you can be reached with all of a prompt:" + " 1 a" * 12
_MIN_GROWTH = 10
_MIN_CHARACTERS_PER_TOKEN = 2
_PIECE = re.compile(r"[^\w\s]?[^\W\d]+|\d{1,3}|[^\w\s]+")
"""Tokenizers split text at about these places first, so a piece seldom takes less than a token."""


def looks_cut(messages: list[Message], usage: Usage) -> bool:
    """Return whether the server counted fewer tokens than this prompt should have."""
    counted, rest = split_at_last_reply(messages)
    known = counted.prompt_tokens if counted else 0
    return usage.prompt_tokens < known + _min_tokens(rest)


def may_be_cut(messages: list[Message], usage: Usage) -> bool:
    """Return whether the count leaves any doubt. A first turn always does.

    A later turn loses the user's first message before any other, and its count falls by as much.
    """
    counted, rest = split_at_last_reply(messages)
    if not counted:
        return True
    added = sum(len(message["content"]) for message in rest) // _MIN_CHARACTERS_PER_TOKEN
    upper_bound = counted.prompt_tokens + counted.completion_tokens + added
    return usage.prompt_tokens <= upper_bound - _min_tokens([messages[_first_user_index(messages)]])


def padded(messages: list[Message]) -> list[Message]:
    """Return the messages with padding in the user's first, which is the first to be dropped."""
    first = _first_user_index(messages)
    longer = messages[first] | {"content": messages[first]["content"] + _PADDING}
    return [*messages[:first], longer, *messages[first + 1 :]]


def was_cut(plain: Usage, with_padding: Usage) -> bool:
    """Return whether padding the prompt failed to raise the server's count of its tokens."""
    return with_padding.prompt_tokens < plain.prompt_tokens + _MIN_GROWTH


def _first_user_index(messages: list[Message]) -> int:
    return next(index for index, message in enumerate(messages) if message["role"] == "user")


def _min_tokens(messages: list[Message]) -> int:
    return sum(len(_PIECE.findall(message["content"])) for message in messages)
