"""A run: the id under which replies are kept and samples are stored."""

import hashlib
import json
import uuid
from pathlib import Path

from bugquarry.files import atomic_write
from bugquarry.records import Record

Draw = tuple[str, int]
"""A prompt, and the number of the sample."""


class Reply(Record):
    text: str
    whole: bool = True
    refusal: str | None = None
    """Why the server gave no reply to this prompt."""


class Run:
    """The open run of some work, or a new one. `identity` is all that decides its replies.

    A run stays open, and its replies are used again, until it is closed. The same work then
    gets a new id, so nothing of the closed run is reused or overwritten. `unfinished` is a run
    to go on with, where none of this work has ever been opened.
    """

    def __init__(
        self, home: Path, identity: object, *, fresh: bool = False, unfinished: str | None = None
    ) -> None:
        self._home = home
        self._pointer = home / "winbench" / "runs" / digest_of(identity)
        current = self._pointer.read_text() if self._pointer.exists() else unfinished
        self.id = current if current and not fresh else digest_of(uuid.uuid4())
        atomic_write(self._pointer, self.id)

    def get(self, draw: Draw) -> Reply | None:
        file = reply_file(self._home, self.id, draw)
        return Reply.model_validate_json(file.read_bytes()) if file.exists() else None

    def put(self, draw: Draw, reply: Reply) -> None:
        atomic_write(reply_file(self._home, self.id, draw), reply.model_dump_json())

    def close(self) -> None:
        atomic_write(self._pointer, "")


def reply_file(home: Path, run: str, draw: Draw) -> Path:
    return home / "winbench" / "replies" / f"{digest_of([run, *draw])}.json"


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:24]
