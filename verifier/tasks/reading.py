"""Reading tasks for people, solvers and graders, whichever version stored them."""

from collections.abc import Iterable, Iterator

from bugquarry.errors import InputError
from bugquarry.records import Candidate, Result, Task
from bugquarry.settings import Settings
from evaluation.facts import TaskFacts
from evaluation.flag_reasons import FlagReason, flag_reasons
from verifier.audit.flags import NEEDS_NEW_NAMES
from verifier.audit.statements import with_final_statement
from verifier.tasks.upgrade import up_to_date
from warehouse import queries
from warehouse.dataset import Dataset, dataset_for
from warehouse.grades import SolveRate
from warehouse.splits import Split


class Reading(Result):
    """All that `show` tells of a candidate. The further fields are about its task."""

    split: Split | None = None
    doubts: list[str] = []
    flag_reasons: list[FlagReason] = []
    solve_rate: SolveRate | None = None


def reading_of(name: str, release: str | None, settings: Settings) -> Reading:
    """Return a candidate of the warehouse, or a task of a release, by its id or the end of that."""
    if release:
        dataset = dataset_for(release, settings)
        released = dataset.find(name)
        reason = f"it is in {dataset.name()}"
        result = Result(candidate=Candidate.of_task(released, reason), task=released)
    else:
        dataset = Dataset(settings.home)
        result = queries.result_of(settings.home, name)
    if not result.task:
        return Reading(**dict(result))
    task = with_final_statement(result.task)
    name = task.instance_id
    return Reading(
        **dict(result.but(task=task)),
        **dict(dataset.placements([name])[name]),
        flag_reasons=flag_reasons(task, result.judgements),
        solve_rate=dataset.solve_rates([name]).get(name),
    )


def tasks_to_read(dataset: Dataset, ids: Iterable[str]) -> Iterator[Task]:
    """Yield these tasks with the statement that every solver gets. Their runner may be old."""
    return map(with_final_statement, dataset.tasks(ids))


def current_tasks(dataset: Dataset, ids: Iterable[str]) -> Iterator[Task]:
    """Yield these tasks with today's runner, and the statement that every solver gets."""
    for task in dataset.tasks(ids):
        try:
            current = up_to_date(task)
        except InputError:
            # Its script cannot be read. That fails this task when it is graded, and no other.
            current = with_final_statement(task)
        yield current


def current_facts(dataset: Dataset, ids: Iterable[str]) -> list[TaskFacts]:
    """Return the facts of these tasks, newest first, as `current_tasks` has them."""
    wanted = set(ids)
    found = []
    for row in dataset.facts():
        if row["instance_id"] not in wanted:
            continue
        if NEEDS_NEW_NAMES in row["flags"]:
            row["flags"].remove(NEEDS_NEW_NAMES)
            row["repairs"].append(NEEDS_NEW_NAMES)
        found.append(TaskFacts(**row))
    return found
