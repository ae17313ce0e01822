"""How running work tells a watcher what it is doing, and keeps its logs."""

from contextvars import ContextVar
from threading import Event

from bugquarry.records import LogEntry
from bugquarry.secrets import redact
from bugquarry.text import shorten, storable

MAX_LOG_CHARACTERS = 30_000


class ProgressReporter:
    """Hears of progress, and may ask the run to start nothing new. This one shows nothing."""

    def __init__(self) -> None:
        self.draining = Event()

    def say(self, message: str) -> None:
        """A line for the operator."""

    def queued(self, count: int) -> None:
        """This many candidates are about to be built."""

    def stage(self, instance_id: str, name: str) -> None:
        """Report that a candidate has entered a stage, such as `build` or `verify`."""

    def logged(self, instance_id: str, step: str, text: str) -> None:
        """Report the log of a build or a test run. The text is redacted and shortened."""

    def working(self, instance_id: str, activity: str) -> None:
        """A candidate has reached another step."""

    def finished(self, instance_id: str, outcome: str, reason: str) -> None:
        """A queued candidate has its outcome."""

    def spent(self, dollars: float) -> None:
        """A model call cost this much."""


reporter = ContextVar("watcher", default=ProgressReporter())  # noqa: B039 - shared on purpose


class AttemptLog:
    """The story of one attempt."""

    def __init__(self, instance_id: str) -> None:
        self.instance_id = instance_id
        self.entries: list[LogEntry] = []

    def begin(self, activity: str) -> None:
        reporter.get().working(self.instance_id, activity)

    def record(self, step: str, text: str) -> None:
        safe = shorten(storable(redact(text)), MAX_LOG_CHARACTERS)
        self.entries.append(LogEntry(step=storable(step), text=safe))
        reporter.get().logged(self.instance_id, storable(step), safe)
