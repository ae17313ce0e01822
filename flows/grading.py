"""The grading flow: a file of predictions, or the real fixes, to grades and a report."""

import hashlib
import json
import re
from functools import partial
from pathlib import Path
from tempfile import TemporaryFile
from typing import Any

from bugquarry.errors import Paused, UsageError
from bugquarry.files import write_whole
from bugquarry.progress import watcher
from bugquarry.records import Grade, Prediction, Record, Task
from bugquarry.settings import Settings, load_settings
from bugquarry.text import counted
from bugquarry.usage import holding
from evaluation.grading import grade_patch
from evaluation.judging import judged
from evaluation.metrics import GOLD, Score, score
from evaluation.predictions import read_predictions
from evaluation.run_report import run_report
from evaluation.runs import replaced, reusing, ungraded
from flows import dispatch
from flows.crew import Seat, Site, crew_for
from flows.decorator import flow
from flows.judging import panel_for
from flows.reporting import standing_grades
from reproducer.restore import ensure_image
from warehouse import grades, spool
from warehouse.database import load_spool
from warehouse.shelf import Shelf, shelf_for

_MAX_SAID_PROBLEMS = 20


class Graded(Record):
    report: dict[str, Any]
    """SWE-bench's run report, with this run's `metrics` and `problems`."""
    report_file: Path
    grades: list[Grade]
    score: Score
    all_runs: Score
    """Of the same model, in this home."""
    finished: bool


@flow(name="grade", task_runner=dispatch.threads())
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
    shelf = shelf_for(release, settings)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=out.parent).close()  # Better to fail now than after hours.
    if name and not predictions:
        raise UsageError(f"The real fixes are always graded as {GOLD}. Leave out --name.")
    chosen = shelf.chosen(ids)
    given, problems = (
        _read(predictions, shelf.ids(), chosen) if predictions else (_gold(shelf, chosen), [])
    )
    given = {key: each.but(model=name or each.model) for key, each in given.items()}
    tasks = list(shelf.tasks(given))
    run = str(predictions.resolve()) if predictions else GOLD
    blank = {t.instance_id: ungraded(given[t.instance_id], t, run, settings) for t in tasks}
    known = _known(list(blank.values()), settings)
    done = {key: g for key, g in (blank if fresh else known).items() if g.status != "error"}
    if due := [task for task in tasks if task.instance_id not in done]:
        with crew_for(settings) as crew:  # With no machine to grade on, no grade is replaced.
            crew.place(due[0].repo, [])
    if reused := sum(blank[key].status == "error" for key in done):
        watcher.get().say(f"Reusing {counted(reused, 'result')}. With --fresh, all run again.")
    _replace_run(list(known.values()), chosen, settings, whole=not ids)
    done |= _test(due, blank, settings)
    unjudged = _judge(tasks, done, settings)
    load_spool(settings.home)
    ordered = [done[key] for key in sorted(done)]
    models = {each.model for each in given.values()}
    report = run_report(chosen, list(given), ordered)
    report |= {"metrics": score(ordered).model_dump(mode="json"), "problems": problems + unjudged}
    file = out or settings.home / "grades" / _file_name(min(models), run)
    write_whole(file, json.dumps(report, indent=2) + "\n")
    return Graded(
        report=report,
        report_file=file,
        grades=ordered,
        score=score(ordered),
        all_runs=score([each for each in standing_grades(shelf) if each.model in models]),
        finished=len(done) == len(tasks) and not report["error_ids"] and not unjudged,
    )


def _gold(shelf: Shelf, chosen: list[str]) -> dict[str, Prediction]:
    return {
        task.instance_id: Prediction(instance_id=task.instance_id, model=GOLD, patch=task.patch)
        for task in shelf.tasks(chosen)
    }


def _read(
    file: Path, known: list[str], chosen: list[str]
) -> tuple[dict[str, Prediction], list[str]]:
    found, problems = read_predictions(file, known)
    for problem in problems[:_MAX_SAID_PROBLEMS]:
        watcher.get().say(problem)
    if (more := len(problems) - _MAX_SAID_PROBLEMS) > 0:
        watcher.get().say(f"The report has {more:,} more such problems.")
    wanted = set(chosen)
    if not (given := {each.instance_id: each for each in found if each.instance_id in wanted}):
        raise UsageError(f"{file} has no prediction for the tasks that --id names.")
    return given, problems


def _known(blank: list[Grade], settings: Settings) -> dict[str, Grade]:
    """Each with its earlier verdict, if it has one. A failing control may be the machine's."""
    earlier = grades.reusable(settings.home, [each.digest for each in blank])
    if blank[0].run == GOLD:
        earlier = {key: each for key, each in earlier.items() if each.status == "resolved"}
    return {each.instance_id: reusing(each, earlier.get(each.digest)) for each in blank}


def _replace_run(new: list[Grade], chosen: list[str], settings: Settings, *, whole: bool) -> None:
    """An earlier verdict that still holds stays until a fresh one arrives."""
    old = replaced(grades.on_tasks(settings.home, chosen), new, whole=whole)
    for model, run in sorted({(g.model, g.run) for g in old} - {(g.model, g.run) for g in new}):
        watcher.get().say(f"These are the very patches of {model} from {run}, and take its place.")
    settled = [each for each in new if each.status != "error"]
    spool.put(settings.home, replaced_grades=[each.key for each in old], grades=settled)


def _test(due: list[Task], waiting: dict[str, Grade], settings: Settings) -> dict[str, Grade]:
    def step(task: Task, seat: Seat) -> Grade:
        return seat.run(partial(grade_at, waiting[task.instance_id], task))

    done = {}
    for task, ending in dispatch.over(due, step, settings):
        if isinstance(ending, BaseException):
            ending = waiting[task.instance_id].but(reason=dispatch.explain(ending), patch="")
        spool.put(settings.home, grades=[ending])
        watcher.get().finished(task.instance_id, ending.status, ending.reason)
        done[task.instance_id] = ending
    return done


def grade_at(waiting: Grade, task: Task, site: Site) -> Grade:
    ensure_image(site.engine, task, site.clone)
    return grade_patch(waiting, task, site.engine)


def _judge(tasks: list[Task], done: dict[str, Grade], settings: Settings) -> list[str]:
    """Brings `done` up to date, and says why if some must wait."""
    panel = panel_for(settings)
    try:
        for task in tasks:
            if (before := done.get(task.instance_id)) and not watcher.get().draining.is_set():
                done[task.instance_id] = after = judged(before, task, panel)
                if after != before:
                    spool.put(settings.home, grades=[after])
    except (Paused, UsageError) as error:
        watcher.get().say(problem := f"{error} The next run judges the patches that are left.")
        return [problem]
    return []


def _file_name(model: str, run: str) -> str:
    words = re.sub(r"[^\w-]+", "_", model, flags=re.ASCII)[:80]
    return f"{words}.{hashlib.sha256(run.encode(errors='replace')).hexdigest()[:8]}.json"
