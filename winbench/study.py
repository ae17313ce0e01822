"""A fine-tuning study: its training data, its adapter and its folder. None replaces another."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, TemporaryFile

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.files import atomic_write
from bugquarry.progress import reporter
from bugquarry.records import Record
from bugquarry.text import counted
from winbench.collecting import (
    CleanSolutions,
    Collected,
    GivenSolutions,
    SolutionSource,
    references_of,
    start_agent,
    summarise,
)
from winbench.dataset import Chat, Solution, chat_of, write_dataset
from winbench.evaluating import Evaluation
from winbench.running import WineRunner
from winbench.runs import digest_of
from winbench.tasks import WinTask

_ADAPTER = "adapter"
_DATA = "training.jsonl"
_RESULTS = "study.json"
_TRAINING = "training.json"
"""In the adapter's folder."""


class TrainedAdapter(Record):
    """A LoRA adapter, and how its training went."""

    adapter: Path
    device: str
    losses: list[float]
    """The mean of each epoch."""
    digest: str
    """Of the model's weights, the solutions and the epochs."""


class TuningStudy(Record):
    """What `study` returns."""

    data: Collected
    training: TrainedAdapter
    before: Evaluation
    after: Evaluation


@dataclass(frozen=True)
class Tuning:
    """What a study is to train, and where its files go. `prepare_tuning` gives one."""

    model: str
    selection: CleanSolutions
    rust_version: str
    epochs: int
    digest: str
    folder: Path

    def saved_adapter(self) -> TrainedAdapter | None:
        """Return the folder's adapter, if it is from the same weights, solutions and epochs."""
        return _adapter_in(self.folder, self.digest)

    def train(self) -> TrainedAdapter:
        """Train an adapter. It appears in the folder only once it is whole."""
        from winbench.local import train

        chats = _chats(self.selection, self.rust_version)
        reporter.get().say(f"Training {self.model} on {counted(len(chats), 'solution')}")
        make_folder(self.folder)
        with TemporaryDirectory(prefix=".training-", dir=self.folder) as scratch:
            aside = Path(scratch, _ADAPTER)
            device, losses = train(self.model, chats, self.epochs, aside)
            trained = TrainedAdapter(
                adapter=self.folder / _ADAPTER, device=device, losses=losses, digest=self.digest
            )
            atomic_write(aside / _TRAINING, trained.model_dump_json())
            aside.rename(trained.adapter)
        return trained

    def write_data(self) -> Collected:
        """Write the training solutions into the folder, unless they are there already."""
        file = self.folder / _DATA
        if not file.exists():
            write_dataset(file, self.selection.solutions, self.rust_version)
        return summarise(file, self.selection.solutions, self.selection.unsolved)

    def write_results(self, study: TuningStudy) -> None:
        """Write the results. Earlier ones, as with other sampling flags, get their own name."""
        file = self.folder / _RESULTS
        text = study.model_dump_json(indent=2)
        if file.exists():
            earlier = file.read_text()
            if earlier != text:
                atomic_write(self.folder / f"study-{digest_of(earlier)[:8]}.json", earlier)
        atomic_write(file, text)


def solution_source(
    given: list[Solution] | None, tasks: Sequence[WinTask], runner: WineRunner, max_lints: int
) -> SolutionSource:
    """Return the given solutions of these tasks; or else the agent's; or else the references."""
    if given is not None:
        return GivenSolutions([solution for solution in given if solution.task in tasks], runner)
    if runner.settings.model:
        return start_agent(tasks, runner, max_lints)
    return GivenSolutions(references_of(tasks), runner)


def prepare_tuning(
    model: str,
    weights: list[object],
    selection: CleanSolutions,
    epochs: int,
    runner: WineRunner,
    out: Path | None,
) -> Tuning:
    """Check that there is something to learn, and choose the study's folder."""
    if not selection.solutions:
        unsolved = list(selection.unsolved.items())[:3]
        causes = "".join(f" For {task}, {reason}." for task, reason in unsolved)
        raise BugquarryError(f"There is no verified solution to learn.{causes} Give other --data.")
    digest = digest_of([weights, _chats(selection, runner.rust_version), epochs])
    if out and not _is_usable(out, digest):
        raise UsageError(f"{out} holds another study's files. Move it, or give another --out.")
    folder = out or _first_usable_folder(runner.settings.home, digest)
    return Tuning(model, selection, runner.rust_version, epochs, digest, folder)


def make_folder(folder: Path) -> None:
    """Make a folder, and fail now if the results of long work could not be written there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except (FileExistsError, NotADirectoryError):
        raise UsageError(f"{folder} is a file, or lies in one. Give another --out.") from None


def _chats(selection: CleanSolutions, rust_version: str) -> list[Chat]:
    return [chat_of(solution, rust_version) for solution in selection.solutions]


def _first_usable_folder(home: Path, digest: str) -> Path:
    """Return the first of `study`, `study-2` and so on that holds no other study."""
    folder = home / "winbench" / "study"
    number = 1
    while not _is_usable(folder, digest):
        number += 1
        folder = folder.with_name(f"study-{number}")
    return folder


def _is_usable(folder: Path, digest: str) -> bool:
    is_free = not any((folder / name).exists() for name in (_ADAPTER, _DATA, _RESULTS))
    return is_free or _adapter_in(folder, digest) is not None


def _adapter_in(folder: Path, digest: str) -> TrainedAdapter | None:
    try:
        trained = TrainedAdapter.model_validate_json((folder / _ADAPTER / _TRAINING).read_bytes())
    except (OSError, ValueError):
        return None
    if trained.digest != digest:
        return None
    return trained.but(adapter=folder / _ADAPTER)
