"""A client for GitHub's GraphQL API, which respects rate limits and retries what may succeed."""

import time
from collections.abc import Callable, Iterator
from datetime import UTC, datetime
from typing import TypeVar

import httpx
from tenacity import RetryCallState, Retrying, retry_if_exception_type, stop_after_attempt

from bugquarry.alarms import REFUSED_TOKEN, clear_alarm, raise_alarm
from bugquarry.errors import Paused, TokenRefused, UsageError
from bugquarry.home import is_running
from bugquarry.progress import reporter
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from bugquarry.templates import render
from bugquarry.web import web_client
from miners.github.responses import (
    GitHubRateLimit,
    GraphQLResponse,
    Node,
    QueryTooLarge,
    RequestFailed,
    Unavailable,
    header_number,
    read_response,
)

Key = TypeVar("Key")
NodeOrError = Node | Unavailable | QueryTooLarge

FAILURES_IN_A_ROW = 3
"""After so many failures in a row, the service is taken to be down."""
_TRIES = 4
_TRIES_FOR_ONE_NODE = 3
_SECONDARY_LIMIT_SECONDS = 60
_LARGEST_PAGE = 100
_SUCCESSES_TO_GROW = 10


class GitHubOutage(Paused):
    """GitHub does not answer."""


class _PageSize:
    """How many nodes one query may ask for. A timeout costs points, so the limit is remembered."""

    def __init__(self) -> None:
        self.limit = _LARGEST_PAGE
        self._successes = 0

    def record_failure(self, size: int) -> None:
        self.limit = max(1, size // 2)
        self._successes = 0

    def record_success(self, size: int) -> None:
        """Double the limit after a run of full pages, since many small pages cost points too."""
        if size == self.limit:
            self._successes += 1
        if self._successes == _SUCCESSES_TO_GROW:
            self.limit = min(_LARGEST_PAGE, 2 * self.limit)
            self._successes = 0


class GitHub:
    """Sends GraphQL queries one at a time, as GitHub asks of its clients.

    It waits up to `patience` seconds for a rate limit to end, and leaves `reserve` points unspent.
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
        self._home = settings.home
        # While `serve` runs, the alarm is about its token, and its `ingest` decides on that.
        self._keeps_alarm = not is_running(settings.home, "serve")
        self._client = web_client()
        self._client.headers["Authorization"] = f"Bearer {settings.github_token.get_secret_value()}"
        self._client.headers["X-GitHub-Api-Version"] = "2022-11-28"
        self.remaining: int | None = None
        self._resets_at = 0
        self._page_sizes: dict[str, _PageSize] = {}

    def query(self, name: str, variables: Node, **template_values: int) -> GraphQLResponse:
        """Send the query in `NAME.graphql.j2`, with retries, and return its response.

        Mined text travels only in `variables`, never in the text of the query.
        """
        text = render("miners.github", f"{name}.graphql.j2", **template_values)
        retrying = Retrying(
            retry=retry_if_exception_type((GitHubRateLimit, RequestFailed)),
            stop=stop_after_attempt(_TRIES),
            wait=_seconds_before_next_try,
            before_sleep=self._before_retry,
            sleep=self._sleep,
            reraise=True,
        )
        try:
            return retrying(self._post, text, variables)
        except GitHubRateLimit:
            raise Paused("GitHub keeps throttling this token. Try again later.") from None
        except RequestFailed as error:
            raise GitHubOutage(f"{error} Check github_graphql_url, or try later.") from None

    def pages(
        self,
        name: str,
        variables: Node,
        page_size: int,
        connection_in: Callable[[GraphQLResponse], Node],
    ) -> Iterator[Node]:
        """Yield each page of a paginated connection. Pages get smaller where GitHub gives up."""
        cursor = None

        def query_page(size: int) -> GraphQLResponse:
            return self.query(name, variables | {"first": size, "after": cursor})

        while True:
            response, _ = self._query_shrinking(name, query_page, page_size)
            page = connection_in(response)
            yield page
            if not page["pageInfo"]["hasNextPage"]:
                return
            cursor = page["pageInfo"]["endCursor"]

    def fetch_nodes(
        self,
        name: str,
        keys: list[Key],
        batch_size: int,
        variables_for: Callable[[list[Key]], Node],
    ) -> Iterator[tuple[Key, NodeOrError]]:
        """Query for keys in batches, and yield each key with its node or with why it has none.

        The template calls the nodes `n0`, `n1` and so on, at the top or inside `node`.
        """

        def query_batch(size: int) -> GraphQLResponse:
            return self.query(name, variables_for(keys[:size]), count=size)

        failures_in_a_row = 0
        while keys:
            try:
                largest = min(batch_size, len(keys))
                response, size = self._query_shrinking(name, query_batch, largest)
            except QueryTooLarge as error:
                failures_in_a_row += 1
                if failures_in_a_row == FAILURES_IN_A_ROW:
                    raise GitHubOutage(f"{error} A later run goes on.") from None
                yield keys[0], error
                keys = keys[1:]
                continue
            parent = response.require("node") if "node" in response.data else response.data
            for index, key in enumerate(keys[:size]):
                field = f"n{index}"
                yield key, parent.get(field) or response.why_missing(field)
            keys = keys[size:]
            failures_in_a_row = 0

    def _query_shrinking(
        self, name: str, send: Callable[[int], GraphQLResponse], largest: int
    ) -> tuple[GraphQLResponse, int]:
        """Send a query at ever smaller sizes until it succeeds. Return its response and size."""
        page_size = self._page_sizes.setdefault(name, _PageSize())
        sizes_tried: list[int] = []

        def send_at_current_limit() -> GraphQLResponse:
            sizes_tried.append(min(largest, page_size.limit))
            return send(sizes_tried[-1])

        retrying = Retrying(
            retry=retry_if_exception_type(QueryTooLarge),
            after=lambda _: page_size.record_failure(sizes_tried[-1]),
            stop=lambda _: sizes_tried.count(1) == _TRIES_FOR_ONE_NODE,
            wait=lambda _: 1 + sizes_tried.count(1),
            sleep=self._sleep,
            reraise=True,
        )
        response = retrying(send_at_current_limit)
        page_size.record_success(sizes_tried[-1])
        return response, sizes_tried[-1]

    def _post(self, text: str, variables: Node) -> GraphQLResponse:
        if self.remaining is not None and self.remaining <= self.reserve:
            seconds = self._resets_at - time.time() + 1
            if seconds > 0:
                self._announce_wait(seconds)
                self._sleep(seconds)
        try:
            response = self._client.post(self.url, json={"query": text, "variables": variables})
        except httpx.HTTPError as error:
            raise RequestFailed(f"{redact(self.url)} cannot be reached ({error}).") from None
        self.remaining = header_number(response, "x-ratelimit-remaining")
        self._resets_at = header_number(response, "x-ratelimit-reset") or 0
        try:
            answer = read_response(response, redact(self.url))
        except TokenRefused as error:
            if self._keeps_alarm:
                raise_alarm(self._home, REFUSED_TOKEN, str(error))
            raise
        if self._keeps_alarm:
            clear_alarm(self._home, REFUSED_TOKEN)
        return answer

    def _before_retry(self, state: RetryCallState) -> None:
        if isinstance(_error_of(state), GitHubRateLimit):
            self._announce_wait(state.upcoming_sleep)

    def _announce_wait(self, seconds: float) -> None:
        """Report a wait for a rate limit, or pause the run if the wait would be too long."""
        until = f"{datetime.fromtimestamp(time.time() + seconds, UTC):%H:%M} UTC"
        if seconds > self.patience:
            raise Paused(f"GitHub's rate limit holds until {until}. A later run goes on.")
        reporter.get().say(f"Waiting for GitHub's rate limit, until {until}")
        self.remaining = None


def _error_of(state: RetryCallState) -> BaseException | None:
    return state.outcome.exception() if state.outcome else None


def _seconds_before_next_try(state: RetryCallState) -> float:
    error = _error_of(state)
    if isinstance(error, GitHubRateLimit):
        return error.seconds or float(_SECONDARY_LIMIT_SECONDS * 2 ** (state.attempt_number - 1))
    return state.attempt_number**2
