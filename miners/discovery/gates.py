"""The gates: the rules that a repository must pass before it is tracked."""

import re
from datetime import datetime, timedelta

from bugquarry.git import Tree
from bugquarry.records import Profile, Track
from bugquarry.settings import Settings
from bugquarry.text import counted
from miners.clones.opening import glimpse
from miners.github.repos import RepoMetadata
from miners.topics import suggests_agents

_PROVIDERS = (
    r"openai|anthropic|litellm|ollama|groq|cohere|mistralai|dashscope|vertexai|llama_cpp"
    r"|google\.(genai|generativeai)|langchain[[:alnum:]_]*|langgraph|llama_index"
    r"|pydantic_ai|dspy|mcp|autogen[[:alnum:]_]*|crewai|smolagents|transformers|vllm"
)
_WORD_END = "([^[:alnum:]_]|$)"
_RUST_TEST = rf"#\[([a-z_]+::)?(test|rstest|test_case){_WORD_END}"
_PYTHON_TEST = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests)\.py$")
_SIDE_FOLDER = re.compile(r"(^|/)(tests?|examples?|docs?|scripts)/")
_MANIFEST = re.compile(r"([^/]+/){0,2}(pyproject\.toml|setup\.(py|cfg)|requirements\.txt)")


class GateFailed(Exception):
    """A repository fails a gate. The message says which."""


def check_files(metadata: RepoMetadata, track: Track, settings: Settings) -> Profile | None:
    """Fetch the newest files, and raise `GateFailed` if tests or a README are missing.

    Return the profile for the repository judge, or None on the Rust track, which has no judge.
    """
    with glimpse(metadata.repo, settings) as tree:
        if track == "rust":
            if not tree.grep(_RUST_TEST, "*.rs"):
                raise GateFailed("it has no tests")
            return None
        if not tree.readme().strip():
            raise GateFailed("it has no README")
        if not any(map(_PYTHON_TEST.search, tree.paths)):
            raise GateFailed("it has no tests")
        return profile_of(metadata.repo, metadata.description, tree)


def check_metadata(metadata: RepoMetadata, now: datetime, settings: Settings) -> Track:
    """Return the track that a repository would join, or raise `GateFailed`. Nothing is fetched."""
    track: Track = "harness"
    min_stars = settings.agent_stars
    if metadata.language == "Rust":
        track = "rust"
        min_stars = settings.rust_stars

    if metadata.private:
        raise GateFailed("it is private")
    if metadata.fork:
        raise GateFailed("it is a fork")
    if metadata.archived:
        raise GateFailed("it is archived")
    if track == "harness" and "Python" not in (metadata.language, *metadata.languages):
        raise GateFailed(f"its language is {metadata.language or 'unknown'}")
    if metadata.stars < min_stars:
        raise GateFailed(f"it has {counted(metadata.stars, 'star')}, and needs {min_stars}")
    if not metadata.pushed_at or now - metadata.pushed_at > timedelta(days=settings.active_days):
        raise GateFailed(f"it has had no push for {settings.active_days:g} days")
    if not metadata.has_issues:
        raise GateFailed("it takes no issues")
    if metadata.megabytes > settings.max_repo_mb:
        raise GateFailed(f"it is larger than max_repo_mb ({settings.max_repo_mb:g})")
    if track == "harness" and _is_off_topic(metadata):
        raise GateFailed("its README and description mention no model or agent")
    return track


def profile_of(repo: str, description: str, tree: Tree) -> Profile:
    """Return what the repository judge is shown: the README, dependencies, paths and imports."""
    imports = tree.grep(f"^[[:space:]]*(from|import) ({_PROVIDERS}){_WORD_END}", "*.py")
    manifests = sorted(filter(_MANIFEST.fullmatch, tree.paths), key=len)[:3]
    python_files = [path for path in tree.paths if path.endswith((".py", ".ipynb"))]
    return Profile(
        repo=repo,
        description=description,
        readme=tree.readme(),
        dependencies="\n\n".join(f"{path}:\n{tree.read(path)}" for path in manifests),
        paths=sorted(python_files, key=_main_code_first),
        providers=sorted({re.sub(r"\W$", "", line.split()[1]) for _, line in imports}),
    )


def _is_off_topic(metadata: RepoMetadata) -> bool:
    """Return whether nothing mentions agents. A README of one line is too little to tell."""
    readme = metadata.readme or ""
    if "\n" not in readme:
        return False
    words = " ".join([metadata.repo, metadata.description, *metadata.topics, readme])
    return not suggests_agents(words)


def _main_code_first(path: str) -> tuple[bool, int, str]:
    return bool(_SIDE_FOLDER.search(path)), path.count("/"), path
