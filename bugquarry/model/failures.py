"""A model call that failed, and what to tell the user if even a trivial prompt fails so."""

from http import HTTPStatus

from bugquarry.errors import BugquarryError, Paused, UsageError
from bugquarry.secrets import redact
from bugquarry.text import shorten, storable

_TEMPORARY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_LONGEST_WORDS = 300


class CallFailed(Exception):
    """One call gave no completion. Whose fault that is, only a control can tell.

    `status` is the HTTP error, if there was one. `wait` is the server's Retry-After in seconds.
    `billed` says that the server may charge for the call all the same.
    """

    def __init__(
        self,
        words: str,
        status: int | None = None,
        *,
        wait: float = 0,
        billed: bool = False,
        timed_out: bool = False,
    ) -> None:
        super().__init__(shorten(" ".join(storable(redact(words)).split()), _LONGEST_WORDS))
        self.status = status
        self.wait = wait
        self.billed = billed
        self.timed_out = timed_out

    @property
    def is_temporary(self) -> bool:
        """Whether the same call may work later."""
        return self.status is None or self.status in _TEMPORARY or self.status >= 500

    def as_server_error(self, address: str, model: str | None) -> BugquarryError:
        """Return the error that pauses or stops a run in which no prompt would fare better."""
        if self.is_temporary:
            return Paused(
                f"The model at {address} is unavailable: {self}. "
                "Check OPENAI_BASE_URL and the server."
            )
        match self.status:
            case HTTPStatus.PAYMENT_REQUIRED:
                return Paused(f"The account at {address} has no credit left ({self}). Add some.")
            case HTTPStatus.UNAUTHORIZED | HTTPStatus.FORBIDDEN:
                return UsageError(f"{address} refuses the key ({self}). Correct OPENAI_API_KEY.")
            case HTTPStatus.BAD_REQUEST | HTTPStatus.UNPROCESSABLE_ENTITY:
                return Paused(
                    f"{address} refuses even a trivial request ({self}). "
                    "Check BUGQUARRY_MODEL, OPENAI_API_KEY and the account's credit."
                )
        return UsageError(
            f"{address} does not serve {model} ({self}). "
            "Correct BUGQUARRY_MODEL or OPENAI_BASE_URL."
        )
