"""Running one Prefect task for each item, a few at a time, so that a run can stop between them."""

import signal
from collections import Counter, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from queue import SimpleQueue
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.exceptions import TerminationSignal
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from bugquarry.errors import DockerError, TransientError, UsageError, explained
from bugquarry.last_used import holding
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Task
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from disk.budget import Budget, keep_budget
from flows.runtime.executor import Executor, Seat, WorkerLost, executor_for

Item = TypeVar("Item", Candidate, Task)
MAX_LOST_WORKERS = 3
"""An item that has lost so many may be what kills them."""


def threads() -> TaskRunner[Any]:
    """No cap of its own: the crew says how many items run at once."""
    return ThreadPoolTaskRunner(max_workers=4096)


def over(
    items: Sequence[Item],
    step: Callable[[Item, Seat], Any],
    settings: Settings,
    *,
    name: str = "work",
    stop: Callable[[], bool] = lambda: False,
) -> Iterator[tuple[Item, Any]]:
    """Each item with its step's result or exception. Once draining, nothing new is started.

    An error that all would meet is raised, once running work has ended.
    """
    if not items:
        return
    blockers: list[BaseException] = []
    named, budget = titled.with_options(name=name), Budget(settings)
    with executor_for(settings) as executor:
        budget.keep_if_due()
        reporter.get().queued(len(items))
        for item, ending in _completed(
            items,
            executor,
            lambda item, seat: named.submit(_title(item), partial(step, item, seat)),
            lambda: bool(blockers) or stop() or reporter.get().draining.is_set(),
        ):
            if isinstance(ending, DockerError | UsageError | OSError):
                blockers.append(ending)
            else:
                yield item, ending
                budget.keep_if_due()
    if blockers:
        raise blockers[0]
    keep_budget(settings)


def explain(error: BaseException) -> str:
    return redact(explained(error))


def _completed(
    items: Sequence[Item],
    executor: Executor,
    submit: Callable[[Item, Seat], Any],
    stop: Callable[[], bool],
) -> Iterator[tuple[Item, Any]]:
    waiting: dict[str, deque[Item]] = {}
    for item in items:
        waiting.setdefault(item.repo, deque()).append(item)
    finished: SimpleQueue[Any] = SimpleQueue()
    running: dict[Any, tuple[Item, str]] = {}
    losses: Counter[str] = Counter()
    while True:
        busy = [machine for _, machine in running.values()]
        if not stop() and (placed := _take_turn(waiting, executor, busy)):
            item, machine = placed
            running[future := submit(item, Seat(executor, machine, item))] = item, machine
            future.add_done_callback(finished.put)
        elif running:
            item, _ = running.pop(future := _next(finished))
            ending = future.result(raise_on_failure=False)
            losses[item.instance_id] += (lost := isinstance(ending, WorkerLost))
            if lost and losses[item.instance_id] < MAX_LOST_WORKERS:
                reporter.get().say(f"{item.instance_id}: {ending} It starts again.")
                waiting.setdefault(item.repo, deque()).appendleft(item)
            else:
                yield item, ending
        else:
            return


def _take_turn(
    waiting: dict[str, deque[Item]], executor: Executor, busy: list[str]
) -> tuple[Item, str] | None:
    """Repositories take turns, so that workers seldom wait for the same environment."""
    for repo in waiting:
        first = waiting[repo][0]
        platform = first.platform if isinstance(first, Task) else None
        if machine := executor.place(repo, busy, platform):
            item = (queue := waiting.pop(repo)).popleft()
            if queue:
                waiting[repo] = queue
            return item, machine
    return None


def _next(finished: SimpleQueue[Any]) -> Any:
    try:
        return finished.get()
    except TerminationSignal:  # Prefect would wait for running work. Our containers end with us.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)


def _title(item: Candidate | Task) -> str:
    number = item.pull_number
    return f"{item.repo}#{number}" if number else f"{item.repo}@{item.fix_commit[:12]}"


def _is_transient(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(state.data, TransientError)


@task(
    task_run_name="{title}",
    cache_policy=NO_CACHE,
    retries=1,
    retry_delay_seconds=5,
    retry_condition_fn=_is_transient,
)
def titled(title: str, work: Callable[[], Any]) -> Any:
    """Given records, Prefect would draw an arrow between runs that merely share a value."""
    with holding():
        return work()
