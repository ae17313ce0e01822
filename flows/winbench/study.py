"""The whole study: collect, evaluate, train, and evaluate again."""

from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.files import atomic_write
from bugquarry.last_used import holding
from bugquarry.progress import reporter
from bugquarry.records import Record
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted
from envbuilder.docker.client import DockerClient
from flows.runtime.decorator import flow
from flows.runtime.task_runs import titled
from flows.winbench import collecting
from flows.winbench.evaluating import Evaluation, measure
from flows.winbench.steps import make_folder, store, tasks_for
from flows.winbench.study_folder import (
    ADAPTER,
    DATA,
    TRAINING,
    Trained,
    folder_for,
    trained_in,
    write_results,
)
from winbench.dataset import chat_of, read_solutions, write_dataset
from winbench.running import Bench
from winbench.runs import digest_of
from winbench.tasks import load_tasks
from winbench.weights import model_identity
from winbench.writers import Sampling, check_extra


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
    make_folder(out or settings.home / "winbench")
    weights = model_identity(model)
    bench = Bench(DockerClient(settings))
    run = None
    if given is None and settings.model:
        run = collecting.agent_run(train, bench, sampling.max_lints)
        samples = collecting.solved(train, bench, sampling.max_lints, run)
    else:
        given = collecting.own_solutions(train) if given is None else given
        samples = collecting.verified([each for each in given if each.task in train], bench)
    store(samples, settings)
    solutions, unsolved = collecting.sifted(samples, train, sampling.max_lints)
    if not solutions:
        causes = "".join(f" For {task}, {reason}." for task, reason in [*unsolved.items()][:3])
        raise BugquarryError(f"There is no verified solution to learn.{causes} Give other --data.")
    chats = [chat_of(solution, bench.rust) for solution in solutions]
    digest = digest_of([weights, chats, epochs])
    folder = folder_for(digest, out, settings.home)
    before = measure(held, bench, model, None, sampling)
    trained = trained_in(folder, digest)
    if trained is None:
        trained = titled("train", partial(_train, model, chats, epochs, digest, folder))
    if not (folder / DATA).exists():
        write_dataset(folder / DATA, solutions, bench.rust)
    after = measure(held, bench, model, trained.adapter, sampling)
    collected = collecting.summary(folder / DATA, solutions, unsolved)
    found = Study(data=collected, training=trained, before=before, after=after)
    write_results(folder, found.model_dump_json(indent=2))
    collecting.finish(run, train, settings)
    return found


def _train(
    model: str, chats: list[list[dict[str, str]]], epochs: int, digest: str, folder: Path
) -> Trained:
    """Train an adapter. It appears in the folder only once it is whole."""
    from winbench.local import train

    reporter.get().say(f"Training {model} on {counted(len(chats), 'solution')}")
    make_folder(folder)
    with TemporaryDirectory(prefix=".training-", dir=folder) as scratch:
        aside = Path(scratch, ADAPTER)
        device, losses = train(model, chats, epochs, aside)
        trained = Trained(adapter=folder / ADAPTER, device=device, losses=losses, digest=digest)
        atomic_write(aside / TRAINING, trained.model_dump_json())
        aside.rename(trained.adapter)
    return trained
