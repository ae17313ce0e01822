"""Progress on stderr: a live panel on a terminal, plain lines elsewhere."""

import os
import signal
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from datetime import timedelta

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.table import Table
from rich.text import Text

from bugquarry.errors import UsageError
from bugquarry.progress import ProgressReporter, reporter
from bugquarry.secrets import redact
from bugquarry.text import printable
from cli.output import COLOURS, print_message

_SHOW_CURSOR = b"\x1b[?25h"


class PlainReporter(ProgressReporter):
    """Writes a line for each stage, step and outcome. With `verbose`, it adds the logs."""

    def __init__(self, *, verbose: bool = False) -> None:
        super().__init__()
        self.verbose = verbose
        self.total = 0
        self.outcomes: Counter[str] = Counter()
        self.costs: list[float] = []
        self.started = time.monotonic()

    def say(self, message: str) -> None:
        print_message(message)

    def queued(self, count: int) -> None:
        if not self.total:
            self.started = time.monotonic()
        self.total += count

    def spent(self, dollars: float) -> None:
        self.costs.append(dollars)

    def stage(self, instance_id: str, name: str) -> None:
        self.say(f"  {instance_id}: stage {name}")

    def working(self, instance_id: str, activity: str) -> None:
        self.say(f"  {instance_id}: {activity}")

    def logged(self, instance_id: str, step: str, text: str) -> None:
        if not self.verbose:
            return
        # The bar keeps a line of a log from passing for one of ours.
        lines = [f"    | {line}" for line in text.strip().splitlines()]
        self.say("\n".join([f'  {instance_id}: log of "{step}"', *lines]))

    def finished(self, instance_id: str, outcome: str, reason: str) -> None:
        self.outcomes[outcome] += 1
        line = f"[{self.outcomes.total()}/{self.total}] {instance_id}: {outcome}"
        if reason:
            line += f" ({reason})"
        time_left = self._time_left()
        if time_left:
            line += f"; {time_left}"
        self.say(line)

    def _time_left(self) -> str | None:
        """Return how long the rest will take at the pace so far."""
        done = self.outcomes.total()
        if not 0 < done < self.total:
            return None
        elapsed = time.monotonic() - self.started
        return f"about {_clock(elapsed / done * (self.total - done))} left"


class QuietReporter(PlainReporter):
    """Writes messages, such as problems, and nothing of each candidate."""

    def stage(self, instance_id: str, name: str) -> None:
        pass

    def working(self, instance_id: str, activity: str) -> None:
        pass

    def finished(self, instance_id: str, outcome: str, reason: str) -> None:
        if outcome in ("error", "failed"):
            self.say(f"{instance_id}: {outcome} ({reason})")


@dataclass
class _Activity:
    """What the live panel shows of a candidate that is being worked on."""

    stage: str = ""
    step: str = ""
    started: float = field(default_factory=time.monotonic)


class LiveReporter(PlainReporter):
    """Keeps a panel of the running candidates at the bottom of a terminal.

    Outcomes scroll past above it. With `verbose`, so do stages, steps and logs.
    """

    def __init__(self, *, verbose: bool = False) -> None:
        super().__init__(verbose=verbose)
        self.console = Console(stderr=True)
        self.running: dict[str, _Activity] = {}

    def say(self, message: str) -> None:
        self.console.print(Text(printable(redact(message))), soft_wrap=True)

    def stage(self, instance_id: str, name: str) -> None:
        activity = self.running.setdefault(instance_id, _Activity())
        activity.stage = name
        activity.step = ""
        if self.verbose:
            super().stage(instance_id, name)

    def working(self, instance_id: str, activity: str) -> None:
        self.running.setdefault(instance_id, _Activity()).step = activity
        if self.verbose:
            super().working(instance_id, activity)

    def finished(self, instance_id: str, outcome: str, reason: str) -> None:
        self.running.pop(instance_id, None)
        super().finished(instance_id, outcome, reason)

    def __rich__(self) -> RenderableType:
        """Return the panel. Rich calls this from a thread of its own, hence the copies."""
        if not self.total:
            return Text(f"Getting ready, {_clock(time.monotonic() - self.started)}", style="dim")
        counts = []
        for outcome, count in self.outcomes.copy().items():
            counts.append(Text(f"{count} {outcome}", COLOURS.get(outcome, "")))
        lines = [_activity_line(name, activity) for name, activity in self.running.copy().items()]
        return Group(self._progress_bar(), Text(", ").join(counts), *lines)

    def _progress_bar(self) -> RenderableType:
        done = self.outcomes.total()
        elapsed = time.monotonic() - self.started
        label = f"{done}/{self.total}, {_clock(elapsed)}"
        time_left = self._time_left()
        if time_left:
            label += f", {time_left}"
        if self.costs:
            label += f", ${sum(self.costs):.2f} spent"
        bar = Table.grid(padding=(0, 1))
        bar.add_row(ProgressBar(self.total, done, width=30), label)
        return bar


def _activity_line(instance_id: str, activity: _Activity) -> Text:
    parts = [activity.stage, activity.step, _clock(time.monotonic() - activity.started)]
    line = f"  {instance_id}: {', '.join(part for part in parts if part)}"
    return Text(printable(redact(line)), "dim", no_wrap=True)


def _clock(seconds: float) -> str:
    return str(timedelta(seconds=round(seconds))).removeprefix("0:")


@contextmanager
def showing_progress(*, verbose: bool = False, quiet: bool = False) -> Iterator[PlainReporter]:
    """Show the block's progress on stderr."""
    if verbose and quiet:
        raise UsageError("--verbose and --quiet contradict each other. Give one.")
    with ExitStack() as stack:
        progress = PlainReporter(verbose=verbose)
        if quiet:
            progress = QuietReporter()
        elif sys.stderr.isatty():
            progress = LiveReporter(verbose=verbose)
            stack.enter_context(Live(progress, console=progress.console, transient=True))
        reporter.set(progress)
        yield progress


@contextmanager
def reporting_progress(*, verbose: bool = False, quiet: bool = False) -> Iterator[ProgressReporter]:
    """Show the progress of a run that can be resumed, and handle Ctrl-C.

    A first Ctrl-C lets running work finish. A second quits, and the containers end with us.
    """
    with showing_progress(verbose=verbose, quiet=quiet) as progress:
        previous_handler = signal.signal(signal.SIGINT, lambda *_: _interrupt(progress))
        try:
            yield progress
        finally:
            signal.signal(signal.SIGINT, previous_handler)


def _interrupt(progress: PlainReporter) -> None:
    # A signal handler may not print: the code that it has interrupted may hold stderr's lock.
    if progress.total and not progress.draining.is_set():
        progress.draining.set()
        os.write(2, b"\nFinishing what is running. Ctrl-C again quits at once.\n")
        return
    if os.isatty(2):
        os.write(2, _SHOW_CURSOR)
    os.write(2, b"\nStopped. The next run goes on from here.\n")
    os._exit(130)
