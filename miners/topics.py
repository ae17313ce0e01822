"""Words that suggest what a repository is about, before anyone has looked inside."""

import re

_AGENT_PARTS = r"agent|gpt|openai|anthropic|claude|gemini|ollama|langchain|language.model|chat.?bot"
_AGENT_WORDS = frozenset(("llm", "llms", "mcp", "rag", "ai"))
_RUST_WORDS = frozenset(("rust", "rs", "cargo", "crate", "crates", "tokio", "panicked"))
_ANY_WORDS = _AGENT_WORDS | _RUST_WORDS
_find_part, _find_words = re.compile(_AGENT_PARTS).search, re.compile("[a-z]+").findall


def suggests_agents(text: str) -> bool:
    return _mentions(text.lower(), _AGENT_WORDS)


def suggests_a_topic(text: str) -> bool:
    """Agents or Rust."""
    return _mentions(text.lower(), _ANY_WORDS)


def _mentions(text: str, words: frozenset[str]) -> bool:
    return bool(_find_part(text)) or not words.isdisjoint(_find_words(text))
