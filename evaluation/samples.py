"""What counts as an attempt at a task, when runs leave tasks out or grading fails."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from bugquarry.records import Grade, Submission

Sample = Grade | None
"""A verdict on one attempt. None stands for a task that was chosen, and not submitted."""


class Results(NamedTuple):
    """What is stored of one or more runs."""

    grades: Sequence[Grade]
    submissions: Sequence[Submission] = ()

    def of_models(self, models: Collection[str]) -> "Results":
        """Return only these models' results."""
        return Results(
            [grade for grade in self.grades if grade.model in models],
            [each for each in self.submissions if each.model in models],
        )

    def on_tasks(self, ids: Collection[str]) -> "Results":
        """Return only the results on these tasks."""
        return Results(
            [grade for grade in self.grades if grade.instance_id in ids],
            [each for each in self.submissions if each.instance_id in ids],
        )

    def submitted(self) -> dict[tuple[str, str], set[str]]:
        """Return the tasks for which each run, by model and name, has a prediction."""
        tasks = defaultdict(set)
        for grade in self.grades:
            tasks[grade.model, grade.run].add(grade.instance_id)
        for each in self.submissions:
            if each.patch_digest is not None:
                tasks[each.model, each.run].add(each.instance_id)
        return dict(tasks)


class _FullRun(NamedTuple):
    """One run of an agent over the tasks, which may have come in several files."""

    chosen: set[str]
    submitted: set[str]


def samples_by_task(ids: Collection[str], results: Results) -> dict[str, list[Sample]]:
    """Return each task's samples. A task that was never submitted has one, which has failed.

    A prediction that we have not managed to grade is no sample, so a task may be missing.
    """
    samples: dict[str, list[Sample]] = defaultdict(list)
    for grade in results.grades:
        if grade.status != "error":
            samples[grade.instance_id].append(grade)
    never_submitted = set(ids)
    for each in _join_shards(results):
        never_submitted -= each.submitted
        for task in each.chosen - each.submitted:
            samples[task].append(None)
    for task in never_submitted:
        samples.setdefault(task, [None])
    return dict(samples)


def _join_shards(results: Results) -> list[_FullRun]:
    """Join the runs that submit no task in common: they are shards, and not further samples."""
    chosen = defaultdict(set)
    for submission in results.submissions:
        chosen[submission.model, submission.run].add(submission.instance_id)
    submitted = results.submitted()
    joined: list[_FullRun] = []
    for run in sorted(submitted, key=lambda run: (-len(submitted[run]), run)):
        fitting = [each for each in joined if each.submitted.isdisjoint(submitted[run])]
        if fitting:
            fitting[0].chosen.update(chosen[run])
            fitting[0].submitted.update(submitted[run])
        else:
            joined.append(_FullRun(chosen[run], submitted[run]))
    return joined
