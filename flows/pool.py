"""Running Prefect tasks a few at a time, so that a run can stop between them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import chain, islice, zip_longest
from queue import SimpleQueue
from typing import Any, TypeVar

from prefect import task
from prefect.cache_policies import NO_CACHE
from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from bugquarry.errors import BugquarryError, EngineError, TransientError, UsageError
from bugquarry.progress import watcher
from bugquarry.records import Task
from bugquarry.text import redact

Item = TypeVar("Item")


def threads() -> TaskRunner[Any]:
    """No cap of its own: `completed` holds the number of workers."""
    return ThreadPoolTaskRunner(max_workers=256)


def completed(
    items: Iterable[Item], submit: Callable[[Item], PrefectFuture[Any]], workers: int
) -> Iterator[tuple[Item, Any]]:
    """Each item with its result or its exception. Once draining, nothing new is started."""
    waiting = iter(items)
    finished: SimpleQueue[Any] = SimpleQueue()
    running: dict[Any, Item] = {}
    while True:
        room = 0 if watcher.get().draining.is_set() else workers - len(running)
        for item in islice(waiting, room):
            future = submit(item)
            running[future] = item
            future.add_done_callback(finished.put)
        if not running:
            return
        future = finished.get()
        yield running.pop(future), future.result(raise_on_failure=False)


def _is_transient(_task: Any, _run: Any, state: Any) -> bool:
    return isinstance(state.data, TransientError)


@task(
    name="work",
    task_run_name="{title}",
    cache_policy=NO_CACHE,
    retries=1,
    retry_delay_seconds=5,
    retry_condition_fn=_is_transient,
)
def titled(title: str, work: Callable[[], Any]) -> Any:
    """Given records, Prefect would draw an arrow between runs that merely share a value."""
    return work()


def over_tasks(
    tasks: Sequence[Task], work: Callable[[Task], Any], workers: int
) -> Iterator[tuple[Task, Any]]:
    """As `completed`. An error that all would meet is raised, once running work has ended."""
    watcher.get().queued(len(tasks))
    blockers: list[Exception] = []
    queue = (row for row in interleaved(tasks, lambda row: row.repo) if not blockers)
    for row, ending in completed(
        queue, lambda row: titled.submit(row.instance_id, partial(work, row)), workers
    ):
        if isinstance(ending, EngineError | UsageError):
            blockers.append(ending)
        else:
            yield row, ending
    if blockers:
        raise blockers[0]


def explain(error: BaseException) -> str:
    known = isinstance(error, BugquarryError)
    return redact(str(error) if known else f"a bug in Bugquarry: {error!r}")


def interleaved(items: Iterable[Item], key: Callable[[Item], str]) -> list[Item]:
    """Take from each group in turn, so that workers seldom wait for the same environment."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return [item for item in chain(*zip_longest(*groups.values())) if item is not None]
