"""The whole study: collect, evaluate, train, and evaluate again."""

from contextlib import suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.files import write_whole
from bugquarry.progress import watcher
from bugquarry.records import Record
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted
from bugquarry.usage import holding
from envbuilder.engine import Engine
from flows.decorator import flow
from flows.dispatch import titled
from flows.winbench import collecting
from flows.winbench.evaluating import Evaluation, measure
from flows.winbench.steps import make_folder, store, tasks_for
from winbench.dataset import Solution, chat_of, read_solutions, write_dataset
from winbench.running import Bench
from winbench.tasks import load_tasks
from winbench.writers import Sampling, check_extra, digest_of, weights_of

_ADAPTER, _DATA, _RESULTS, _RECORD = "adapter", "training.jsonl", "study.json", "training.json"


class Trained(Record):
    adapter: Path
    device: str
    losses: list[float]
    """The mean of each epoch."""
    digest: str


class Study(Record):
    data: collecting.Collected
    training: Trained
    before: Evaluation
    after: Evaluation


@flow(name="winbench-study")
@holding()
def study(
    model: str,
    *,
    data: Path | None = None,
    epochs: int = 3,
    out: Path | None = None,
    sampling: Sampling | None = None,
    folders: list[Path] | None = None,
    general: Path | None = None,
    names: list[str] | None = None,
    settings: Settings | None = None,
) -> Study:
    """The solutions are those in `data`; or the endpoint's model's; or else the references."""
    settings, sampling = settings or load_settings(), sampling or Sampling()
    check_extra()
    tasks = tasks_for(folders, general, names)
    train, held = ([t for t in tasks if t.split == side] for side in ("train", "held-out"))
    if not held or not train:
        raise UsageError("--task must name a training task and a held-out one.")
    given = read_solutions(data, load_tasks(folders or [])) if data else None
    folder = out or settings.home / "winbench" / "study"
    _claim(folder, data)
    bench = Bench(Engine(settings))
    if given is None and settings.model:
        samples = collecting.solved(train, bench, sampling.max_lints)
    else:
        given = collecting.own_solutions(train) if given is None else given
        samples = collecting.verified([each for each in given if each.task in train], bench)
    store(samples, settings)
    solutions, unsolved = collecting.sifted(samples, train, sampling.max_lints)
    if not solutions:
        causes = "".join(f" For {task}, {reason}." for task, reason in [*unsolved.items()][:3])
        raise BugquarryError(f"There is no verified solution to learn.{causes} Give other --data.")
    before = measure(held, bench, model, None, sampling)
    trained = titled("train", partial(_train, model, solutions, bench.rust, epochs, folder))
    after = measure(held, bench, model, trained.adapter, sampling)
    collected = collecting.summary(folder / _DATA, solutions, unsolved)
    found = Study(data=collected, training=trained, before=before, after=after)
    write_whole(folder / _RESULTS, found.model_dump_json(indent=2))
    collecting.finish(samples, settings)
    return found


def _claim(folder: Path, data: Path | None) -> None:
    """A study replaces only what a study wrote."""
    make_folder(folder)
    if data and data.resolve() == (folder / _DATA).resolve():
        raise UsageError(f"This study would write over {data}. Give another --out.")
    if not (folder / _ADAPTER / _RECORD).exists():
        for taken in filter(Path.exists, (folder / name for name in (_ADAPTER, _DATA, _RESULTS))):
            raise UsageError(f"{taken} is not from a whole study. Move it, or give another --out.")


def _train(model: str, solutions: list[Solution], rust: str, epochs: int, folder: Path) -> Trained:
    """An earlier study in the folder stays whole until the new adapter is."""
    from winbench.local import train

    chats = [chat_of(solution, rust) for solution in solutions]
    digest, adapter = digest_of([weights_of(model), chats, epochs]), folder / _ADAPTER
    if not (trained := _earlier(adapter, digest)):
        watcher.get().say(f"Training {model} on {counted(len(chats), 'solution')}")
        with TemporaryDirectory(prefix=".training-", dir=folder) as scratch:
            device, losses = train(model, chats, epochs, aside := Path(scratch, _ADAPTER))
            trained = Trained(adapter=adapter, device=device, losses=losses, digest=digest)
            write_whole(aside / _RECORD, trained.model_dump_json())
            for name in (_RESULTS, _DATA, _ADAPTER):
                with suppress(FileNotFoundError):
                    (folder / name).rename(Path(scratch, f"old-{name}"))
            aside.rename(adapter)
    write_dataset(folder / _DATA, solutions, rust)
    return trained


def _earlier(adapter: Path, digest: str) -> Trained | None:
    """If it is from the same model, data and epochs."""
    with suppress(FileNotFoundError, ValueError):
        if (it := Trained.model_validate_json((adapter / _RECORD).read_bytes())).digest == digest:
            return it.but(adapter=adapter)
    return None
