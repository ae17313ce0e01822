"""Who answers the prompts: an endpoint, or a model on this machine."""

from collections.abc import Iterator, Sequence
from importlib.util import find_spec
from pathlib import Path

from pydantic import Field

from bugquarry.errors import UsageError
from bugquarry.progress import reporter
from bugquarry.records import Record
from bugquarry.text import storable
from winbench.runs import Draw, Reply, digest_of

_AT_ONCE = 16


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
        if reporter.get().draining.is_set():
            return
        reporter.get().say(f"{name} has written {start} of {len(ordered)} replies")
        batch = ordered[start : start + _AT_ONCE]
        seed = int(digest_of(batch)[:8], 16)
        written = model.write([prompt for prompt, _ in batch], heat, tokens, seed)
        for place, text, whole in written:
            yield batch[place], Reply(text=storable(text), whole=whole)
