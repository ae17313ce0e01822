"""The spool: a folder of finished records, so that no writer has to wait for the database."""

import json
import time
import uuid
from collections.abc import Iterable
from pathlib import Path
from typing import Any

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
    Review,
    Submission,
    WinSample,
)

FORMAT = 5
OLDEST_FORMAT = 4


class Batch(Record):
    """The content of one spool file. It is loaded in one transaction."""

    format: int = FORMAT
    repos: list[Repo] = []
    """Repositories to add to the pool, unless they are in it."""
    repo_updates: list[Repo] = []
    repo_choices: list[Repo] = []
    """Repositories as `track` or `untrack` has left them."""
    results: list[Result] = []
    reviews: list[Review] = []
    hours: list[ArchiveHour] = []
    hints: list[Hint] = []
    llm_calls: list[LlmCall] = []
    judgements: list[Judgement] = []
    replaced_grades: list[str] = []
    """The keys of the grades and submissions to delete."""
    grades: list[Grade] = []
    submissions: list[Submission] = []
    published: list[Published] = []
    rechecks: list[Recheck] = []
    win_samples: list[WinSample] = []
    releases: list[str] = []
    """The versions of releases that hold nothing newer than this warehouse does."""


def put(home: Path, results: Iterable[Result] = (), **others: Iterable[Record | str]) -> None:
    """Write records to the spool: all of them, or none. The keywords are the fields of `Batch`."""
    batch = Batch.model_validate({"results": results, **others})
    name = f"{time.time_ns():020}-{uuid.uuid4().hex[:8]}.json"
    atomic_write(home / "spool" / name, batch.model_dump_json())


def waiting(home: Path) -> list[Path]:
    """Return the spool files that are not loaded yet, oldest first."""
    return sorted((home / "spool").glob("*.json"))


def read(file: Path) -> Batch | None:
    """Return a spool file's batch, or None if the file is damaged or too old to be read.

    Such a file is kept under another name. Its candidates are still pending, and are built again.
    """
    try:
        content = json.loads(file.read_bytes())
        if content["format"] > FORMAT:
            raise BugquarryError(f"{file} is from a newer Bugquarry. Upgrade this one.")
        if content["format"] >= OLDEST_FORMAT:
            return _parse(content)
    except (ValueError, KeyError, TypeError):
        kept = file.rename(file.with_suffix(".damaged"))
        reporter.get().say(f"A spool file cannot be read, and is kept as {kept}.")
        return None
    kept = file.rename(file.with_suffix(".unsupported"))
    reporter.get().say(
        f"A spool file has format {content['format']}, which no release of Bugquarry wrote. "
        f"It is not loaded, and is kept as {kept}. Repeat the command that made it."
    )
    return None


def _parse(content: dict[str, Any]) -> Batch:
    if content["format"] == 4:
        # In the release that wrote this format, every failed recheck withdrew its task.
        for recheck in content.get("rechecks", ()):
            recheck["withdrawn"] = recheck["outcome"] not in ("verified", "error")
    return Batch.model_validate(content)
