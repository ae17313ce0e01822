"""Gathering verified solutions of the training split."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from bugquarry.errors import UsageError
from bugquarry.last_used import holding
from bugquarry.llm.cache import server_key
from bugquarry.llm.loop import Stalled
from bugquarry.llm.transcripts import close_transcripts
from bugquarry.records import Record, WinSample
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted
from envbuilder.docker.client import DockerClient
from flows.runtime.decorator import flow
from flows.winbench.steps import (
    make_folder,
    outcome_of,
    run_each,
    sample_of,
    served_run,
    store,
    tasks_for,
)
from judges.configured import model_for
from winbench.answers import prompt_for
from winbench.collecting import solve
from winbench.dataset import REFERENCES, Solution, merged, read_solutions, write_dataset
from winbench.running import Bench, Verdict
from winbench.runs import Reply, Run, digest_of
from winbench.signatures import Signatures
from winbench.tasks import Task, load_tasks


class Collected(Record):
    file: Path
    solutions: dict[str, int]
    """How many each source gave: a model, or `references`."""
    unsolved: dict[str, str]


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
    """By the endpoint's model; or with `references`, the tasks' own solutions.

    They are added to what `out` already holds.
    """
    settings = settings or load_settings()
    if not references:
        settings.needed_model()
    tasks = tasks_for(folders, None, names)
    if names and (held := [task.name for task in tasks if task.split != "train"]):
        raise UsageError(f"{held[0]} is held out, and is never collected. Name a training task.")
    file = out or settings.home / "winbench" / "data.jsonl"
    make_folder(file.parent)
    earlier = read_solutions(file, load_tasks(folders or [])) if file.exists() else []
    tasks, bench = [task for task in tasks if task.split == "train"], Bench(DockerClient(settings))
    run = None if references else agent_run(tasks, bench, max_lints)
    samples = solved(tasks, bench, max_lints, run) if run else verified(own_solutions(tasks), bench)
    store(samples, settings)
    new, unsolved = sifted(samples, tasks, max_lints)
    if new:
        write_dataset(file, merged(earlier, new), bench.rust)
    finish(run, tasks, settings)
    return summary(file, merged(earlier, new), unsolved)


def agent_run(tasks: Sequence[Task], bench: Bench, max_lints: int) -> Run:
    """Return the run in which the endpoint's model solves these tasks."""
    settings = bench.docker.settings
    identity = ["collect", server_key(settings), settings.needed_model(), max_lints]
    return served_run(identity, [(prompt_for(task, bench.rust), 0) for task in tasks], settings)


def finish(run: Run | None, tasks: Sequence[Task], settings: Settings) -> None:
    """Until now, the same command would use the agent's replies again. From now on it asks anew."""
    if run:
        run.close()
        for task in tasks:
            close_transcripts(settings.home, _subject(run.id, task.name))


def _subject(run: str, task: str) -> str:
    return f"winbench-{run}-{task}"


def own_solutions(tasks: Sequence[Task]) -> list[Solution]:
    return [Solution(task, task.reference, REFERENCES) for task in tasks]


def verified(solutions: Sequence[Solution], bench: Bench) -> list[WinSample]:
    run = digest_of([(task.name, code) for task, code, _ in solutions])

    def tried(number: int, task: Task, code: str, source: str) -> WinSample:
        verdict = bench.verdict(task, code)
        return sample_of(
            task, code, verdict, run=run, purpose="collect", model=source, number=number
        )

    work = {f"{it.task.name} #{n + 1}": partial(tried, n, *it) for n, it in enumerate(solutions)}
    return run_each(work, outcome_of, bench.docker.settings)


def solved(tasks: Sequence[Task], bench: Bench, max_lints: int, run: Run) -> list[WinSample]:
    """Return the agent's sample for each task. The solutions that `run` has already are kept."""
    settings = bench.docker.settings
    model = model_for(settings)
    api = Signatures(bench.read("api"))

    def tried(task: Task) -> WinSample:
        draw = (prompt_for(task, bench.rust), 0)
        earlier = run.get(draw)
        code = earlier.text if earlier else ""
        try:
            if not bench.verdict(task, code).is_clean(max_lints):
                code = solve(task, bench, api, model, _subject(run.id, task.name), max_lints)
                run.put(draw, Reply(text=code))
            verdict = bench.verdict(task, code)
        except Stalled as stalled:
            code, verdict = "", Verdict(reason=str(stalled))
        return sample_of(task, code, verdict, run=run.id, purpose="collect", model=model.name)

    return run_each({task.name: partial(tried, task) for task in tasks}, outcome_of, settings)


def sifted(
    samples: Sequence[WinSample], tasks: Sequence[Task], max_lints: int
) -> tuple[list[Solution], dict[str, str]]:
    """Those fit to learn from; and by task, why the others are not."""
    known, fit, unfit = {task.name: task for task in tasks}, [], {}
    for it in samples:
        if not it.passed:
            unfit[it.task] = it.reason
        elif it.lints and it.lints > max_lints:
            unfit[it.task] = f"it has {counted(it.lints, 'warning')}, over --max-lints"
        else:
            fit.append(Solution(known[it.task], it.code, it.model))
    return fit, unfit


def summary(file: Path, solutions: Sequence[Solution], unsolved: dict[str, str]) -> Collected:
    return Collected(file=file, solutions=Counter(it.source for it in solutions), unsolved=unsolved)
