"""The model's tests that held, kept under the home so that verifying again needs no model."""

from pathlib import Path
from urllib.parse import quote

from bugquarry.files import atomic_write
from bugquarry.records import Candidate, Judgement, Record
from envbuilder.build.builder import Environments
from envbuilder.languages.environment_patch import EnvironmentPatch


class Kept(Record):
    test: str
    environment_patches: list[EnvironmentPatch]
    """Those that were made for the test."""
    judgement: Judgement | None


def keep(environments: Environments, kept: Kept) -> None:
    atomic_write(_file(environments), kept.model_dump_json())


def kept_for(environments: Environments) -> Kept | None:
    try:
        return Kept.model_validate_json(_file(environments).read_bytes())
    except (OSError, ValueError):
        return None


def note_patterns(candidate: Candidate) -> list[str]:
    """Globs for all the files under the home that an attempt reads or writes."""
    name, repo = quote(candidate.instance_id, safe=""), candidate.repo.replace("/", "__")
    kept = f"tests/{name}-{candidate.fix_commit[:12]}.json"
    return [kept, f"transcripts/{name}/*", f"environments/{repo}/**/*"]


def _file(environments: Environments) -> Path:
    candidate = environments.candidate
    name = quote(f"{candidate.instance_id}-{candidate.fix_commit[:12]}.json", safe="")
    return environments.docker.settings.home / "tests" / name
