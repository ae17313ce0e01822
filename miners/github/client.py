"""GraphQL requests that respect every rate limit, and stop at a final error."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import Any

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from bugquarry.errors import Paused, UsageError
from bugquarry.progress import reporter
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from bugquarry.templates import render
from bugquarry.web import web_client
from miners.github.answers import (
    Answer,
    Gone,
    NoAnswer,
    Node,
    RateLimited,
    TooHeavy,
    header_number,
    read_answer,
)

_TRIES = 4
_TRIES_AT_ONE = 3
_SECONDARY_WAIT = 60
_LARGEST_PAGE = 100
_PASSES_TO_GROW = 10
FAILURES_IN_A_ROW = 3
"""So many say that the fault is GitHub's, and not one repository's."""


class Outage(Paused):
    """GitHub does not answer."""


class _PageSize:
    """How many nodes one query may ask for. A time-out costs points, so it is remembered."""

    def __init__(self) -> None:
        self.limit = _LARGEST_PAGE
        self._passes = 0

    def failed_at(self, size: int) -> None:
        self.limit = max(1, size // 2)
        self._passes = 0

    def passed_at(self, size: int) -> None:
        """Small pages cost points too, so the limit grows back after a run of full ones."""
        if size == self.limit:
            self._passes += 1
        if self._passes == _PASSES_TO_GROW:
            self.limit = min(_LARGEST_PAGE, 2 * self.limit)
            self._passes = 0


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
        self._reset = 0
        self._page_sizes: dict[str, _PageSize] = {}

    def query(self, name: str, variables: dict[str, Any], **shape: Any) -> Answer:
        """Mined text travels only in `variables`. `shape` fills the template."""
        text = render("miners.github", f"{name}.graphql.j2", **shape)
        retrying = Retrying(
            retry=retry_if_exception_type((RateLimited, NoAnswer)),
            stop=stop_after_attempt(_TRIES),
            wait=_seconds_before_next_try,
            before_sleep=self._announce_wait,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(self._ask, text, variables)
        except RateLimited:
            raise Paused("GitHub keeps throttling this token. Try again later.") from None
        except NoAnswer as error:
            raise Outage(f"{error} Check github_graphql_url, or try later.") from None

    def pages(
        self, name: str, variables: dict[str, Any], size: int, find: Callable[[Answer], Node]
    ) -> Iterator[Node]:
        """Each page of the connection that `find` picks. Pages shrink where GitHub gives up."""
        after = None

        def ask(first: int) -> Answer:
            return self.query(name, variables | {"first": first, "after": after})

        while True:
            answer, _ = self._shrinking(name, ask, size)
            page = find(answer)
            yield page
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
                answer, size = self._shrinking(name, ask, min(most, len(items)))
            except TooHeavy as error:
                failures += 1
                if failures == FAILURES_IN_A_ROW:
                    raise Outage(f"{error} A later run goes on.") from None
                yield items[0], error
                items = items[1:]
                continue
            holder = needed(answer, "node") if "node" in answer.data else answer.data
            for index, item in enumerate(items[:size]):
                yield item, holder.get(f"n{index}") or _gone(answer, f"n{index}")
            items = items[size:]
            failures = 0

    def _shrinking(self, name: str, ask: Callable[[int], Answer], most: int) -> tuple[Answer, int]:
        """Return the answer, and the size at which there was one."""
        page_size = self._page_sizes.setdefault(name, _PageSize())
        sizes: list[int] = []

        def ask_for_what_fits() -> Answer:
            sizes.append(min(most, page_size.limit))
            return ask(sizes[-1])

        retrying = Retrying(
            retry=retry_if_exception_type(TooHeavy),
            after=lambda _: page_size.failed_at(sizes[-1]),
            stop=lambda _: sizes.count(1) == _TRIES_AT_ONE,
            wait=lambda _: 1 + sizes.count(1),
            sleep=self._sleep,
            reraise=True,
        )
        answer = retrying(ask_for_what_fits)
        page_size.passed_at(sizes[-1])
        return answer, sizes[-1]

    def _ask(self, text: str, variables: dict[str, Any]) -> Answer:
        if self.remaining is not None and self.remaining <= self.reserve:
            seconds = self._reset - time.time() + 1
            if seconds > 0:
                self._begin_wait(seconds)
                self._sleep(seconds)
        try:
            response = self._client.post(self.url, json={"query": text, "variables": variables})
        except httpx.HTTPError as error:
            raise NoAnswer(f"{redact(self.url)} cannot be reached ({error}).") from None
        self.remaining = header_number(response, "x-ratelimit-remaining")
        self._reset = header_number(response, "x-ratelimit-reset") or 0
        return read_answer(response, redact(self.url))

    def _announce_wait(self, state: RetryCallState) -> None:
        if isinstance(_error_of(state), RateLimited):
            self._begin_wait(state.upcoming_sleep)

    def _begin_wait(self, seconds: float) -> None:
        """Say that a limit is waited out, or pause the run if that would take too long."""
        lifts = f"{datetime.fromtimestamp(time.time() + seconds, UTC):%H:%M} UTC"
        if seconds > self.patience:
            raise Paused(f"GitHub's rate limit holds until {lifts}. A later run goes on.")
        reporter.get().say(f"Waiting for GitHub's rate limit, until {lifts}")
        self.remaining = None


def _error_of(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _seconds_before_next_try(state: RetryCallState) -> float:
    error = _error_of(state)
    if isinstance(error, RateLimited):
        return error.seconds or float(_SECONDARY_WAIT * 2 ** (state.attempt_number - 1))
    return state.attempt_number**2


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
