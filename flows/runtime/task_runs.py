"""Running a function as a Prefect task, whose state and tags say how it ended."""

from collections.abc import Callable, Sequence
from typing import Generic, Literal, NamedTuple, TypeVar

from prefect import State, Task, task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import TaskRun
from prefect.context import FlowRunContext, TaskRunContext
from prefect.states import Cancelled, Completed, Failed

from bugquarry import records
from bugquarry.errors import Paused, TransientError, explained
from bugquarry.secrets import redact

T = TypeVar("T")
RETRY_DELAY_SECONDS = 5


class Status(NamedTuple):
    """How a task run is shown in the UI."""

    kind: Literal["passed", "rejected", "failed"]
    """Green, grey or red. Only a fault of ours is a failure."""
    name: str
    reason: str = ""
    outcome: str | None = None
    """For the run's `outcome:` tag, where this run decided one."""


def outcome_status(outcome: str, reason: str, *, passed: bool) -> Status:
    """Return the status of a run that has decided an outcome. Only `error` is a failure."""
    if passed:
        return Status("passed", outcome, reason, outcome)
    if outcome == "error":
        return Status("failed", outcome, reason, outcome)
    return Status("rejected", outcome, reason, outcome)


class TaskOptions(NamedTuple):
    name: str
    retries: int = 1
    """How often a `TransientError` is tried again."""
    limit: str | None = None
    """The tag of the concurrency limit that the task counts against."""


class _Box(Generic[T]):
    """Hides a value from Prefect, which would draw edges between runs that share a part of it."""

    def __init__(self, value: T | BaseException) -> None:
        self.value = value


def as_task(
    work: Callable[[], T],
    status_of: Callable[[T], Status],
    item: records.Candidate | records.Task,
    options: TaskOptions,
) -> Task[[], State[object]]:
    """Return a task that does `work` for an item. `result_of` reads its final state."""
    return titled_task(work, status_of, _title(item), options, [f"repo:{item.repo}"])


def titled_task(
    work: Callable[[], T],
    status_of: Callable[[T], Status],
    title: str,
    options: TaskOptions,
    tags: Sequence[str] = (),
) -> Task[[], State[object]]:
    """Do the same as `as_task`, for work that belongs to no repository."""
    if options.limit:
        tags = [*tags, options.limit]

    @task(
        name=options.name,
        task_run_name=lambda: f"{options.name} {title}",
        tags=tags,
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=options.retries,
        retry_delay_seconds=RETRY_DELAY_SECONDS,
        retry_condition_fn=_is_transient,
    )
    def run() -> State[object]:
        try:
            value = work()
        except Paused as pause:
            return _state(Status("rejected", "waiting", str(pause)), _Box[T](pause))
        except Exception as error:
            return _state(Status("failed", "error", explained(error)), _Box[T](error))
        return _state(status_of(value), _Box(value))

    return run


def result_of(state: State[object]) -> object:
    """Return what the work of a finished task run returned, or the exception that it raised."""
    data = getattr(state.data, "result", state.data)  # Prefect may have wrapped it in a record.
    if isinstance(data, _Box):
        return data.value
    return data


def forget_results() -> None:
    """Drop what the flow run keeps of each finished task run, which would grow without bound.

    Prefect keeps it to draw edges from a result to its users. Ours come from `wait_for`.
    """
    context = FlowRunContext.get()
    if context:
        context.run_results.clear()
        context.task_run_assets.clear()


def _state(status: Status, box: _Box[T]) -> State[object]:
    if status.outcome:
        _add_tags([f"outcome:{status.outcome}"])
    make = {"passed": Completed, "rejected": Cancelled, "failed": Failed}[status.kind]
    name = status.name.replace("_", " ").capitalize()
    state: State[object] = make(name=name, message=redact(status.reason), data=box)
    return state


def _add_tags(tags: Sequence[str]) -> None:
    """Tag the running task. The tags reach the server with its next state."""
    context = TaskRunContext.get()
    assert context
    context.task_run.tags.extend(tags)


def _is_transient(_task: object, _run: TaskRun, state: State[object]) -> bool:
    return isinstance(result_of(state), TransientError)


def _title(item: records.Candidate | records.Task) -> str:
    if item.pull_number:
        return f"{item.repo}#{item.pull_number}"
    return f"{item.repo}@{item.fix_commit[:12]}"
