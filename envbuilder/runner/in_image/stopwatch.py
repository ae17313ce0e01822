"""Timing tests so that neither a busy machine nor a paused container counts against them."""

from __future__ import annotations

import contextlib
import os
import threading
import time
from pathlib import Path
from typing import NamedTuple

TICK = 0.25
"""Seconds within which a running stopwatch must be read again. A longer gap does not count."""
STALL_SECONDS = 2
_OWN_AND_CHILDRENS_TICKS = slice(11, 15)
"""`utime`, `stime`, `cutime` and `cstime`, among the fields after a process's name in `stat`."""
_TICKS_PER_SECOND = os.sysconf("SC_CLK_TCK")


class _SessionTimes(NamedTuple):
    computed: float
    """Seconds on a CPU, with those of threads and children that have ended."""
    queued: dict[str, float]
    """The seconds that each living thread has waited for a CPU."""


class Stopwatch:
    """Counts the time that a session's processes compute or sleep, but not queue for a CPU.

    The process must have been started with `start_new_session`.
    """

    def __init__(self, pid: int) -> None:
        self._session = pid
        self._seconds = 0.0
        self._read_at = time.monotonic()
        self._times = _SessionTimes(0, {})

    def read(self) -> float:
        """Return the seconds so far. It is cheap to call often."""
        now = time.monotonic()
        if now - self._read_at < TICK / 2:
            return self._seconds + now - self._read_at
        elapsed = min(now - self._read_at, 2 * TICK)
        times = _times_of(self._session)
        computing = times.computed - self._times.computed
        queueing = 0.0
        for thread, queued in times.queued.items():
            queueing += queued - self._times.queued.get(thread, 0)
        self._seconds += max(elapsed - queueing, min(computing, elapsed), 0)
        self._read_at = now
        self._times = times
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


def _times_of(session: int) -> _SessionTimes:
    ticks = 0
    queued = {}
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError, ValueError, IndexError):  # It has just ended.
            fields = (process / "stat").read_bytes().rpartition(b")")[2].split()
            if int(fields[3]) != session:
                continue
            ticks += sum(map(int, fields[_OWN_AND_CHILDRENS_TICKS]))
            for thread in (process / "task").iterdir():
                queued[thread.name] = int((thread / "schedstat").read_bytes().split()[1]) / 1e9
    return _SessionTimes(ticks / _TICKS_PER_SECOND, queued)
