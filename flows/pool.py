"""Running Prefect tasks a few at a time, so that a run can stop between them."""

from collections.abc import Callable, Iterable, Iterator
from itertools import chain, islice, zip_longest
from queue import SimpleQueue
from typing import Any, TypeVar

from prefect.futures import PrefectFuture
from prefect.task_runners import TaskRunner, ThreadPoolTaskRunner

from bugquarry.progress import watcher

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


def interleaved(items: Iterable[Item], key: Callable[[Item], str]) -> list[Item]:
    """Take from each group in turn, so that workers seldom wait for the same environment."""
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return [item for item in chain(*zip_longest(*groups.values())) if item is not None]
