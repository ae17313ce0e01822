"""The flow that gathers verified solutions of the training split."""

from pathlib import Path

from bugquarry.last_used import holding
from bugquarry.settings import Settings, load_settings
from flows.runtime.decorator import flow
from flows.winbench.steps import run_samples
from winbench.collecting import (
    Collected,
    GivenSolutions,
    SolutionSource,
    references_of,
    select_clean,
    start_agent,
    summarise,
)
from winbench.dataset import merge_solutions, read_solutions, write_dataset
from winbench.running import start_runner
from winbench.selecting import training_tasks
from winbench.study import make_folder
from winbench.tasks import load_tasks


@flow(name="winbench-collect")
@holding()
def collect(
    *,
    out: Path | None = None,
    references: bool = False,
    max_lints: int = 0,
    folders: list[Path] | None = None,
    names: list[str] | None = None,
    settings: Settings | None = None,
) -> Collected:
    """Add the agent's verified solutions to `out`, or with `references` the tasks' own."""
    settings = settings or load_settings()
    if not references:
        settings.needed_model()
    tasks = training_tasks(folders, names)
    file = out or settings.home / "winbench" / "data.jsonl"
    make_folder(file.parent)
    earlier = []
    if file.exists():
        earlier = read_solutions(file, load_tasks(folders or []))

    runner = start_runner(settings)
    source: SolutionSource
    if references:
        source = GivenSolutions(references_of(tasks), runner)
    else:
        source = start_agent(tasks, runner, max_lints)
    samples = run_samples("collect", source.work(), settings)
    new = select_clean(samples, tasks, max_lints)
    solutions = merge_solutions(earlier, new.solutions)
    if new.solutions:
        write_dataset(file, solutions, runner.rust_version)
    source.close()
    return summarise(file, solutions, new.unsolved)
