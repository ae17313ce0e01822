"""What has been spent, in locked files, so that caps hold across threads and processes."""

from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple
from urllib.parse import quote

from filelock import FileLock

from bugquarry.errors import BugquarryError, CandidatePaused, Paused
from bugquarry.files import atomic_write
from bugquarry.settings import Settings


class Reservation(NamedTuple):
    """Dollars that were charged ahead of a call."""

    accounts: list[Path]
    dollars: float
    shortfall: Paused | None
    """The error of the cap that was met, if less is reserved than was asked for."""


class Ledger:
    """The dollars spent on each day and on each subject.

    A call is first charged the most that it can cost, and settled later. So a crash overcharges.
    """

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.folder = settings.home / "model" / "ledger"

    def reserve(self, subject: str | None, amounts: Sequence[float]) -> Reservation:
        """Charge the day, and the subject if there is one, the first amount that passes no cap.

        Pause if each of them would pass one.
        """
        accounts = [self._today()]
        if subject is not None:
            accounts.append(self._account(subject))
        shortfall: Paused | None = None
        with self._lock():
            for dollars in amounts:
                try:
                    self._check_day(dollars)
                    if subject is not None:
                        self._check_subject(subject, dollars)
                except Paused as pause:
                    shortfall = pause
                    continue
                _add(accounts, dollars)
                return Reservation(accounts, dollars, shortfall)
        assert shortfall
        self.note_refusal(shortfall, amounts[-1])
        raise shortfall

    def note_refusal(self, pause: Paused, dollars: float) -> None:
        """If the day's cap is the cause of `pause`, make `check` raise until `dollars` fit."""
        if not isinstance(pause, CandidatePaused):
            atomic_write(self._today().with_suffix(".refused"), f"{dollars:.9f}\n")

    def refund(self, subject: str, dollars: float) -> None:
        """Give a subject back what an outage cost it. The day stays charged."""
        with self._lock():
            _add([self._account(subject)], -dollars)

    def check(self) -> None:
        """Pause while today's last refused call would be refused again."""
        self._check_day(_balance(self._today().with_suffix(".refused")))

    def _check_day(self, dollars: float) -> None:
        if _balance(self._today()) + dollars > self.settings.daily_cap:
            raise Paused(
                f"The next model call could pass daily_cap (${self.settings.daily_cap:g}). "
                "Raise it, or wait for midnight UTC."
            )

    def _check_subject(self, subject: str, dollars: float) -> None:
        if _balance(self._account(subject)) + dollars > self.settings.candidate_cap:
            cap = f"candidate_cap (${self.settings.candidate_cap:g})"
            raise CandidatePaused(f"Its next model call could pass {cap}. Raise it to go on.")

    def _account(self, subject: str) -> Path:
        return self.folder / "subjects" / quote(subject, safe="")

    def _today(self) -> Path:
        return self.folder / "days" / f"{datetime.now(UTC):%Y-%m-%d}"

    def settle(self, reservation: Reservation, dollars: float) -> None:
        """Replace the reserved amount by what the call really cost."""
        with self._lock():
            _add(reservation.accounts, dollars - reservation.dollars)

    def _lock(self) -> FileLock:
        self.folder.mkdir(parents=True, exist_ok=True)
        return FileLock(self.folder / "lock")


def _balance(account: Path) -> float:
    try:
        return float(account.read_text())
    except FileNotFoundError:
        return 0
    except ValueError:
        raise BugquarryError(
            f"{account} must hold the dollars spent. Correct or delete it."
        ) from None


def _add(accounts: list[Path], dollars: float) -> None:
    if not dollars:
        return
    for account in accounts:
        atomic_write(account, f"{max(0, _balance(account) + dollars):.9f}\n")
