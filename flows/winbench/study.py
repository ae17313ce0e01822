"""The whole study: collect, evaluate, train, and evaluate again."""

import json
from contextlib import suppress
from functools import partial
from pathlib import Path

from prefect import flow

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.files import write_whole
from bugquarry.progress import watcher
from bugquarry.records import Record
from bugquarry.settings import Settings, load_settings
from bugquarry.usage import holding
from envbuilder.engine import Engine
from flows.dispatch import titled
from flows.winbench import collecting
from flows.winbench.evaluating import Evaluation, measure
from flows.winbench.steps import tasks_for
from winbench.dataset import read_solutions
from winbench.running import Bench
from winbench.tasks import load_tasks
from winbench.writers import Sampling, check_extra, digest_of, weights_of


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
    folder, bench = out or settings.home / "winbench" / "study", Bench(Engine(settings))
    if given is None and settings.model:
        samples = collecting.solved(train, bench, sampling.max_lints)
    else:
        given = collecting.own_solutions(train) if given is None else given
        samples = collecting.verified([each for each in given if each[0] in train], bench)
    collected = collecting.gathered(samples, train, bench, folder / "training.jsonl")
    if not collected.solutions:
        raise BugquarryError("No solution passed, so there is nothing to learn. Give other --data.")
    before = measure(held, bench, model, None, sampling)
    trained = titled("train", partial(_train, model, collected.file, epochs, folder))
    after = measure(held, bench, model, trained.adapter, sampling)
    found = Study(data=collected, training=trained, before=before, after=after)
    write_whole(folder / "study.json", found.model_dump_json(indent=2))
    collecting.finish(samples, settings)
    return found


def _train(model: str, data: Path, epochs: int, folder: Path) -> Trained:
    """Unless the folder has an adapter from the same model, data and epochs."""
    from winbench.local import train

    chats = [json.loads(line)["messages"] for line in data.read_bytes().splitlines()]
    digest, adapter = digest_of([weights_of(model), chats, epochs]), folder / "adapter"
    with suppress(FileNotFoundError, ValueError):
        earlier = Trained.model_validate_json((adapter / "training.json").read_bytes())
        if earlier.digest == digest:
            return earlier.but(adapter=adapter)
    watcher.get().say(f"Training {model} on {len(chats)} solutions")
    device, losses = train(model, chats, epochs, adapter)
    trained = Trained(adapter=adapter, device=device, losses=losses, digest=digest)
    write_whole(adapter / "training.json", trained.model_dump_json())
    return trained
