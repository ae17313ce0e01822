"""Who answers the prompts: an endpoint, or a model on this machine. No reply is made twice."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from pydantic import Field

from bugquarry.errors import UsageError
from bugquarry.files import write_whole
from bugquarry.progress import watcher
from bugquarry.records import Record
from bugquarry.text import storable

_AT_ONCE = 16
Draw = tuple[str, int]
"""A prompt, and the number of the sample."""


class Sampling(Record):
    samples: int = Field(1, ge=1)
    temperature: float | None = Field(None, ge=0)
    """The default is 0 for one sample, and 0.8 for more."""
    max_tokens: int | None = Field(None, ge=1)
    max_lints: int = Field(0, ge=0)

    @property
    def heat(self) -> float:
        usual = 0.8 if self.samples > 1 else 0.0
        return usual if self.temperature is None else self.temperature


class Reply(Record):
    text: str
    whole: bool = True


class Replies:
    """`identity` is all that decides a reply, beside its prompt."""

    def __init__(self, home: Path, *identity: object) -> None:
        self.folder = home / "winbench" / "replies"
        self.digest = digest_of(identity)

    def get(self, draw: Draw) -> Reply | None:
        file = self._file(draw)
        return Reply.model_validate_json(file.read_bytes()) if file.exists() else None

    def put(self, draw: Draw, reply: Reply) -> None:
        write_whole(self._file(draw), reply.model_dump_json())

    def forget(self, draw: Draw) -> None:
        self._file(draw).unlink(missing_ok=True)

    def _file(self, draw: Draw) -> Path:
        return self.folder / f"{digest_of([self.digest, *draw])}.json"


def digest_of(value: object) -> str:
    return hashlib.sha256(json.dumps(value, default=str).encode()).hexdigest()[:24]


def weights_of(name: str | Path | None) -> object:
    """What tells one state of a local folder from another. A hub's model goes by its name."""
    files = sorted(Path(name).glob("*.*")) if name else []
    return [name, *((file.name, file.stat().st_size, file.stat().st_mtime_ns) for file in files)]


def check_extra() -> None:
    if not all(map(find_spec, ("torch", "transformers", "peft", "trl"))):
        raise UsageError(
            "A local model needs torch, TRL and PEFT. Install bugquarry[tune]: "
            "in a checkout, with `.tools/bin/uv sync --extra tune`."
        )


def write_locally(
    name: str, adapter: Path | None, draws: Sequence[Draw], heat: float, tokens: int
) -> Iterator[tuple[Draw, Reply]]:
    """Prompts of like length go together, so that little is padding."""
    if not (ordered := sorted(draws, key=lambda draw: (len(draw[0]), draw))):
        return
    from winbench.local import LocalModel

    model = LocalModel(name, adapter)
    for start in range(0, len(ordered), _AT_ONCE):
        if watcher.get().draining.is_set():
            return
        watcher.get().say(f"{name} has written {start} of {len(ordered)} replies")
        batch = ordered[start : start + _AT_ONCE]
        seed = int(digest_of(batch)[:8], 16)
        written = model.write([prompt for prompt, _ in batch], heat, tokens, seed)
        for place, text, whole in written:
            yield batch[place], Reply(text=storable(text), whole=whole)
