"""Getting one completion: paying for each try, and finding out who is at fault if all fail."""

import json
import uuid
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from http import HTTPStatus

from bugquarry.errors import CandidatePaused
from bugquarry.model.endpoint import Completion, Endpoint, Expected, Message, Usage
from bugquarry.model.failures import CallFailed
from bugquarry.model.ledger import Ledger
from bugquarry.model.replies import Errand, RateLimited, Unusable
from bugquarry.progress import watcher
from bugquarry.records import LlmCall
from bugquarry.settings import Settings
from bugquarry.templates import render

CONTROL = Errand("control", "control")
_CONTROL_PROMPT = "This only checks that you can be reached. Give the shortest reply that fits."
_ROUNDS = 2
_PROMPT_WAITS = (1, 4)
_CONTROL_WAITS = (1, 4, 15)
"""Long enough for a local server to restart after a prompt has crashed it."""
_LONGEST_WAIT = 120


class Caller:
    def __init__(
        self, settings: Settings, record: Callable[[LlmCall], None], sleep: Callable[[float], None]
    ) -> None:
        self.settings = settings
        self.endpoint = Endpoint(settings)
        self.ledger = Ledger(settings)
        self._record = record
        self._sleep = sleep

    def complete(self, errand: Errand, messages: list[Message], expected: Expected) -> Completion:
        """Return the completion of `messages`.

        After a failure, a trivial prompt of the same form is the control. If that fails too, the
        run pauses or stops. If it works, an outage may just have ended, so the prompt gets another
        round. Only a prompt that fails between two working controls is blamed: it raises
        `Unusable`, or `RateLimited` where the server asks for it to be sent later.
        """
        for _ in range(_ROUNDS):
            failures: list[CallFailed] = []
            try:
                return self._try_repeatedly(errand, messages, expected, _PROMPT_WAITS, failures)
            except CallFailed:
                self._run_control(errand, messages, expected, failures)
            except CandidatePaused:
                if failures:  # They may be what used up the allowance.
                    self._run_control(errand, messages, expected, failures)
                raise
        if failures[-1].status == HTTPStatus.TOO_MANY_REQUESTS:
            raise RateLimited(f"The server has no room for its prompt now ({failures[-1]}).")
        raise Unusable(f"the server refused the prompt, though not a trivial one ({failures[-1]})")

    def _run_control(
        self,
        errand: Errand,
        messages: list[Message],
        expected: Expected,
        failures: Sequence[CallFailed],
    ) -> None:
        """Raise if a trivial prompt fails too. The errand then owes nothing for its `failures`."""
        control = [{"role": "user", "content": _CONTROL_PROMPT}]
        if expected.schema or expected.tools:
            control.insert(0, system_message(expected))
        try:
            self._try_repeatedly(CONTROL, control, expected, _CONTROL_WAITS, [])
        except CallFailed as failure:
            billed = sum(each.billed for each in failures)
            self.ledger.forgive(errand.subject, billed * self._cost(self._most(messages, expected)))
            raise failure.as_server_error(self.endpoint.address, self.settings.model) from None

    def _try_repeatedly(
        self,
        errand: Errand,
        messages: list[Message],
        expected: Expected,
        waits: Sequence[float],
        failures: list[CallFailed],
    ) -> Completion:
        """Call again after each of `waits`, while waiting may help. Add to `failures`."""
        while True:
            try:
                return self._call(errand, messages, expected)
            except CallFailed as failure:
                failures.append(failure)
                too_slow = failure.timed_out or failure.wait > _LONGEST_WAIT
                if too_slow or not failure.is_temporary or len(failures) > len(waits):
                    raise
                self._sleep(failure.wait or waits[len(failures) - 1])

    def _call(self, errand: Errand, messages: list[Message], expected: Expected) -> Completion:
        """Make one call through the ledger. A control counts towards the day's cap alone."""
        most = self._most(messages, expected)
        payer = None if errand is CONTROL else errand.subject
        reservation = self.ledger.reserve(payer, self._cost(most))
        started = datetime.now(UTC)
        usage: Usage | None = None
        problem: str | None = None
        try:
            completion = self.endpoint.complete(messages, expected)
            usage = completion.usage or _guessed_usage(most, completion)
            problem = completion.problem
            return completion._replace(usage=usage.model_copy(update={"cost": self._cost(usage)}))
        except CallFailed as failure:
            usage = most if failure.billed else None
            problem = str(failure)
            raise
        finally:
            self.ledger.settle(reservation, self._cost(usage) if usage else 0)
            if usage:
                self._note(errand, started, usage, problem)

    def _most(self, messages: list[Message], expected: Expected) -> Usage:
        """Return the most that a call can use. No tokenizer makes more tokens than bytes."""
        size = len(json.dumps([messages, expected], ensure_ascii=False).encode(errors="replace"))
        return Usage(prompt_tokens=size, completion_tokens=self.settings.reply_tokens)

    def _cost(self, usage: Usage) -> float:
        read = usage.prompt_tokens * self.settings.input_price
        written = usage.completion_tokens * self.settings.output_price
        return (read + written) / 1e6 if usage.cost is None else usage.cost

    def _note(self, errand: Errand, started: datetime, usage: Usage, problem: str | None) -> None:
        call = LlmCall(
            call_id=uuid.uuid4().hex,
            called_at=started,
            model=self.settings.model or "",
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            cost_usd=self._cost(usage),
            seconds=round((datetime.now(UTC) - started).total_seconds(), 2),
            problem=problem,
            **errand._asdict(),
        )
        self._record(call)
        watcher.get().spent(call.cost_usd)


def system_message(expected: Expected) -> Message:
    """Return the message that asks for an object of the schema, or else for calls of tools."""
    schema = json.dumps(expected.schema) if expected.schema else None
    return {"role": "system", "content": render("bugquarry.model", "system.md.j2", schema=schema)}


def _guessed_usage(most: Usage, completion: Completion) -> Usage:
    """For a server that counts nothing: about three bytes make a token."""
    calls = completion.said.tool_calls or []
    written = len(completion.text) + sum(len(call.function.arguments) for call in calls)
    return Usage(prompt_tokens=most.prompt_tokens // 3, completion_tokens=written // 3)
