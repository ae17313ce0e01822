"""A model call that failed, and what to tell the user if even a trivial prompt fails so."""

import json
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from email.utils import parsedate_to_datetime
from http import HTTPStatus
from typing import Any, Self

import openai

from bugquarry.errors import BugquarryError, CreditSpent, ModelRefused, Paused
from bugquarry.llm.messages import Usage
from bugquarry.secrets import redact
from bugquarry.text import shorten, storable

_TEMPORARY = (HTTPStatus.REQUEST_TIMEOUT, HTTPStatus.CONFLICT, HTTPStatus.TOO_MANY_REQUESTS)
_GATEWAY_TIME_OUTS = (HTTPStatus.GATEWAY_TIMEOUT, 524)
"""The second is Cloudflare's."""
_LOST_ANSWERS = ("ReadError", "RemoteProtocolError")
"""The errors of the SDK's HTTP client that come once a request has been sent."""
_SPENT_CREDIT = ("insufficient_quota", "credit_balance_exhausted")
_MAX_ERROR_CHARACTERS = 700


class CallFailed(Exception):
    """One call gave no completion. Whose fault that is, only a control can tell.

    `status` is the HTTP status, if it says something. `wait` is the server's Retry-After in
    seconds. `billed` says that the server may charge for the call all the same, and `usage` for
    what, if it told us. `unanswered` says that the request was sent and its answer never came, so
    that the model may have done all its work.
    """

    def __init__(
        self,
        text: str,
        status: int | None = None,
        *,
        wait: float = 0,
        billed: bool = False,
        usage: Usage | None = None,
        unanswered: bool = False,
    ) -> None:
        super().__init__(shorten(" ".join(storable(redact(text)).split()), _MAX_ERROR_CHARACTERS))
        self.complaint = text
        """The full text, which may hold a secret. It says what to change, and is never shown."""
        self.status = status
        self.wait = wait
        self.billed = billed or unanswered
        self.usage = usage
        self.unanswered = unanswered
        self.cost = 0.0
        """What the ledger charged for the call."""

    @classmethod
    def withheld(cls, cause: str, usage: Usage | None) -> Self:
        """Return the failure of a call whose reply a filter, or the model itself, held back."""
        return cls(f"the reply was withheld: {cause}", HTTPStatus.OK, billed=True, usage=usage)

    @classmethod
    def from_response(cls, status: int, content: bytes, headers: Mapping[str, str]) -> Self:
        """Return the failure that an HTTP error stands for, with the server's own words."""
        body = _decoded(content)
        text = f"HTTP {status}: {error_text(body) or 'no cause was given'}"
        error = _error_in(body)
        # OpenAI gives a rate limit's status to two errors that no wait can cure.
        if status == HTTPStatus.TOO_MANY_REQUESTS and isinstance(error, dict):
            if error.get("code") in _SPENT_CREDIT or error.get("type") in _SPENT_CREDIT:
                return cls(text, HTTPStatus.PAYMENT_REQUIRED)
            if "request too large" in text.lower():
                return cls(text, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
        wait = _retry_after(headers.get("retry-after", ""))
        return cls(text, status, wait=wait, unanswered=status in _GATEWAY_TIME_OUTS)

    @classmethod
    def from_unreadable(cls, content: bytes) -> Self:
        """Return the failure of a call that got HTTP 200, and something else than a reply."""
        text = f"its answer is no completion: {error_text(_decoded(content))}"
        return cls(text, billed=b'"usage"' in content)

    @property
    def is_temporary(self) -> bool:
        """Return whether the same call may work later."""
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
                return CreditSpent(
                    f"The account at {address} has no credit left ({self}). Add some."
                )
            case HTTPStatus.REQUEST_ENTITY_TOO_LARGE:
                return Paused(
                    f"{address} has no room even for a trivial prompt ({self}). "
                    "Give the model a longer context, as with OLLAMA_CONTEXT_LENGTH."
                )
            case HTTPStatus.UNAUTHORIZED | HTTPStatus.FORBIDDEN:
                return ModelRefused(f"{address} refuses the key ({self}). Correct OPENAI_API_KEY.")
            case HTTPStatus.NOT_FOUND | HTTPStatus.METHOD_NOT_ALLOWED | HTTPStatus.GONE:
                return ModelRefused(
                    f"{address} does not serve {model} ({self}). "
                    "Correct BUGQUARRY_MODEL or OPENAI_BASE_URL."
                )
        return Paused(
            f"{address} refuses even a trivial request ({self}). "
            "Check BUGQUARRY_MODEL, OPENAI_API_KEY, request_fields and the account's credit."
        )


@contextmanager
def as_call_failed() -> Iterator[None]:
    """Turn the SDK's errors into ours. Its messages may leave out the server's words."""
    try:
        yield
    except openai.APITimeoutError:
        raise CallFailed("it gave no answer in model_timeout", unanswered=True) from None
    except openai.APIConnectionError as error:
        if type(error.__cause__).__name__ in _LOST_ANSWERS:
            raise CallFailed("it closed the connection with no answer", unanswered=True) from None
        raise CallFailed("it cannot be reached") from None
    except openai.APIStatusError as error:
        answer = error.response
        raise CallFailed.from_response(answer.status_code, answer.content, answer.headers) from None


def error_text(body: Any) -> str:
    """Return the message in an error's body, or else all of the body."""
    error = _error_in(body)
    if not error or isinstance(error, str):
        return error or ""
    if not isinstance(error, dict) or not isinstance(error.get("message"), str):
        return json.dumps(error, ensure_ascii=False)
    text: str = error["message"]
    if error.get("param") and str(error["param"]) not in text:
        text += f" (in {error['param']})"
    # OpenRouter says only "Provider returned error", and keeps that provider's words aside.
    metadata = error.get("metadata")
    if isinstance(metadata, dict) and metadata.get("raw"):
        text += f": {error_text(_decoded(metadata['raw']))}"
    return text


def _error_in(body: Any) -> Any:
    """Unwrap an error. Most servers put it in an object, and Gemini puts that in an array."""
    if isinstance(body, list) and len(body) == 1:
        body = body[0]
    if isinstance(body, dict) and isinstance(body.get("error"), dict):
        return body["error"]
    if isinstance(body, dict) and body.keys() == {"error"}:
        return body["error"]
    return body


def _decoded(content: Any) -> Any:
    if isinstance(content, bytes):
        content = content.decode(errors="replace")
    with suppress(ValueError, TypeError, RecursionError):
        return json.loads(content)
    return content


def _retry_after(header: str) -> float:
    """Return the seconds to wait. The header gives them, or else a date."""
    with suppress(ValueError):
        return max(0, float(header))
    with suppress(ValueError):
        return max(0, parsedate_to_datetime(header).timestamp() - time.time())
    return 0
