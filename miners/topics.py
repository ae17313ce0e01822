"""Guessing from a few words what a repository is about, before it is fetched."""

import re

_AGENT_SUBSTRING = re.compile(
    b"agent|gpt|openai|anthropic|claude|gemini|ollama|langchain|language model|chat ?bot"
)
_AGENT_WORDS = frozenset(b"llm llms mcp rag ai".split())
_RUST_WORDS = frozenset(b"rust rs cargo crate crates tokio panicked".split())
_AGENT_OR_RUST_WORDS = _AGENT_WORDS | _RUST_WORDS
_ONLY_LOWER_CASE = re.sub(rb"[^a-z]", b" ", bytes(range(256)).lower())
"""A table for `bytes.translate`: letters become lower case, and all else becomes a space."""


def suggests_agents(text: str) -> bool:
    """Return whether the text mentions language models or agents."""
    return _mentions(text, _AGENT_WORDS)


def suggests_agents_or_rust(text: str) -> bool:
    """Return whether the text mentions language models, agents or Rust."""
    return _mentions(text, _AGENT_OR_RUST_WORDS)


def _mentions(text: str, words: frozenset[bytes]) -> bool:
    letters = text.encode("ascii", "replace").translate(_ONLY_LOWER_CASE)
    return bool(_AGENT_SUBSTRING.search(letters)) or not words.isdisjoint(letters.split())
