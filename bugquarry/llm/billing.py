"""Making one call within the caps: reserving its cost, and recording what it did cost."""

import uuid
from collections.abc import Callable
from datetime import UTC, datetime

from bugquarry.llm.endpoint import Endpoint, smaller_limits
from bugquarry.llm.failures import CallFailed
from bugquarry.llm.hosting import Hosting
from bugquarry.llm.ledger import Ledger
from bugquarry.llm.messages import Completion, Expected, Message, Usage, cut_off_problem
from bugquarry.llm.prices import Prices, prices_for
from bugquarry.llm.replies import CallContext
from bugquarry.llm.usage import guess_usage, max_prompt_tokens
from bugquarry.progress import reporter
from bugquarry.records import LlmCall
from bugquarry.settings import Settings

CONTROL = CallContext("control", "control")
"""The context of trivial prompts that check the server. They count only towards the day's cap."""

_MIN_TOKENS_NEAR_A_CAP = 4000


class MeteredEndpoint:
    """An endpoint whose every call is charged to the ledger and recorded."""

    def __init__(self, settings: Settings, record: Callable[[LlmCall], None]) -> None:
        self.settings = settings
        self.endpoint = Endpoint(settings)
        self.hosting = Hosting(self.endpoint)
        self.ledger = Ledger(settings)
        self._record = record
        self._prices: Prices | None = None
        self._surcharge = 0.0
        """The most by which a gateway's bill for one call has passed the price of its tokens."""

    def prices(self) -> Prices:
        """Return the model's prices. Raise `UsageError` if they are unknown."""
        if self._prices is None:
            self._prices = prices_for(self.settings, self.hosting)
        return self._prices

    def call(
        self,
        call_context: CallContext,
        messages: list[Message],
        expected: Expected,
        max_tokens: int,
    ) -> Completion:
        """Return a completion, with its cost in `message.usage`. Its own `usage` is the server's.

        Near a cap the reply gets fewer tokens. If it is then cut off, the cap's `Paused` is raised.
        """
        prompt_tokens = max_prompt_tokens(messages, expected)
        limits = [max_tokens]
        limits += [limit for limit in smaller_limits(max_tokens) if limit >= _MIN_TOKENS_NEAR_A_CAP]
        bounds = [
            self.prices().max_cost(prompt_tokens, limit) + self._surcharge for limit in limits
        ]
        payer = None if call_context is CONTROL else call_context.subject
        reservation = self.ledger.reserve(payer, bounds)
        max_tokens = limits[bounds.index(reservation.dollars)]

        started = datetime.now(UTC)
        usage: Usage | None = None
        problem: str | None = None
        try:
            completion = self.endpoint.complete(messages, expected, max_tokens)
            usage = self._with_cost(completion.usage or guess_usage(messages, expected, completion))
            problem = completion.problem
        except CallFailed as failure:
            problem = str(failure)
            if failure.billed:
                upper_bound = Usage(prompt_tokens=prompt_tokens, completion_tokens=max_tokens)
                usage = self._with_cost(failure.usage or upper_bound)
                failure.cost = usage.cost or 0
            raise
        finally:
            if usage:
                self.ledger.settle(reservation, usage.cost or 0)
                self._record_call(call_context, started, usage, problem)
            else:
                self.ledger.settle(reservation, 0)

        if reservation.shortfall and problem == cut_off_problem(max_tokens):
            self.ledger.note_refusal(reservation.shortfall, bounds[0])
            raise reservation.shortfall
        return completion._replace(message=completion.message.model_copy(update={"usage": usage}))

    def _with_cost(self, usage: Usage) -> Usage:
        """Return the usage with the cost that the server states, or else that of its tokens."""
        listed = self.prices().cost(usage)
        cost = listed + usage.fee if usage.cost is None else usage.cost
        self._surcharge = max(self._surcharge, cost - listed)
        return usage.model_copy(update={"cost": cost})

    def _record_call(
        self, call_context: CallContext, started: datetime, usage: Usage, problem: str | None
    ) -> None:
        call = LlmCall(
            call_id=uuid.uuid4().hex,
            called_at=started,
            model=self.settings.model or "",
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            cost_usd=usage.cost or 0,
            seconds=round((datetime.now(UTC) - started).total_seconds(), 2),
            problem=problem,
            **call_context._asdict(),
        )
        self._record(call)
        reporter.get().spent(call.cost_usd)
