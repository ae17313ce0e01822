"""The bookkeeping of one `grade` command: what to test, what to reuse, and what to report."""

import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from bugquarry.errors import CandidatePaused, Paused, UsageError
from bugquarry.files import atomic_write
from bugquarry.progress import reporter
from bugquarry.records import Grade, Record, Task
from bugquarry.settings import Settings
from bugquarry.text import counted
from evaluation.facts import TaskFacts
from evaluation.judging import judge_equivalence
from evaluation.metrics import GOLD, Score, score
from evaluation.prediction_set import PredictionSet
from evaluation.run_report import run_report
from evaluation.run_store import store_run
from evaluation.runs import text_digest, ungraded, with_verdict_of
from evaluation.samples import Results
from judges.judge import Judge
from warehouse import grades, spool


class Graded(Record):
    """What `grade` returns."""

    report: dict[str, Any]
    """SWE-bench's run report, with this run's `metrics` and `problems`."""
    report_file: Path
    grades: list[Grade]
    score: Score
    all_runs: Score
    """The score of all this model's runs on the same tasks, in this home."""
    finished: bool


class PatchToTest(NamedTuple):
    """A task, and the grade of its patch, which has no verdict yet."""

    task: Task
    grade: Grade


class GradingRun:
    """Collects the grades of a set of predictions. Nothing is stored before `start`."""

    def __init__(
        self, predictions: PredictionSet, tasks: list[Task], settings: Settings, *, fresh: bool
    ) -> None:
        self._predictions = predictions
        self._tasks = tasks
        self._home = settings.home
        self._judge_problems: list[str] = []
        self._grades: dict[str, Grade] = {}
        self._reused = 0
        self.to_test: list[PatchToTest] = []

        blanks = [self._blank_grade(task, settings) for task in tasks]
        self._known = _with_earlier_verdicts(blanks, self._home)
        for task, blank, known in zip(tasks, blanks, self._known, strict=True):
            grade = blank if fresh else known
            if grade.status == "error":
                self.to_test.append(PatchToTest(task, blank))
                continue
            self._grades[task.instance_id] = grade
            if blank.status == "error":
                self._reused += 1

    def start(self) -> None:
        """Store the run with the verdicts that are known already."""
        if self._reused:
            reused = counted(self._reused, "result")
            reporter.get().say(f"Reusing {reused}. With --fresh, all run again.")
        store_run(self._home, self._predictions.runs, self._predictions.submissions(), self._known)

    def record(self, grade: Grade) -> None:
        """Store a new or changed grade."""
        spool.put(self._home, grades=[grade])
        self._grades[grade.instance_id] = grade

    def judge_resolved(self, judge: Judge) -> None:
        """Judge whether each resolved patch is equivalent to the real fix, until a cap stops it."""
        for task in self._tasks:
            grade = self._grades.get(task.instance_id)
            if grade is None or reporter.get().draining.is_set():
                continue
            try:
                judged = judge_equivalence(grade, task, judge)
            except CandidatePaused as error:
                self._judge_problems.append(f"{task.instance_id}: {error}")
                continue
            except (Paused, UsageError) as error:
                remedy = "The next run judges the patches that are left."
                self._judge_problems.append(f"{error} {remedy}")
                break
            if judged != grade:
                self.record(judged)
        for problem in self._judge_problems:
            reporter.get().say(problem)

    def write_report(
        self, facts: list[TaskFacts], stored: Results, out: Path | None, release: str | None
    ) -> Graded:
        """Score the run, and write its report to the home and to `out`.

        `stored` holds the results of every run in the home, this one included.
        """
        predictions = self._predictions
        ordered = [self._grades[task] for task in sorted(self._grades)]
        this_run = score(Results(ordered, predictions.submissions()), facts)
        report = run_report(predictions.chosen, list(predictions.by_task), ordered)
        report["release"] = release
        report["metrics"] = this_run.model_dump(mode="json")
        report["problems"] = predictions.problems + self._judge_problems

        text = json.dumps(report, indent=2) + "\n"
        in_home = self._home / "grades" / self._report_name()
        atomic_write(in_home, text)
        if out:
            atomic_write(out, text)
        all_graded = len(ordered) == len(self._tasks) and not report["error_ids"]
        return Graded(
            report=report,
            report_file=out or in_home,
            grades=ordered,
            score=this_run,
            all_runs=score(stored.of_models(predictions.models()), facts),
            finished=all_graded and not self._judge_problems,
        )

    def _blank_grade(self, task: Task, settings: Settings) -> Grade:
        prediction = self._predictions.by_task[task.instance_id]
        return ungraded(prediction, task, self._predictions.runs[prediction.model].name, settings)

    def _report_name(self) -> str:
        """Return a file name that differs for another run, or another choice of tasks."""
        model = self._predictions.models()[0]
        identity = [model, self._predictions.runs[model].name, self._predictions.chosen]
        readable = re.sub(r"[^\w-]+", "_", model, flags=re.ASCII)[:80]
        return f"{readable}.{text_digest(json.dumps(identity))[:12]}.json"


def _with_earlier_verdicts(blanks: list[Grade], home: Path) -> list[Grade]:
    """Return each grade with the verdict that the same patch got before, if there is one."""
    earlier = grades.reusable(home, [blank.digest for blank in blanks])
    if blanks[0].run == GOLD:
        # A real fix that failed may have met a faulty machine, so it runs again.
        earlier = {digest: each for digest, each in earlier.items() if each.status == "resolved"}
    return [with_verdict_of(blank, earlier.get(blank.digest)) for blank in blanks]
