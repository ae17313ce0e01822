"""Runs: the ids under which a model's replies are kept and its samples are stored."""

import hashlib
import json
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from bugquarry.files import atomic_write
from bugquarry.records import Record
from warehouse.winbench import has_samples


class SampleRequest(NamedTuple):
    """One of the replies that are wanted to a prompt."""

    prompt: str
    number: int


class SavedReply(Record):
    """A model's reply, as it is kept in the home."""

    text: str
    whole: bool = True
    """False if it met the token limit, or was refused."""
    refusal: str | None = None
    """Why the server gave no reply to this prompt."""


@dataclass(frozen=True)
class SamplingRun:
    """A run, whose replies are used again until it is closed. `open_run` gives one."""

    home: Path
    id: str
    pointer: Path
    """The file that names the open run of this work."""

    def saved_reply(self, request: SampleRequest) -> SavedReply | None:
        """Return the reply that this run has already, if any."""
        file = reply_file(self.home, self.id, request)
        if not file.exists():
            return None
        return SavedReply.model_validate_json(file.read_bytes())

    def save_reply(self, request: SampleRequest, reply: SavedReply) -> None:
        atomic_write(reply_file(self.home, self.id, request), reply.model_dump_json())

    def close(self) -> None:
        """End the run. The same work then gets a new id, and reuses or overwrites nothing."""
        atomic_write(self.pointer, "")


def open_run(
    home: Path, identity: object, *, fresh: bool = False, unfinished: str | None = None
) -> SamplingRun:
    """Return the open run of some work, or a new one. `identity` is all that decides its replies.

    `unfinished` is a run to go on with, if no run of this work has ever been opened.
    """
    pointer = home / "winbench" / "runs" / digest_of(identity)
    run_id = unfinished
    if pointer.exists():
        run_id = pointer.read_text()
    if fresh or not run_id:
        run_id = digest_of(uuid.uuid4())
    atomic_write(pointer, run_id)
    return SamplingRun(home, run_id, pointer)


def open_served_run(
    home: Path,
    identity: Sequence[object],
    requests: Sequence[SampleRequest],
    *,
    fresh: bool = False,
) -> SamplingRun:
    """Return the run for these requests to a served model. Close it when the work is finished.

    A server may put new weights behind an old name and show no sign of it. So only work that was
    interrupted uses its replies again.
    """
    # Version 0.1.0 kept every reply under the identity alone. Stored samples mean it finished.
    old_id = digest_of(identity)
    was_begun = any(reply_file(home, old_id, request).exists() for request in requests)
    unfinished = None
    if was_begun and not has_samples(home, old_id):
        unfinished = old_id
    return open_run(home, [identity, requests], fresh=fresh, unfinished=unfinished)


def reply_file(home: Path, run: str, request: SampleRequest) -> Path:
    """Return where a run keeps its reply to a request."""
    return home / "winbench" / "replies" / f"{digest_of([run, *request])}.json"


def digest_of(value: object) -> str:
    """Return a short digest of anything that JSON can hold."""
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:24]
