"""The flow of a whole fine-tuning study: collect, evaluate, train, and evaluate again."""

from pathlib import Path

from bugquarry.errors import UsageError
from bugquarry.last_used import holding
from bugquarry.settings import Settings, load_settings
from flows.runtime.decorator import flow
from flows.runtime.task_runs import Status
from flows.winbench.evaluating import measure
from flows.winbench.steps import run_samples, run_task
from winbench.collecting import select_clean
from winbench.dataset import read_solutions
from winbench.evaluating import LocalWeights
from winbench.running import start_runner
from winbench.selecting import in_split, select_tasks
from winbench.study import TuningStudy, make_folder, prepare_tuning, solution_source
from winbench.tasks import load_tasks
from winbench.weights import model_identity
from winbench.writers import Sampling, check_extra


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
) -> TuningStudy:
    """Fine-tune a model on verified solutions, and score it on held-out tasks before and after.

    The solutions are those in `data`; or else the agent's, if a model is set; or the references.
    """
    settings = settings or load_settings()
    sampling = sampling or Sampling()
    check_extra()
    tasks = select_tasks(folders, general, names)
    train = in_split(tasks, "train")
    held_out = in_split(tasks, "held-out")
    if not train or not held_out:
        raise UsageError("--task must name a training task and a held-out one.")
    given = read_solutions(data, load_tasks(folders or [])) if data else None
    make_folder(out or settings.home / "winbench")
    weights = model_identity(model)
    runner = start_runner(settings)

    source = solution_source(given, train, runner, sampling.max_lints)
    samples = run_samples("collect", source.work(), settings)
    selection = select_clean(samples, train, sampling.max_lints)
    tuning = prepare_tuning(model, weights, selection, epochs, runner, out)

    before = measure(held_out, runner, LocalWeights(model), sampling)
    trained = tuning.saved_adapter()
    if trained is None:
        trained = run_task("train", model, tuning.train, lambda _: Status("passed", "trained"))
    collected = tuning.write_data()
    after = measure(held_out, runner, LocalWeights(model, trained.adapter), sampling)

    results = TuningStudy(data=collected, training=trained, before=before, after=after)
    tuning.write_results(results)
    source.close()
    return results
