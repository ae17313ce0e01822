"""The options for sampling replies, and sampling them from a model on this machine."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from pydantic import Field

from bugquarry.errors import UsageError
from bugquarry.progress import reporter
from bugquarry.records import Record
from bugquarry.text import storable
from winbench.runs import SampleRequest, SavedReply, digest_of

_BATCH_SIZE = 16


class Sampling(Record):
    """How many replies to get for each task, how, and how many warnings a clean one may have."""

    samples: int = Field(1, ge=1)
    temperature: float | None = Field(None, ge=0)
    """The default is 0 for one sample, and 0.8 for more."""
    max_tokens: int | None = Field(None, ge=1)
    max_lints: int = Field(0, ge=0)

    @property
    def effective_temperature(self) -> float:
        if self.temperature is not None:
            return self.temperature
        return 0.8 if self.samples > 1 else 0.0


def check_extra() -> None:
    """Raise a `UsageError` unless the `tune` extra is installed."""
    if not all(map(find_spec, ("torch", "transformers", "peft", "trl"))):
        raise UsageError(
            "A local model needs torch, TRL and PEFT. Install bugquarry[tune]: "
            "in a checkout, with `.tools/bin/uv sync --extra tune`."
        )


def write_locally(
    name: str,
    adapter: Path | None,
    requests: Sequence[SampleRequest],
    temperature: float,
    tokens: int,
) -> Iterator[tuple[SampleRequest, SavedReply]]:
    """Yield a local model's reply to each request, until the run is interrupted.

    Prompts of like length share a batch, so that little of it is padding.
    """
    if not requests:
        return
    from winbench.local import LocalModel

    model = LocalModel(name, adapter)
    ordered = sorted(requests, key=lambda request: (len(request.prompt), request))
    for start in range(0, len(ordered), _BATCH_SIZE):
        if reporter.get().draining.is_set():
            return
        reporter.get().say(f"{name} has written {start} of {len(ordered)} replies")
        batch = ordered[start : start + _BATCH_SIZE]
        seed = int(digest_of(batch)[:8], 16)
        written = model.write([request.prompt for request in batch], temperature, tokens, seed)
        for index, text, whole in written:
            yield batch[index], SavedReply(text=storable(text), whole=whole)
