"""Running one Prefect task for each candidate or task, as many at once as there are slots."""

import signal
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import zip_longest
from queue import SimpleQueue
from typing import Any, TypeVar, cast

from prefect.exceptions import TerminationSignal
from prefect.futures import PrefectFuture
from prefect.task_runners import ThreadPoolTaskRunner

from bugquarry.errors import DockerError, UsageError
from bugquarry.last_used import holding
from bugquarry.progress import reporter
from bugquarry.records import Candidate, Task
from bugquarry.settings import Settings
from disk.budget import DiskBudget, keep_budget
from flows.runtime.choose_executor import executor_for
from flows.runtime.executor import Executor
from flows.runtime.limits import apply_limits, tag_if_limited
from flows.runtime.task_runs import Status, TaskOptions, as_task, forget_results, result_of

Item = TypeVar("Item", Candidate, Task)
T = TypeVar("T")
STOPS_THE_RUN = (DockerError, UsageError, OSError)
"""Errors that every other item would meet too."""
_MAX_THREADS = 4096


def for_each(
    items: Sequence[Item],
    work: Callable[[Item, Executor], T],
    status_of: Callable[[T], Status],
    options: TaskOptions,
    settings: Settings,
    *,
    stop: Callable[[], bool] = lambda: False,
) -> Iterator[tuple[Item, T | BaseException]]:
    """Yield each item with what its work returned or raised, as it finishes.

    No item is started after a Ctrl-C, or once `stop` is true. An error of `STOPS_THE_RUN` is raised
    when the running items have ended.
    """
    if not items:
        return
    options = options._replace(limit=tag_if_limited(options.limit, settings))
    waiting = deque(_repositories_in_turn(items))
    running: dict[PrefectFuture[object], Item] = {}
    finished: SimpleQueue[PrefectFuture[object]] = SimpleQueue()
    blockers: list[BaseException] = []
    budget = DiskBudget(settings)
    threads = ThreadPoolTaskRunner[Any](max_workers=_MAX_THREADS)
    with executor_for(settings) as executor, threads:
        apply_limits(settings)
        budget.keep_if_due()
        reporter.get().queued(len(items))
        while waiting or running:
            if blockers or stop() or reporter.get().draining.is_set():
                waiting.clear()
            if waiting and len(running) < executor.slots():
                item = waiting.popleft()
                held = holding()(partial(work, item, executor))
                future: PrefectFuture[object]
                future = threads.submit(as_task(held, status_of, item, options), {})
                running[future] = item
                future.add_done_callback(finished.put)
            elif running:
                future = _next(finished)
                future.wait()
                item = running.pop(future)
                result = cast(T | BaseException, result_of(future.state))
                forget_results()
                if isinstance(result, STOPS_THE_RUN):
                    blockers.append(result)
                else:
                    yield item, result
                    budget.keep_if_due()
    if blockers:
        raise blockers[0]
    keep_budget(settings)


def _repositories_in_turn(items: Sequence[Item]) -> list[Item]:
    """Order the items so that workers seldom wait for the same repository's environment."""
    by_repo: defaultdict[str, list[Item]] = defaultdict(list)
    for item in items:
        by_repo[item.repo].append(item)
    return [item for turn in zip_longest(*by_repo.values()) for item in turn if item]


def _next(finished: SimpleQueue[T]) -> T:
    try:
        return finished.get()
    except TerminationSignal:
        # Prefect would wait for the running work. Our containers end with this process.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise
