"""Getting one completion: trying again, and finding out who is at fault if every try fails."""

import json
from collections.abc import Callable, Sequence
from http import HTTPStatus

from tenacity import RetryCallState, Retrying, retry_if_exception_type

from bugquarry.errors import CandidatePaused, Paused
from bugquarry.llm import truncation
from bugquarry.llm.billing import CONTROL, MeteredEndpoint
from bugquarry.llm.failures import CallFailed
from bugquarry.llm.messages import Completion, Expected, Message, Usage, as_turn
from bugquarry.llm.replies import CallContext, RateLimited, UnusableReply
from bugquarry.records import LlmCall
from bugquarry.settings import Settings
from bugquarry.templates import render

_CONTROL_PROMPT = "This only checks that you can be reached. Give the shortest reply that fits."
_CONTROL_TOOL_PROMPT = "This only checks that you can be reached. Call any one tool, briefly."
_ONE_TOKEN = " the"
_ROUNDS = 2
_WAITS = (1, 4, 15, 45)
"""Seconds. Together they outlast a rate limit's minute, or the restart of a crashed server."""
_PROMPT_WAITS = 2
"""How many of those waits come before the control, unless a rate limit is the cause."""
_MAX_WAIT_SECONDS = 120


class RetryingCaller:
    """Retries calls. A trivial prompt, the control, shows whose fault a failure is."""

    def __init__(
        self, settings: Settings, record: Callable[[LlmCall], None], sleep: Callable[[float], None]
    ) -> None:
        self.settings = settings
        self.metered = MeteredEndpoint(settings, record)
        self._address = self.metered.endpoint.address
        self._sleep = sleep
        self._longest_control = 0
        """The tokens of the longest control that has worked."""

    def complete(
        self, call_context: CallContext, messages: list[Message], expected: Expected
    ) -> Completion:
        """Return the completion of `messages`.

        After a failure, a trivial prompt of the same form is the control. If that fails too, the
        run pauses or stops. If it works, an outage may just have ended, so the prompt gets another
        round. Only a prompt that fails between two working controls is blamed: it raises
        `UnusableReply`, or `RateLimited` where the server asks for it to be sent later. A server
        that has too small a context for any real prompt pauses the run instead.
        """
        for _ in range(_ROUNDS):
            failures: list[CallFailed] = []
            try:
                return self._try_repeatedly(call_context, messages, expected, failures)
            except CallFailed as failure:
                if 0 < failure.wait <= _MAX_WAIT_SECONDS:
                    self._sleep(failure.wait)
                self._run_control(call_context, messages, expected, failures)
            except CandidatePaused:
                if failures:  # They may be what used up the allowance.
                    self._run_control(call_context, messages, expected, failures)
                raise
            if failures[-1].wait > _MAX_WAIT_SECONDS:
                break
        last = failures[-1]
        if last.status == HTTPStatus.TOO_MANY_REQUESTS or (last.wait and last.is_temporary):
            raise RateLimited(f"The server has no room for its prompt now ({last}).")
        self._check_context(call_context, expected, failures)
        raise UnusableReply(f"the server refused the prompt, though not a trivial one ({last})")

    def check_ability(self, call_context: CallContext, expected: Expected) -> None:
        """Pause unless the model has enough context, finishes a trivial reply and calls tools."""
        control = self._run_control(call_context, [], expected, [])
        model = f"{self.settings.model} at {self._address}"
        if control.problem:
            raise Paused(
                f"{model} cannot finish even a trivial reply: {control.problem}. "
                "Raise reply_tokens or the server's context, or let the model think less."
            )
        if expected.tools and not control.message.tool_calls:
            raise Paused(
                f"{model} calls no tool even for a trivial prompt. Turn tool calls on in the "
                "server, or choose another model. With agent_steps = 0, it only judges."
            )
        self._check_context(call_context, expected, [])  # A small context also cuts replies off.

    def _check_context(
        self, call_context: CallContext, expected: Expected, failures: Sequence[CallFailed]
    ) -> None:
        """Pause unless the server takes a control that is as long as ordinary work needs.

        Providers in the price table are trusted, unless they said that a request is too large.
        """
        is_too_large = any(each.status == HTTPStatus.REQUEST_ENTITY_TOO_LARGE for each in failures)
        if self.metered.hosting.provider and not is_too_large:
            return
        tokens = self.settings.prompt_characters
        if not expected.tools:
            tokens //= 2
        if tokens <= self._longest_control:
            return
        control = _control_for(expected, filler=_ONE_TOKEN * tokens)
        try:
            self._try_repeatedly(CONTROL, control, expected, [])
        except CallFailed as failure:
            self._refund(call_context, failures)
            raise Paused(
                f"{self._address} fails a plain prompt of {tokens:,} tokens, which this work needs "
                f"({failure}). Give the model a longer context, as with OLLAMA_CONTEXT_LENGTH, "
                "or lower prompt_characters."
            ) from None
        self._longest_control = tokens

    def _refund(self, call_context: CallContext, failures: Sequence[CallFailed]) -> None:
        self.metered.ledger.refund(call_context.subject, sum(each.cost for each in failures))

    def _run_control(
        self,
        call_context: CallContext,
        messages: list[Message],
        expected: Expected,
        failures: Sequence[CallFailed],
    ) -> Completion:
        """Raise if a trivial prompt fails too. The cost of the `failures` is then refunded.

        A server may refuse every turn after the first. So where `messages` had got that far, the
        control takes a second turn too.
        """
        control = _control_for(expected)
        try:
            completion = self._try_repeatedly(CONTROL, control, expected, [])
            if _has_replies(messages) and completion.message.tool_calls and not completion.problem:
                turn = as_turn(completion.message, len(control))
                answers = [
                    {"role": "tool", "tool_call_id": call["id"], "content": _CONTROL_TOOL_PROMPT}
                    for call in turn["tool_calls"]
                ]
                self._try_repeatedly(CONTROL, [*control, turn, *answers], expected, [])
        except CallFailed as failure:
            self._refund(call_context, failures)
            raise failure.as_server_error(self._address, self.settings.model) from None
        return completion

    def _try_repeatedly(
        self,
        call_context: CallContext,
        messages: list[Message],
        expected: Expected,
        failures: list[CallFailed],
    ) -> Completion:
        """Call again while waiting may help. Each failure is added to `failures`."""

        def attempt() -> Completion:
            try:
                return self._call_uncut(call_context, messages, expected)
            except CallFailed as failure:
                failures.append(failure)
                raise

        def wait(state: RetryCallState) -> float:
            return max(failures[-1].wait, _WAITS[min(state.attempt_number, len(_WAITS)) - 1])

        def stop(state: RetryCallState) -> bool:
            last = failures[-1]
            if last.unanswered or last.wait > _MAX_WAIT_SECONDS or not last.is_temporary:
                return True
            is_patient = call_context is CONTROL or last.status == HTTPStatus.TOO_MANY_REQUESTS
            waits = len(_WAITS) if is_patient else _PROMPT_WAITS
            return state.attempt_number > waits

        retry = retry_if_exception_type(CallFailed)
        return Retrying(self._sleep, stop=stop, wait=wait, retry=retry, reraise=True)(attempt)

    def _call_uncut(
        self, call_context: CallContext, messages: list[Message], expected: Expected
    ) -> Completion:
        """Make one call. It fails if the server read only a part of the prompt."""
        completion = self.metered.call(call_context, messages, expected, self.settings.reply_tokens)
        usage = completion.usage
        if not usage or not self._needs_probe(messages, usage):
            return completion
        padded = truncation.padded(messages)
        probe = self.metered.call(CONTROL, padded, expected, truncation.PROBE_TOKENS)
        if probe.usage and truncation.was_cut(usage, probe.usage):
            failure = CallFailed(
                f"it cut the prompt to {usage.prompt_tokens} tokens in silence",
                HTTPStatus.REQUEST_ENTITY_TOO_LARGE,
            )
            failure.cost = (completion.message.usage or usage).cost or 0
            raise failure
        return completion

    def _needs_probe(self, messages: list[Message], usage: Usage) -> bool:
        """Return whether to check for truncation. A probe costs the prompt's tokens again."""
        hosting = self.metered.hosting
        if not hosting.may_cut_prompts():
            return False
        if truncation.looks_cut(messages, usage):
            return True
        return hosting.is_likely_to_cut_prompts() and truncation.may_be_cut(messages, usage)


def system_message(expected: Expected) -> Message:
    """Return the message that asks for an object of the schema, or else for calls of tools."""
    schema = json.dumps(expected.schema) if expected.schema else None
    return {"role": "system", "content": render("bugquarry.llm", "system.md.j2", schema=schema)}


def _control_for(expected: Expected, filler: str = "") -> list[Message]:
    prompt = _CONTROL_TOOL_PROMPT if expected.tools else _CONTROL_PROMPT
    question = {"role": "user", "content": f"{filler}\n\n{prompt}".lstrip()}
    if expected.shape == "text":
        return [question]
    return [system_message(expected), question]


def _has_replies(messages: list[Message]) -> bool:
    return any(message["role"] == "assistant" for message in messages)
