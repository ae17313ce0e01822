"""What discovery looks for in a Python repository, before any of its fixes is mined."""

import re

from bugquarry.git import Tree
from envbuilder.languages.protocols import CodeSummary

_PROVIDERS = (
    r"openai|anthropic|litellm|ollama|groq|cohere|mistralai|dashscope|vertexai|llama_cpp"
    r"|google\.(genai|generativeai)|langchain[[:alnum:]_]*|langgraph|llama_index"
    r"|pydantic_ai|dspy|mcp|autogen[[:alnum:]_]*|crewai|smolagents|transformers|vllm"
)
_PROVIDER_IMPORT = f"^[[:space:]]*(from|import) ({_PROVIDERS})([^[:alnum:]_]|$)"
_TEST_FILE = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests)\.py$")
_MANIFEST = re.compile(r"([^/]+/){0,2}(pyproject\.toml|setup\.(py|cfg)|requirements\.txt)")


def has_tests(tree: Tree) -> bool:
    """Return whether any file is named as a test module."""
    return any(_TEST_FILE.search(path) for path in tree.paths)


def summarize_code(tree: Tree) -> CodeSummary:
    """Return the manifests, the modules and notebooks, and the imported model SDKs."""
    providers = set()
    for _, statement in tree.grep(_PROVIDER_IMPORT, "*.py"):
        module = statement.split()[1]
        providers.add(re.sub(r"\W$", "", module))
    return CodeSummary(
        manifests=[path for path in tree.paths if _MANIFEST.fullmatch(path)],
        paths=[path for path in tree.paths if path.endswith((".py", ".ipynb"))],
        providers=providers,
    )
