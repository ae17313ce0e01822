"""Reading a response of the GraphQL API: data, a rate limit, or a temporary or final error."""

import re
import time
from typing import Any, NamedTuple

import httpx

from bugquarry.errors import InputError, TokenRefused, TransientError, UsageError
from bugquarry.secrets import redact
from bugquarry.text import shorten

Node = dict[str, Any]
"""An object in GitHub's JSON. The query's template says which fields it has."""
_UNAVAILABLE_TYPES = ("NOT_FOUND", "FORBIDDEN", "UNPROCESSABLE")
"""The types of error that say why one node is null, and will stay so."""
_RATE_LIMIT_TYPES = ("RATE_LIMITED", "RATE_LIMIT")
_RATE_LIMIT_WORDS = re.compile("(?i)rate limit|abuse")


class Unavailable(InputError):
    """GitHub will not show this, however often it is asked: it is deleted, private or blocked."""


class QueryTooLarge(TransientError):
    """GitHub gave up on a query. A smaller one may succeed."""


class RequestFailed(Exception):
    """The network or the server failed. The same request may succeed later."""


class GitHubRateLimit(Exception):
    """A primary or secondary rate limit is in force. `seconds` is how long, if GitHub says."""

    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds


class GraphQLResponse(NamedTuple):
    data: Node
    errors: dict[str, str]
    """Why a field is null, by the field's name."""

    def require(self, field: str) -> Node:
        """Return a top-level field, or raise `Unavailable` if it is null."""
        node = self.data.get(field)
        if not node:
            raise self.why_missing(field)
        return dict(node)

    def why_missing(self, field: str) -> Unavailable:
        """Return the error that explains a null field."""
        return Unavailable(f"GitHub says: {self.errors.get(field, 'it is not to be found.')}")


def nodes(connection: Node | None) -> list[Node]:
    """Return a connection's nodes, without the null ones that the token may not see."""
    if not connection:
        return []
    return [node for node in connection.get("nodes") or [] if node]


def read_response(response: httpx.Response, address: str) -> GraphQLResponse:
    """Return a response's data, or raise an error whose type says whether a retry can help."""
    status = response.status_code
    body = _json_body(response)
    errors = _errors(body)
    message = redact(body.get("message") or "; ".join(error.get("message", "") for error in errors))
    message = shorten(message, 300) or f"status {status}"
    if _is_rate_limited(response, body):
        raise GitHubRateLimit(_seconds_to_wait(response))
    if status == 401:
        raise TokenRefused("GitHub refuses the token. Correct GITHUB_TOKEN, or unset it.")
    if status in (502, 504):
        raise QueryTooLarge(f"GitHub gave up on a query ({message}).")
    if status >= 500 or (status == 200 and not body):
        raise RequestFailed(f"{address} gives no usable answer ({message}).")
    if status in (410, 451) or (status == 403 and "blocked" in message):
        raise Unavailable(f"GitHub says: {message}")
    if status != 200:
        raise UsageError(f"{address} says: {message}. Check that address and the token.")
    _raise_if_final(body, message)
    # A field that failed for a temporary cause must not be read as an empty one.
    if not body.get("data") or _temporary_errors(body):
        raise QueryTooLarge(f"GitHub could not answer a query ({message}).")
    causes = {
        str(error["path"][-1]): redact(error["message"]) for error in errors if error.get("path")
    }
    return GraphQLResponse(body["data"], causes)


def header_number(response: httpx.Response, header: str) -> int | None:
    """Return a header's value, if it is a whole number."""
    value = response.headers.get(header, "")
    return int(value) if value.isdecimal() else None


def _json_body(response: httpx.Response) -> Node:
    try:
        body = response.json()
    except ValueError:
        return {}
    return body if isinstance(body, dict) else {}


def _errors(body: Node) -> list[Node]:
    return body.get("errors") or []


def _temporary_errors(body: Node) -> list[Node]:
    return [error for error in _errors(body) if error.get("type") not in _UNAVAILABLE_TYPES]


def _is_rate_limited(response: httpx.Response, body: Node) -> bool:
    """Return whether a response reports a rate limit.

    A secondary limit may come with status 200, 403 or 429, and with no type of error.
    """
    errors = _temporary_errors(body)
    status = response.status_code
    if status == 429 or any(error.get("type") in _RATE_LIMIT_TYPES for error in errors):
        return True
    if status < 400 and body.get("data") and not errors:
        return False
    if header_number(response, "retry-after") is not None:
        return True
    if status not in (200, 403):
        return False
    if header_number(response, "x-ratelimit-remaining") == 0:
        return True
    return any(_RATE_LIMIT_WORDS.search(part.get("message") or "") for part in (body, *errors))


def _seconds_to_wait(response: httpx.Response) -> float | None:
    retry_after = header_number(response, "retry-after")
    if retry_after is not None:
        return max(1, retry_after)
    reset = header_number(response, "x-ratelimit-reset")
    if reset and header_number(response, "x-ratelimit-remaining") == 0:
        return max(1, reset - time.time() + 1)
    return None


def _raise_if_final(body: Node, message: str) -> None:
    """Raise for an error that no retry can cure: a lack of access, or a query that is invalid."""
    errors = _errors(body)
    types = {error.get("type") for error in errors}
    if "INSUFFICIENT_SCOPES" in types or ("FORBIDDEN" in types and not body.get("data")):
        raise TokenRefused(f"GitHub says: {message} Give GITHUB_TOKEN that access.")
    # A query that does not fit the schema is never run, so its response has no `data` at all.
    if "data" not in body and any("code" in (error.get("extensions") or {}) for error in errors):
        raise UsageError(
            f"GitHub's API does not take Bugquarry's query ({message}). "
            "Upgrade Bugquarry, or check github_graphql_url."
        )
    if types and types.issubset(_UNAVAILABLE_TYPES) and not body.get("data"):
        raise Unavailable(f"GitHub says: {message}")
