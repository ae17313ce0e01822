"""The model's tests that held, kept under the home so that verifying again needs no model."""

from pathlib import Path
from urllib.parse import quote

from bugquarry.files import write_whole
from bugquarry.records import Candidate, Judgement, Record
from envbuilder.amendment import Amendment
from envbuilder.environments import Environments


class Kept(Record):
    test: str
    amendments: list[Amendment]
    """Those that were made for the test."""
    judgement: Judgement | None


def keep(environments: Environments, kept: Kept) -> None:
    write_whole(_file(environments), kept.model_dump_json())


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
    return environments.engine.settings.home / "tests" / name
