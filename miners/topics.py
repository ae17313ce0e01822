"""Words that suggest what a repository is about, before anyone has looked inside."""

import re

AGENT_WORDS = re.compile(
    r"(?i)agent|gpt|openai|anthropic|claude|gemini|ollama|langchain|language.model|chat.?bot"
    r"|(?<![a-z])(llms?|mcp|rag|ai)(?![a-z])"
)
RUST_WORDS = re.compile(r"(?i)(?<![a-z])(rust|rs|cargo|crates?|tokio|panicked)(?![a-z])")
