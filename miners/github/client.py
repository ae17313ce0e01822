"""GraphQL requests that respect every rate limit, and stop at a final error."""

import re
import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any, NamedTuple

import httpx

from bugquarry.errors import InputError, Paused, TransientError, UsageError
from bugquarry.progress import watcher
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from bugquarry.templates import render
from bugquarry.text import shorten
from bugquarry.web import web_client

Node = dict[str, Any]
_TRIES = 4
_SECONDARY_WAIT = 60
FAILURES_IN_A_ROW = 3
"""So many say that the fault is GitHub's, and not one repository's."""
_FINAL_TYPES = ("NOT_FOUND", "FORBIDDEN", "UNPROCESSABLE", "INSUFFICIENT_SCOPES")


class Gone(InputError):
    """GitHub will not show this, however often it is asked."""


class TooHeavy(TransientError):
    """GitHub gave up on a query. A smaller one may pass."""


class Outage(Paused):
    """GitHub does not answer."""


class Answer(NamedTuple):
    data: Node
    errors: dict[str, str]
    """Why a field is null, by its name."""


class _Throttled(Exception):
    def __init__(self, seconds: float | None) -> None:
        self.seconds = seconds


class GitHub:
    """One request at a time, as GitHub asks.

    It waits up to `patience` seconds for a limit to lift, and leaves `reserve` points unspent.
    """

    def __init__(
        self,
        settings: Settings,
        *,
        patience: float = 3700,
        reserve: int = 0,
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        if not settings.github_token:
            raise UsageError("GitHub's API needs a token. Set GITHUB_TOKEN.")
        self.url = settings.github_graphql_url.get_secret_value()
        self.patience = patience
        self.reserve = reserve
        self._sleep = sleep
        self._client = web_client()
        self._client.headers["Authorization"] = f"Bearer {settings.github_token.get_secret_value()}"
        self._client.headers["X-GitHub-Api-Version"] = "2022-11-28"
        self.remaining: int | None = None
        self._reset = 0.0

    def query(self, name: str, variables: dict[str, Any], **shape: Any) -> Answer:
        """Mined text travels only in `variables`. `shape` fills the template."""
        text = render("miners.github", f"{name}.graphql.j2", **shape)
        tries = 0
        while True:
            if self.remaining is not None and self.remaining <= self.reserve:
                self._wait(self._reset - time.time() + 1)
            tries += 1
            try:
                return self._answer(self._post(text, variables))
            except _Throttled as throttled:
                if tries == _TRIES:
                    raise Paused("GitHub keeps throttling this token. Try again later.") from None
                self._wait(throttled.seconds or _SECONDARY_WAIT * 2 ** (tries - 1))
            except TooHeavy:
                raise
            except TransientError as error:
                if tries == _TRIES:
                    raise Outage(f"{error} Check github_graphql_url, or try later.") from None
                self._sleep(tries**2)

    def pages(
        self, name: str, variables: dict[str, Any], size: int, find: Callable[[Answer], Node]
    ) -> Iterator[Node]:
        """Each page of the connection that `find` picks. Pages shrink where GitHub gives up."""
        after = None

        def ask(first: int) -> Answer:
            return self.query(name, variables | {"first": first, "after": after})

        while True:
            answer, size = self._shrinking(ask, size)
            yield (page := find(answer))
            if not page["pageInfo"]["hasNextPage"]:
                return
            after = page["pageInfo"]["endCursor"]

    def each(
        self, name: str, items: list[Any], most: int, variables: Callable[[list[Any]], Node]
    ) -> Iterator[tuple[Any, Node | Gone | TooHeavy]]:
        """Each item with its node, or with why it has none. One that fails costs no other.

        The template calls the nodes `n0`, `n1` and so on, at the top or inside `node`.
        """

        def ask(count: int) -> Answer:
            return self.query(name, variables(items[:count]), count=count)

        failures = 0
        while items:
            try:
                answer, size = self._shrinking(ask, min(most, len(items)))
            except TooHeavy as error:
                if (failures := failures + 1) == FAILURES_IN_A_ROW:
                    raise Outage(f"{error} A later run goes on.") from None
                yield items[0], error
                items = items[1:]
                continue
            holder = needed(answer, "node") if "node" in answer.data else answer.data
            for index, item in enumerate(items[:size]):
                yield item, holder.get(f"n{index}") or _gone(answer, f"n{index}")
            items, failures = items[size:], 0

    def _shrinking(self, ask: Callable[[int], Answer], size: int) -> tuple[Answer, int]:
        """The answer, and the size at which there was one."""
        failures_at_one = 0
        while True:
            try:
                return ask(size), size
            except TooHeavy:
                failures_at_one += size == 1
                if failures_at_one == _TRIES - 1:
                    raise
                size = max(1, size // 2)
                self._sleep(1 + failures_at_one)

    def _post(self, text: str, variables: dict[str, Any]) -> httpx.Response:
        try:
            response = self._client.post(self.url, json={"query": text, "variables": variables})
        except httpx.HTTPError as error:
            raise TransientError(f"{redact(self.url)} cannot be reached ({error}).") from None
        remaining, reset = (_number(response, f"x-ratelimit-{n}") for n in ("remaining", "reset"))
        if remaining is not None and reset is not None:
            self.remaining, self._reset = remaining, reset
        return response

    def _answer(self, response: httpx.Response) -> Answer:
        status = response.status_code
        try:
            body = response.json()
        except ValueError:
            body = None
        body = body if isinstance(body, dict) else {}
        errors = body.get("errors") or []
        said = redact(body.get("message") or "; ".join(e.get("message", "") for e in errors))
        said = shorten(said, 300) or f"status {status}"
        limited = any(error.get("type") in ("RATE_LIMITED", "RATE_LIMIT") for error in errors)
        spent = _number(response, "x-ratelimit-remaining") == 0
        pause = _number(response, "retry-after")
        throttling = spent or pause is not None or re.search("(?i)rate limit|abuse", said)
        if limited or status == 429 or (status == 403 and throttling):
            until_reset = max(1, self._reset - time.time() + 1) if spent else None
            raise _Throttled(until_reset if pause is None else max(1, pause))
        if status == 401:
            raise UsageError("GitHub refuses the token. Correct GITHUB_TOKEN, or unset it.")
        if status in (502, 504):
            raise TooHeavy(f"GitHub gave up on a query ({said}).")
        if status >= 500 or (status == 200 and not body):
            raise TransientError(f"{redact(self.url)} gives no usable answer ({said}).")
        if status in (410, 451) or (status == 403 and "blocked" in said):
            raise Gone(f"GitHub says: {said}")
        if status != 200:
            raise UsageError(f"{redact(self.url)} says: {said}. Check that address and the token.")
        # A field that failed for a passing cause must not be read as an empty one.
        if not body.get("data") or any(error.get("type") not in _FINAL_TYPES for error in errors):
            raise TooHeavy(f"GitHub could not answer a query ({said}).")
        causes = {str(e["path"][-1]): redact(e["message"]) for e in errors if e.get("path")}
        return Answer(body["data"], causes)

    def _wait(self, seconds: float) -> None:
        if seconds > 0:
            lifts = f"{datetime.fromtimestamp(time.time() + seconds, UTC):%H:%M} UTC"
            if seconds > self.patience:
                raise Paused(f"GitHub's rate limit holds until {lifts}. A later run goes on.")
            watcher.get().say(f"Waiting for GitHub's rate limit, until {lifts}")
            self._sleep(seconds)
        self.remaining = None


def needed(answer: Answer, field: str) -> Node:
    if not (node := answer.data.get(field)):
        raise _gone(answer, field)
    return dict(node)


def _gone(answer: Answer, field: str) -> Gone:
    return Gone(f"GitHub says: {answer.errors.get(field, 'it is not to be found.')}")


def nodes(connection: Node | None) -> list[Node]:
    """A node that the token may not see is null."""
    return [node for node in (connection or {}).get("nodes") or [] if node]


def moment(text: str) -> datetime:
    return datetime.fromisoformat(text)


def _number(response: httpx.Response, header: str) -> int | None:
    value = response.headers.get(header, "")
    return int(value) if value.isdecimal() else None
