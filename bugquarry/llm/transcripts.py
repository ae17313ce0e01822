"""Where conversations are kept, so that one that was cut off is not paid for twice."""

import json
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from bugquarry.files import atomic_write
from bugquarry.llm.replies import CallContext


def transcript_file(home: Path, call_context: CallContext) -> Path:
    """Return the file of a conversation. There is one for each subject and purpose."""
    return _folder(home, call_context.subject) / f"{call_context.purpose}.json"


def close_transcripts(home: Path, subject: str) -> None:
    """Note that the work has its result, so that a later conversation starts afresh."""
    for file in _folder(home, subject).glob("*.json"):
        with suppress(ValueError, TypeError):
            closed = json.loads(file.read_bytes()) | {"current": False}
            atomic_write(file, json.dumps(closed, indent=1))


def has_open_transcript(folder: Path) -> bool:
    """Return whether a subject's folder holds a transcript that may still be replayed."""
    return any(b'\n "current": true' in file.read_bytes() for file in folder.glob("*.json"))


def _folder(home: Path, subject: str) -> Path:
    return home / "transcripts" / quote(subject, safe="")
