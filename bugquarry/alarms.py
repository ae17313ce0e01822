"""Problems that need a person. The work that meets one leaves a file, until it works again."""

from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import ValidationError

from bugquarry.files import atomic_write
from bugquarry.records import Record
from bugquarry.secrets import redact
from bugquarry.text import storable

FOLDER = "health"
REFUSED_TOKEN = "refused_token"
SPENT_CREDIT = "spent_credit"


class Problem(Record):
    """Something that needs a person. docs/operating.md lists the kinds."""

    kind: str
    subject: str = ""
    """The task, repository or deployment that it is about, where the kind has several."""
    message: str
    """Its cause and its remedy."""
    since: datetime | None = None

    @property
    def key(self) -> str:
        """What stays the same for as long as it lasts."""
        return f"{self.kind}.{self.subject}".rstrip(".")


def raise_alarm(home: Path, kind: str, message: str, subject: str = "") -> None:
    """Record a problem. One that is on record already keeps the time at which it began."""
    problem = Problem(kind=kind, subject=subject, message=storable(redact(message)))
    file = _file(home, problem)
    earlier = _read(file)
    problem = problem.but(since=earlier.since if earlier else datetime.now(UTC))
    if problem != earlier and home.is_dir():
        with suppress(OSError):  # A full disk must not hide the error that is on its way.
            atomic_write(file, problem.model_dump_json())


def clear_alarm(home: Path, kind: str, subject: str = "") -> None:
    """Record that a problem is over, if there was one."""
    with suppress(OSError):
        _file(home, Problem(kind=kind, subject=subject, message="")).unlink()


def alarms(home: Path) -> list[Problem]:
    """Return the problems that are on record."""
    return list(filter(None, map(_read, sorted((home / FOLDER).glob("*.json")))))


def _file(home: Path, problem: Problem) -> Path:
    return home / FOLDER / f"{problem.key}.json"


def _read(file: Path) -> Problem | None:
    try:
        return Problem.model_validate_json(file.read_bytes())
    except (OSError, ValidationError):
        return None
