"""The grading flow: a file of predictions, or the real fixes, to grades and a report."""

import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from bugquarry.errors import CandidatePaused, Paused, UsageError
from bugquarry.files import atomic_write
from bugquarry.last_used import holding
from bugquarry.progress import reporter
from bugquarry.records import Grade, Prediction, Record, Task
from bugquarry.secrets import explain
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted
from evaluation.grading import grade_patch
from evaluation.judging import judged
from evaluation.metrics import GOLD, Score, score
from evaluation.predictions import read_predictions
from evaluation.run_names import Placement
from evaluation.run_report import run_report
from evaluation.runs import reusing, text_digest, ungraded
from evaluation.samples import Results
from flows.run_records import enter_run, place_runs, standing_results, submissions_of
from flows.runtime import task_runner
from flows.runtime.decorator import flow
from flows.runtime.executor import Executor, executor_for
from flows.runtime.limits import TEST_RUNS
from flows.runtime.task_runs import Status, TaskOptions, outcome_status
from judges.configured import judge_for
from verifier.context import WorkerContext
from verifier.tasks.platforms import ready_to_run
from verifier.tasks.reading import current_facts, current_tasks
from warehouse import grades, spool
from warehouse.database import load_spool
from warehouse.dataset import Dataset, dataset_for

_MAX_SAID_PROBLEMS = 20


class Graded(Record):
    report: dict[str, Any]
    """SWE-bench's run report, with this run's `metrics` and `problems`."""
    report_file: Path
    grades: list[Grade]
    score: Score
    all_runs: Score
    """Of the same model on the same tasks, in this home."""
    finished: bool


@flow(name="grade")
@holding()
def grade(
    predictions: Path | None = None,
    *,
    release: Path | str | None = None,
    ids: list[str] | None = None,
    name: str | None = None,
    fresh: bool = False,
    out: Path | None = None,
    settings: Settings | None = None,
) -> Graded:
    """With no predictions, it grades the real fixes. `name` replaces the model's."""
    settings = settings or load_settings()
    dataset = dataset_for(release, settings)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out.parent).close()  # Better to fail now than after hours.
    if name and not predictions:
        raise UsageError(f"The real fixes are always graded as {GOLD}. Leave out --name.")
    chosen = dataset.chosen(ids)
    given, runs, problems = _predictions(predictions, name, dataset, chosen)
    tasks = list(current_tasks(dataset, given))
    blank = {}
    for task in tasks:
        prediction = given[task.instance_id]
        blank[task.instance_id] = ungraded(prediction, task, runs[prediction.model].name, settings)
    known = _known(list(blank.values()), settings)
    done = {key: g for key, g in (blank if fresh else known).items() if g.status != "error"}
    due = [task for task in tasks if task.instance_id not in done]
    if due:
        with executor_for(settings) as executor:
            executor.slots()  # With no machine to grade on, no grade is replaced.
    reused = sum(blank[key].status == "error" for key in done)
    if reused:
        reporter.get().say(f"Reusing {counted(reused, 'result')}. With --fresh, all run again.")
    submissions = submissions_of(given, chosen, runs)
    enter_run(settings.home, runs, submissions, list(known.values()))
    done |= _test(due, blank, settings)
    unjudged = _judge(tasks, done, settings)
    load_spool(settings.home)

    ordered = [done[key] for key in sorted(done)]
    facts = current_facts(dataset, chosen)
    this_run = score(Results(ordered, submissions), facts)
    report = run_report(chosen, list(given), ordered)
    report |= {"metrics": this_run.model_dump(mode="json"), "problems": problems + unjudged}
    models = {each.model for each in given.values()}
    kept = settings.home / "grades" / _file_name(min(models), runs[min(models)].name, chosen)
    for file in filter(None, (kept, out)):
        atomic_write(file, json.dumps(report, indent=2) + "\n")
    return Graded(
        report=report,
        report_file=out or kept,
        grades=ordered,
        score=this_run,
        all_runs=score(standing_results(dataset, chosen).of_models(models), facts),
        finished=len(done) == len(tasks) and not report["error_ids"] and not unjudged,
    )


