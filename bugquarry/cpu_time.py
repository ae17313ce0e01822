"""Adding up the CPU time of a piece of work, with its child processes and its containers."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field


@dataclass
class CpuMeter:
    """The CPU time that a `measuring_cpu` block has used. It is complete once the block ends."""

    seconds: float = 0
    closers: list[Callable[[], None]] = field(default_factory=list)


_meter: ContextVar[CpuMeter | None] = ContextVar("cpu_meter", default=None)


@contextmanager
def measuring_cpu() -> Iterator[CpuMeter]:
    """Count this thread's CPU time, and all that `charge_cpu` is told, until the block ends."""
    meter = CpuMeter()
    token = _meter.set(meter)
    started = time.thread_time()
    try:
        yield meter
    finally:
        for close in meter.closers:
            close()
        meter.seconds += time.thread_time() - started
        _meter.reset(token)


def close_with_meter(close: Callable[[], None]) -> None:
    """Have the current `measuring_cpu` block, if there is one, call `close` before it ends.

    This is for a long-lived child process, whose CPU time is known only once it has ended.
    """
    meter = _meter.get()
    if meter:
        meter.closers.append(close)


def charge_cpu(seconds: float) -> None:
    """Add the CPU time of a child process or a container to the work that is being measured."""
    meter = _meter.get()
    if meter:
        meter.seconds += seconds
