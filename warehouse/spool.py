"""Finished work, written whole to a folder, so that no worker waits for the database."""

import json
import time
import uuid
from collections.abc import Iterable
from pathlib import Path

from bugquarry.errors import BugquarryError
from bugquarry.files import atomic_write
from bugquarry.progress import reporter
from bugquarry.records import (
    ArchiveHour,
    Grade,
    Hint,
    Judgement,
    LlmCall,
    Published,
    Recheck,
    Record,
    Repo,
    Result,
    Submission,
    WinSample,
)

FORMAT = 5


class Batch(Record):
    format: int = FORMAT
    repos: list[Repo] = []
    """These enter the pool unless they are in it."""
    repo_updates: list[Repo] = []
    results: list[Result] = []
    hours: list[ArchiveHour] = []
    hints: list[Hint] = []
    llm_calls: list[LlmCall] = []
    judgements: list[Judgement] = []
    replaced_grades: list[str] = []
    """Their keys."""
    grades: list[Grade] = []
    submissions: list[Submission] = []
    published: list[Published] = []
    rechecks: list[Recheck] = []
    win_samples: list[WinSample] = []
    releases: list[str] = []
    """The versions of releases that the warehouse is as new as."""


def put(home: Path, results: Iterable[Result] = (), **others: Iterable[Record | str]) -> None:
    """The keywords are `Batch`'s fields. All of one call is stored, or none."""
    batch = Batch.model_validate({"results": results, **others})
    name = f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.json"
    atomic_write(home / "spool" / name, batch.model_dump_json())


def waiting(home: Path) -> list[Path]:
    """Oldest first."""
    return sorted((home / "spool").glob("*.json"))


def read(file: Path) -> Batch | None:
    """A damaged file is set aside. Its candidates are still pending, and are built again."""
    try:
        content = json.loads(file.read_bytes())
        if content["format"] > FORMAT:
            raise BugquarryError(f"{file} is from a newer Bugquarry. Upgrade this one.")
        for repo in content["repos"] if content["format"] == 1 else ():
            repo["status"] = "named"  # Format 1 called these tracked, before any was swept.
        for recheck in content.get("rechecks", ()) if content["format"] < 5 else ():
            recheck["withdrawn"] = recheck["outcome"] not in ("verified", "error")
        return Batch.model_validate(content)
    except (ValueError, KeyError, TypeError):
        aside = file.rename(file.with_suffix(".damaged"))
        reporter.get().say(f"A spool file cannot be read, and is kept as {aside}.")
        return None
