"""Which workers are fit for work, and which of them Dask may choose from for an item."""

import asyncio
import math
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from importlib.metadata import version
from threading import Lock
from typing import NamedTuple

from distributed import Client

from bugquarry.errors import DockerError
from bugquarry.progress import reporter
from bugquarry.records import Task
from flows.runtime.cluster.worker import Machine
from flows.runtime.executor import Item

VERSION = version("bugquarry")
PATIENCE_SECONDS = 60
"""How long to wait for a fit worker, and for an answer from one."""
REFRESH_SECONDS = 2
HOLD_SECONDS = 10
"""How long new items avoid a thread after a stage. Dask sees it as idle, but more may follow."""


class _Hold(NamedTuple):
    address: str
    until: float


class WorkerPool:
    """The cluster's workers, each known by its address. Threads may share it."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = Lock()
        self._refreshed_at = 0.0
        self._threads: dict[str, int] = {}
        """The workers that are connected now, with their thread counts."""
        self._machines: dict[str, Machine] = {}
        """The workers that have passed the check, including those that have gone since."""
        self._problems: dict[str, str] = {}
        self._last_worker: dict[str, str] = {}
        """By instance id, the worker that has the item's images."""
        self._holds: dict[str, _Hold] = {}

    def fit(self) -> dict[str, int]:
        """Return the thread count of each fit worker. Workers that have joined are checked."""
        with self._lock:
            if time.monotonic() > self._refreshed_at + REFRESH_SECONDS:
                self._refresh()
            fit = self._threads.keys() & self._machines.keys() - self._problems.keys()
            return {address: self._threads[address] for address in fit}

    def wait_for_fit(self) -> dict[str, int]:
        """Return the fit workers, once there is one. Raises `DockerError` if none comes."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (fit := self.fit()):
            if time.monotonic() > deadline or (self._problems and not self._machines):
                cause = next(iter(self._problems.values()), "Start one with `dask worker`.")
                raise DockerError(f"The Dask cluster has no fit worker. {cause}")
            time.sleep(1)
        return fit

    def suitable(self, item: Item) -> set[str]:
        """Return the workers of the platform that the item has run on, or else of its own."""
        platforms = {address: self._machines[address].platform for address in self.wait_for_fit()}
        if item.instance_id in self._last_worker:
            wanted = self._machines[self._last_worker[item.instance_id]].platform
        elif isinstance(item, Task) and item.platform and item.platform in platforms.values():
            wanted = item.platform
        else:
            return set(platforms)
        return {address for address in platforms if platforms[address] == wanted}

    def preferred(self, item: Item) -> set[str]:
        """Return the item's last worker; or else those with room, at best with its caches."""
        suitable = self.suitable(item)
        if self._last_worker.get(item.instance_id) in suitable:
            return {self._last_worker[item.instance_id]}
        with self._lock:
            now = time.monotonic()
            self._holds = {name: hold for name, hold in self._holds.items() if hold.until > now}
            held = Counter(hold.address for hold in self._holds.values())
            free = {
                address for address in suitable if held[address] < self._threads.get(address, 0)
            }
        warm = {address for address in free if item.repo in self._machines[address].repos}
        return warm or free or suitable

    def hold(self, item: Item, address: str) -> None:
        """Count one of a worker's threads as the item's."""
        with self._lock:
            self._holds[item.instance_id] = _Hold(address, math.inf)

    def release(self, item: Item) -> None:
        """Let the item's hold run out, unless its next stage starts first."""
        with self._lock:
            hold = self._holds.get(item.instance_id)
            if hold:
                self._holds[item.instance_id] = hold._replace(until=time.monotonic() + HOLD_SECONDS)

    def note_work(self, item: Item, address: str) -> None:
        """Remember that a worker has finished a piece of work on the item."""
        self._last_worker[item.instance_id] = address
        self._machines[address].repos.add(item.repo)

    def leave_out(self, address: str, problem: object) -> str:
        """Give a worker no more work in this run, and return the message that says so."""
        with self._lock:
            self._problems[address] = _left_out(address, problem)
            return self._problems[address]

    def _refresh(self) -> None:
        self._threads = self._client.nthreads(callback_timeout=PATIENCE_SECONDS)
        new = self._threads.keys() - self._machines.keys() - self._problems.keys()
        with ThreadPoolExecutor() as threads:
            list(threads.map(self._check, new))
        if self._machines:  # Otherwise the run ends with an error that says the same.
            for address in new & self._problems.keys():
                reporter.get().say(self._problems[address])
        self._refreshed_at = time.monotonic()

    def _check(self, address: str) -> None:
        def examine() -> "Machine | str":
            """Dask sends a nested function by value, so a worker without Bugquarry can run it."""
            try:
                if version("bugquarry") != VERSION:
                    return f"It has Bugquarry {version('bugquarry')}. Install {VERSION} there."
                from flows.runtime.cluster.worker import check_machine
            except ImportError:
                return f"Install bugquarry[cluster] {VERSION} there."
            return check_machine()

        async def in_thread() -> "Machine | str":
            return await asyncio.to_thread(examine)

        with suppress(OSError, KeyError):  # It has gone again.
            run = self._client.run
            found = run(in_thread, workers=[address], callback_timeout=PATIENCE_SECONDS)[address]
            if isinstance(found, Machine):
                self._machines[address] = found
            else:
                self._problems[address] = _left_out(address, found)


def _left_out(address: str, problem: object) -> str:
    return f"The worker {address} is left out: {problem}"
