"""Guessing from a few words what a repository is about, before it is fetched."""

import re
from collections.abc import Iterable

_AGENT_SUBSTRING = re.compile(
    b"agent|gpt|openai|anthropic|claude|gemini|ollama|langchain|language model|chat ?bot"
)
_AGENT_WORDS = frozenset(b"llm llms mcp rag ai".split())
_ONLY_LOWER_CASE = re.sub(rb"[^a-z]", b" ", bytes(range(256)).lower())
"""A table for `bytes.translate`: letters become lower case, and all else becomes a space."""


class TopicMatcher:
    """Finds mentions of language models, of agents, or of any further words that it is given."""

    def __init__(self, further_words: Iterable[str] = ()) -> None:
        self._words = _AGENT_WORDS | {word.encode() for word in further_words}

    def matches(self, text: str) -> bool:
        """Return whether the text mentions one of the topics."""
        letters = text.encode("ascii", "replace").translate(_ONLY_LOWER_CASE)
        return bool(_AGENT_SUBSTRING.search(letters)) or not self._words.isdisjoint(letters.split())
