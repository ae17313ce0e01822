"""The rules that a repository passes on its way to a track."""

import re
from datetime import datetime, timedelta

from bugquarry.git import Tree
from bugquarry.records import Profile, Track
from bugquarry.settings import Settings
from bugquarry.text import counted
from miners.clones.opening import glimpse
from miners.discovery.topics import suggests_agents
from miners.github.repos import Facts

_PROVIDERS = (
    r"openai|anthropic|litellm|ollama|groq|cohere|mistralai|dashscope|vertexai|llama_cpp"
    r"|google\.(genai|generativeai)|langchain[[:alnum:]_]*|langgraph|llama_index"
    r"|pydantic_ai|dspy|mcp|autogen[[:alnum:]_]*|crewai|smolagents|transformers|vllm"
)
_WORD_END = "([^[:alnum:]_]|$)"
_RUST_TEST = rf"#\[([a-z_]+::)?(test|rstest|test_case){_WORD_END}"
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests)\.py$")
_ASIDE = re.compile(r"(^|/)(tests?|examples?|docs?|scripts)/")
_MANIFEST = re.compile(r"([^/]+/){0,2}(pyproject\.toml|setup\.(py|cfg)|requirements\.txt)")


class Refused(Exception):
    """Why a repository does not enter."""


def check_files(facts: Facts, track: Track, settings: Settings) -> Profile | None:
    """What the repository judge must see, where it has a say."""
    with glimpse(facts.repo, settings) as tree:
        if track == "rust":
            if not tree.grep(_RUST_TEST, "*.rs"):
                raise Refused("it has no tests")
            return None
        if not tree.readme().strip():
            raise Refused("it has no README")
        if not any(map(_PYTHON_TEST.search, tree.paths)):
            raise Refused("it has no tests")
        return profile_of(facts.repo, facts.description, tree)


def check_facts(facts: Facts, now: datetime, settings: Settings) -> Track:
    """These come first, as only what passes them is fetched."""
    track: Track = "rust" if facts.language == "Rust" else "harness"
    stars = settings.rust_stars if track == "rust" else settings.agent_stars
    active = facts.pushed_at and now - facts.pushed_at <= timedelta(days=settings.active_days)
    words = " ".join([facts.repo, facts.description, *facts.topics, facts.readme or ""])
    gates = {
        "it is private": facts.private,
        "it is a fork": facts.fork,
        "it is archived": facts.archived,
        f"its language is {facts.language or 'unknown'}": (
            track == "harness" and "Python" not in (facts.language, *facts.languages)
        ),
        f"it has {counted(facts.stars, 'star')}, and needs {stars}": facts.stars < stars,
        f"it has had no push for {settings.active_days:g} days": not active,
        "it takes no issues": not facts.has_issues,
        f"it is larger than max_repo_mb ({settings.max_repo_mb:g})": (
            facts.megabytes > settings.max_repo_mb
        ),
        "its README and description mention no model or agent": (
            track == "harness" and "\n" in (facts.readme or "") and not suggests_agents(words)
        ),
    }
    for reason, fails in gates.items():
        if fails:
            raise Refused(reason)
    return track


def profile_of(repo: str, description: str, tree: Tree) -> Profile:
    imports = tree.grep(f"^[[:space:]]*(from|import) ({_PROVIDERS}){_WORD_END}", "*.py")
    manifests = sorted(filter(_MANIFEST.fullmatch, tree.paths), key=len)[:3]
    return Profile(
        repo=repo,
        description=description,
        readme=tree.readme(),
        dependencies="\n\n".join(f"{path}:\n{tree.read(path)}" for path in manifests),
        paths=sorted(
            (path for path in tree.paths if path.endswith((".py", ".ipynb"))),
            key=lambda path: (bool(_ASIDE.search(path)), path.count("/"), path),
        ),
        providers=sorted({re.sub(r"\W$", "", line.split()[1]) for _, line in imports}),
    )
