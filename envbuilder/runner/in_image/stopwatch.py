"""Timing tests so that neither a busy machine nor a paused container counts against them."""

from __future__ import annotations

import contextlib
import threading
import time
from pathlib import Path

TICK = 0.25
"""Seconds within which a running stopwatch must be read again. A longer gap does not count."""
STALL_SECONDS = 2


class Stopwatch:
    """Counts the time that a session's processes compute or sleep, but not queue for a CPU.

    The process must have been started with `start_new_session`.
    """

    def __init__(self, pid: int) -> None:
        self._session = pid
        self._seconds = 0.0
        self._read_at = time.monotonic()
        self._threads: dict[str, tuple[float, float]] = {}

    def read(self) -> float:
        """Return the seconds so far. It is cheap to call often."""
        now = time.monotonic()
        if now - self._read_at < TICK / 2:
            return self._seconds + now - self._read_at
        elapsed = min(now - self._read_at, 2 * TICK)
        threads = _scheduler_times(self._session)
        computing = 0.0
        queueing = 0.0
        for thread, (computed, queued) in threads.items():
            computed_before, queued_before = self._threads.get(thread, (0, 0))
            computing += computed - computed_before
            queueing += queued - queued_before
        self._seconds += max(elapsed - queueing, min(computing, elapsed), 0)
        self._read_at = now
        self._threads = threads
        return self._seconds


class StallDetector:
    """Notices when this process stands still, as it does while its container is paused."""

    def __init__(self) -> None:
        self._stalled = False
        self._woke_at = time.monotonic()
        threading.Thread(target=self._watch, daemon=True).start()

    def has_stalled(self) -> bool:
        return self._stalled or time.monotonic() - self._woke_at > STALL_SECONDS

    def _watch(self) -> None:
        while not self.has_stalled():
            self._woke_at = time.monotonic()
            time.sleep(TICK)
        self._stalled = True


def _scheduler_times(session: int) -> dict[str, tuple[float, float]]:
    """Return the seconds that each thread of a session has spent on a CPU, and waiting for one."""
    threads = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, ValueError, IndexError):  # It has just ended.
            fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
            if int(fields[3]) != session:
                continue
            for thread in (process / "task").iterdir():
                computed, queued, _ = (thread / "schedstat").read_bytes().split()
                threads[thread.name] = int(computed) / 1e9, int(queued) / 1e9
    return threads
