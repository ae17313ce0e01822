"""Running one Prefect task for each candidate or task, as many at once as there are slots."""

import signal
from collections import Counter, defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from contextvars import copy_context
from functools import partial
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
from envbuilder.docker.resident import close_parked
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
    waiting = _by_repository(items)
    running: dict[PrefectFuture[object], Item] = {}
    finished: SimpleQueue[PrefectFuture[object]] = SimpleQueue()
    blockers: list[BaseException] = []
    threads = ThreadPoolTaskRunner[Any](max_workers=_MAX_THREADS)
    with executor_for(settings) as executor, _upkeep(settings) as keep_budget_soon, threads:
        apply_limits(settings)
        keep_budget_soon()
        reporter.get().queued(len(items))
        while waiting or running:
            if blockers or stop() or reporter.get().draining.is_set():
                waiting.clear()
            if waiting and len(running) < executor.slots():
                item = _take_next(waiting, running.values())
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
                    keep_budget_soon()
    if blockers:
        raise blockers[0]
    keep_budget(settings)


@contextmanager
def _upkeep(settings: Settings) -> Iterator[Callable[[], None]]:
    """Give a function that has another thread load the spool and evict, if that is due.

    It raises what the last such pass raised. Warm containers end with the block.
    """
    budget = DiskBudget(settings)
    latest: Future[None] = Future()
    latest.set_result(None)

    def start() -> None:
        nonlocal latest
        if latest.done():
            latest.result()
            latest = thread.submit(copy_context().run, budget.keep_if_due)

    try:
        with ThreadPoolExecutor(1) as thread:
            yield start
    finally:
        close_parked()


def _by_repository(items: Sequence[Item]) -> dict[str, deque[Item]]:
    queues: defaultdict[str, deque[Item]] = defaultdict(deque)
    for item in items:
        queues[item.repo].append(item)
    return queues


def _take_next(waiting: dict[str, deque[Item]], running: Iterable[Item]) -> Item:
    """Take an item of the first repository that has the fewest running.

    So workers seldom wait for the same environment, and each stays with its warm container.
    """
    busy = Counter(item.repo for item in running)
    repo = min(waiting, key=busy.__getitem__)
    item = waiting[repo].popleft()
    if not waiting[repo]:
        del waiting[repo]
    return item


def _next(finished: SimpleQueue[T]) -> T:
    try:
        return finished.get()
    except TerminationSignal:
        # Prefect would wait for the running work. Our containers end with this process.
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)
        raise
