"""The flow that measures a model on winbench's tasks."""

from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from bugquarry.errors import UsageError
from bugquarry.last_used import holding
from bugquarry.settings import Settings, load_settings
from flows.runtime.decorator import flow
from flows.winbench.steps import run_samples
from winbench.evaluating import Evaluation, LocalWeights, local_weights, start_evaluation
from winbench.running import WineRunner, start_runner
from winbench.selecting import in_split, select_tasks
from winbench.tasks import WinTask
from winbench.writers import Sampling, check_extra


@flow(name="winbench-eval")
@holding()
def evaluate(
    *,
    local: str | None = None,
    adapter: Path | None = None,
    split: Literal["all", "train", "held-out"] | None = None,
    fresh: bool = False,
    sampling: Sampling | None = None,
    folders: list[Path] | None = None,
    general: Path | None = None,
    names: list[str] | None = None,
    settings: Settings | None = None,
) -> Evaluation:
    """Score the model `local`, or else the settings' model. With `fresh`, a new run begins."""
    settings = settings or load_settings()
    weights = local_weights(local, adapter)
    if weights:
        check_extra()
    else:
        settings.needed_model()
    if split is None:
        split = "held-out" if adapter and not names else "all"
    tasks = in_split(select_tasks(folders, general, names), split)
    if not tasks:
        raise UsageError(f"None of these tasks is {split}. Leave out --split.")
    return measure(tasks, start_runner(settings), weights, sampling or Sampling(), fresh=fresh)


def measure(
    tasks: Sequence[WinTask],
    runner: WineRunner,
    local: LocalWeights | None,
    sampling: Sampling,
    *,
    fresh: bool = False,
) -> Evaluation:
    """Get a model's replies, run a task for each, and return its scores."""
    evaluator = start_evaluation(tasks, runner, local, sampling, fresh=fresh)
    evaluator.write_local_replies()
    samples = run_samples("sample", evaluator.work(), runner.settings)
    return evaluator.finish(samples)