def _predictions(
    file: Path | None, name: str | None, dataset: Dataset, chosen: list[str]
) -> tuple[dict[str, Prediction], dict[str, Placement], list[str]]:
    """Return the predictions for the chosen tasks, each model's run, and the file's problems."""
    if file is None:
        return _gold(dataset, chosen), {GOLD: Placement(GOLD)}, []
    found, problems = read_predictions(file, dataset.ids())
    for problem in problems[:_MAX_SAID_PROBLEMS]:
        reporter.get().say(problem)
    if len(problems) > _MAX_SAID_PROBLEMS:
        more = len(problems) - _MAX_SAID_PROBLEMS
        reporter.get().say(f"The report has {more:,} more such problems.")
    found = [each.but(model=name or each.model) for each in found]
    wanted = set(chosen)
    given = {each.instance_id: each for each in found if each.instance_id in wanted}
    if not given:
        raise UsageError(f"{file} has no prediction for the tasks that --id names.")
    return given, place_runs(dataset, file, found, renaming=bool(name)), problems


def _gold(dataset: Dataset, chosen: list[str]) -> dict[str, Prediction]:
    return {
        task.instance_id: Prediction(instance_id=task.instance_id, model=GOLD, patch=task.patch)
        for task in dataset.tasks(chosen)
    }


def _known(blank: list[Grade], settings: Settings) -> dict[str, Grade]:
    """Each with its earlier verdict, if it has one. A failing control may be the machine's."""
    earlier = grades.reusable(settings.home, [each.digest for each in blank])
    if blank[0].run == GOLD:
        earlier = {key: each for key, each in earlier.items() if each.status == "resolved"}
    return {each.instance_id: reusing(each, earlier.get(each.digest)) for each in blank}


def _test(due: list[Task], waiting: dict[str, Grade], settings: Settings) -> dict[str, Grade]:
    done = {}
    for task, ending in grade_each(due, waiting, settings):
        if isinstance(ending, BaseException):
            ending = waiting[task.instance_id].but(reason=explain(ending), patch="")
        spool.put(settings.home, grades=[ending])
        reporter.get().finished(task.instance_id, ending.status, ending.reason)
        done[task.instance_id] = ending
    return done


def grade_each(
    tasks: list[Task], waiting: dict[str, Grade], settings: Settings
) -> Iterator[tuple[Task, Grade | BaseException]]:
    def work(task: Task, executor: Executor) -> Grade:
        return executor.run(task, partial(grade_at, waiting[task.instance_id], task))

    options = TaskOptions("grade", limit=TEST_RUNS)
    return task_runner.for_each(tasks, work, _status, options, settings)


def _status(grade: Grade) -> Status:
    return outcome_status(grade.status, grade.reason, passed=grade.status == "resolved")


def grade_at(waiting: Grade, task: Task, context: WorkerContext) -> Grade:
    return grade_patch(waiting, ready_to_run(context.docker, task, context.clone), context.docker)


def _judge(tasks: list[Task], done: dict[str, Grade], settings: Settings) -> list[str]:
    """Brings `done` up to date, and says why if some must wait."""
    judge = judge_for(settings)
    problems = []
    for task in tasks:
        before = done.get(task.instance_id)
        if before is None or reporter.get().draining.is_set():
            continue
        try:
            after = judged(before, task, judge)
        except CandidatePaused as error:
            problems.append(f"{task.instance_id}: {error}")
            continue
        except (Paused, UsageError) as error:
            problems.append(f"{error} The next run judges the patches that are left.")
            break
        if after != before:
            done[task.instance_id] = after
            spool.put(settings.home, grades=[after])
    for problem in problems:
        reporter.get().say(problem)
    return problems


def _file_name(model: str, run: str, chosen: list[str]) -> str:
    """Return a name for the report that differs for another run, or another choice of tasks."""
    words = re.sub(r"[^\w-]+", "_", model, flags=re.ASCII)[:80]
    return f"{words}.{text_digest(json.dumps([model, run, chosen]))[:12]}.json"
