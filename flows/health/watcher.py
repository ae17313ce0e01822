"""A thread that looks at the home while the schedules run, and announces each new problem."""

import logging
import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import NamedTuple

from bugquarry.alarms import Problem
from bugquarry.errors import BugquarryError, explained
from bugquarry.settings import Settings
from flows.health import webhook
from warehouse import discovery, health, queries
from warehouse.database import FILE_NAME, one_connection

_LOOK_SECONDS = 3
_WAREHOUSE_SECONDS = 30
_ANNOUNCE_AGAIN_SECONDS = 900
"""How long a problem waits for another try, if the webhook has not taken it."""


class WarehouseState(NamedTuple):
    funnel: queries.Funnel
    pool: dict[str, int]


class Watcher:
    """Holds the last that it has seen, so that no request for metrics waits for the warehouse."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.problems: list[Problem] = []
        self.warehouse: WarehouseState | None = None
        self._in_warehouse: list[Problem] = []
        self._read_at = -math.inf
        self._last_change: float | None = None
        self._announced: dict[str, float] = {}

    @contextmanager
    def watching(self) -> Iterator[None]:
        stopping = threading.Event()
        threading.Thread(target=self._watch, args=(stopping,), daemon=True).start()
        try:
            yield
        finally:
            stopping.set()

    def look(self) -> list[Problem]:
        """Look at the home once, and return the problems that are due to be announced."""
        self._read_warehouse_if_due()
        problems = health.problems_in_files(self.settings) + self._in_warehouse
        self.problems = problems

        now = time.monotonic()
        keys = {problem.key for problem in problems}
        announced = {key: moment for key, moment in self._announced.items() if key in keys}
        due = [problem for problem in problems if problem.key not in announced]
        for problem in webhook.unsent(problems, self.settings):
            waited = now - announced.get(problem.key, now)
            if self.settings.webhook_url and waited > _ANNOUNCE_AGAIN_SECONDS:
                due.append(problem)
        self._announced = announced | {problem.key: now for problem in due}
        return due

    def _watch(self, stopping: threading.Event) -> None:
        last_error = None
        while not stopping.is_set():
            try:
                for problem in self.look():
                    webhook.announce(problem)
            except Exception as error:  # Whatever is wrong, it must go on looking.
                if explained(error) != last_error:
                    logging.getLogger("prefect").error("Health is unknown: %s", explained(error))
                last_error = explained(error)
            stopping.wait(_LOOK_SECONDS)

    def _read_warehouse_if_due(self) -> None:
        home = self.settings.home
        if time.monotonic() - self._read_at < _WAREHOUSE_SECONDS:
            return
        self._read_at = time.monotonic()
        last_change = _last_change(home)
        if last_change == self._last_change:
            return
        self._in_warehouse = health.problems_in_warehouse(home)
        with suppress(BugquarryError, OSError), one_connection(home):  # That is a problem by now.
            self.warehouse = WarehouseState(queries.funnel(home), discovery.pool_sizes(home))
            self._last_change = last_change


def _last_change(home: Path) -> float:
    paths = [home / FILE_NAME, home / "spool"]
    return max((path.stat().st_mtime for path in paths if path.exists()), default=0)
