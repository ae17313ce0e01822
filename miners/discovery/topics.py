"""Words that suggest what a repository is about, before anyone has looked inside."""

import re

_AGENT_PARTS = b"agent|gpt|openai|anthropic|claude|gemini|ollama|langchain|language model|chat ?bot"
_AGENT_WORDS = frozenset(b"llm llms mcp rag ai".split())
_ANY_WORDS = _AGENT_WORDS | frozenset(b"rust rs cargo crate crates tokio panicked".split())
_LETTERS = re.sub(rb"[^a-z]", b" ", bytes(range(256)).lower())
"""A table that lowers letters and blanks all else."""
_find_part = re.compile(_AGENT_PARTS).search


def suggests_agents(text: str) -> bool:
    return _mentions(text, _AGENT_WORDS)


def suggests_a_topic(text: str) -> bool:
    """Agents or Rust."""
    return _mentions(text, _ANY_WORDS)


def _mentions(text: str, words: frozenset[bytes]) -> bool:
    plain = text.encode("ascii", "replace").translate(_LETTERS)
    return bool(_find_part(plain)) or not words.isdisjoint(plain.split())
