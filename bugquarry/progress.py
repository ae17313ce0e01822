"""How running work reports its progress, and keeps its logs."""

from contextvars import ContextVar
from threading import Event

from bugquarry.records import LogEntry
from bugquarry.secrets import redact
from bugquarry.text import shorten, storable

MAX_LOG_CHARACTERS = 30_000


class ProgressReporter:
    """Receives a run's progress. This base class shows nothing."""

    def __init__(self) -> None:
        self.draining = Event()
        """Set when the run is to finish its running work and start nothing new, as at Ctrl-C."""

    def say(self, message: str) -> None:
        """Show a line to the operator."""

    def queued(self, count: int) -> None:
        """Report that this many more candidates or tasks are about to be worked on."""

    def stage(self, instance_id: str, name: str) -> None:
        """Report that a candidate has entered a stage, such as `build` or `verify`."""

    def working(self, instance_id: str, activity: str) -> None:
        """Report that a candidate has begun a step within its stage."""

    def logged(self, instance_id: str, step: str, text: str) -> None:
        """Report the log of a build or a test run. The text is redacted and shortened."""

    def finished(self, instance_id: str, outcome: str, reason: str) -> None:
        """Report the outcome of a queued candidate."""

    def spent(self, dollars: float) -> None:
        """Report the cost of a model call."""


reporter = ContextVar("reporter", default=ProgressReporter())  # noqa: B039 - shared on purpose


class AttemptLog:
    """Collects the logs of one attempt at a candidate, and reports its steps."""

    def __init__(self, instance_id: str) -> None:
        self.instance_id = instance_id
        self.entries: list[LogEntry] = []

    def begin(self, activity: str) -> None:
        """Report that a step begins."""
        reporter.get().working(self.instance_id, activity)

    def record(self, step: str, text: str) -> None:
        """Keep and report a step's log, redacted and cut to `MAX_LOG_CHARACTERS`."""
        text = shorten(storable(redact(text)), MAX_LOG_CHARACTERS)
        entry = LogEntry(step=storable(step), text=text)
        self.entries.append(entry)
        reporter.get().logged(self.instance_id, entry.step, entry.text)
