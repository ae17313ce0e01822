"""Progress on stderr: a live panel on a terminal, plain lines elsewhere."""

import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import timedelta
from typing import Any

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from bugquarry.progress import ProgressReporter, reporter
from bugquarry.secrets import redact
from bugquarry.text import printable
from cli.output import COLOURS, complain


class PlainReporter(ProgressReporter):
    def __init__(self) -> None:
        super().__init__()
        self.total = 0
        self.counts: Counter[str] = Counter()
        self.costs: list[float] = []

    def say(self, message: str) -> None:
        complain(message)

    def queued(self, count: int) -> None:
        self.total += count

    def spent(self, dollars: float) -> None:
        self.costs.append(dollars)

    def working(self, instance_id: str, activity: str) -> None:
        self.say(f"  {instance_id}: {activity}")

    def finished(self, instance_id: str, outcome: str, reason: str) -> None:
        self.counts[outcome] += 1
        line = f"[{self.counts.total()}/{self.total}] {instance_id}: {outcome}"
        self.say(f"{line} ({reason})" if reason else line)


class LiveReporter(PlainReporter):
    def __init__(self) -> None:
        super().__init__()
        self.console = Console(stderr=True)
        self.active: dict[str, tuple[str, float]] = {}
        self.started = time.monotonic()

    def say(self, message: str) -> None:
        self.console.print(Text(printable(redact(message))), soft_wrap=True)

    def queued(self, count: int) -> None:
        super().queued(count)
        self.started = time.monotonic()

    def working(self, instance_id: str, activity: str) -> None:
        self.active[instance_id] = activity, self.active.get(instance_id, ("", time.monotonic()))[1]

    def finished(self, instance_id: str, outcome: str, reason: str) -> None:
        self.active.pop(instance_id, None)
        super().finished(instance_id, outcome, reason)

    def __rich__(self) -> RenderableType:
        now, done = time.monotonic(), self.counts.total()
        spent = now - self.started
        if not self.total:
            return Text(f"Getting ready, {_clock(spent)}", style="dim")
        left = f", about {_clock(spent / done * (self.total - done))} left" if done else ""
        left += f", ${sum(self.costs):.2f} spent" if self.costs else ""
        bar = Table.grid(padding=(0, 1))
        bar.add_row(
            ProgressBar(self.total, done, width=30), f"{done}/{self.total}, {_clock(spent)}{left}"
        )
        counts = (Text(f"{n} {o}", COLOURS.get(o, "")) for o, n in self.counts.copy().items())
        lines = (
            Text(f"  {name}: {activity}, {_clock(now - since)}", "dim", no_wrap=True)
            for name, (activity, since) in self.active.copy().items()
        )
        return Group(bar, Text(", ").join(counts), *lines)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")


@contextmanager
def reporting_progress() -> Iterator[None]:
    """A first Ctrl-C lets running work finish. A second quits, and the containers end with us."""
    with ExitStack() as stack:
        shown = PlainReporter()
        if sys.stderr.isatty():
            shown = live = LiveReporter()
            stack.enter_context(Live(live, console=live.console, transient=True))

        def interrupt(*_: Any) -> None:
            if shown.draining.is_set() or not shown.total:
                cursor = "\x1b[?25h" if os.isatty(2) else ""
                os.write(2, f"{cursor}\nStopped. The next run goes on from here.\n".encode())
                os._exit(130)
            shown.draining.set()
            os.write(2, b"\nFinishing what is running. Ctrl-C again quits at once.\n")

        reporter.set(shown)
        stack.callback(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, interrupt))
        yield
