"""The one tool loop: a model calls tools until one ends the work, or a cap does."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel

from bugquarry.errors import CandidatePaused
from bugquarry.llm.messages import AssistantMessage, ToolCall, turn_of
from bugquarry.llm.replies import (
    MAX_IDLE_REPLIES,
    CallContext,
    Model,
    RateLimited,
    Unusable,
    parse_reply,
)
from bugquarry.progress import AttemptLog
from bugquarry.secrets import redact
from bugquarry.templates import render
from bugquarry.text import shorten, storable

MAX_CALLS_PER_STEP = 8
_TOO_MANY = f"Not run, nor any call after it. A reply may make {MAX_CALLS_PER_STEP} calls."
_WARN_AT = 3
Found = TypeVar("Found")


class Done(NamedTuple, Generic[Found]):
    found: Found


class Tool(NamedTuple, Generic[Found]):
    name: str
    form: type[BaseModel]
    """Its docstring and fields are what the model reads of the tool."""
    use: Callable[[Any], str | Done[Found]]

    def offer(self) -> dict[str, Any]:
        schema = self.form.model_json_schema()
        about = {"name": self.name, "description": schema.pop("description"), "parameters": schema}
        return {"type": "function", "function": about}


class Stalled(Exception):
    """The work ended with no result. A tool that ends it so may still `answer` its call."""

    def __init__(self, why: str, answer: str = "Ended.") -> None:
        super().__init__(why)
        self.answer = answer


class Stopped(Stalled):
    """And more steps would be of no use."""


class PromptRefused(Stopped):
    """The server takes other prompts, but not this conversation."""


class GiveUp(BaseModel):
    """End the work, if it cannot be done."""

    reason: str


def _give_up(form: GiveUp) -> str:
    raise Stopped(f"the model gave up: {shorten(' '.join(form.reason.split()), 300)}")


class Role(NamedTuple):
    system: str
    cap: str = "candidate_cap"
    steps: str = "agent_steps"
    """These two are the settings to name, where money or steps run out."""
    scrub: Callable[[str], str] = redact
    """Where tools reach no mirror, a URL's password is the project's own text, and may stay."""


class Conversation:
    """Each `run` goes on from the last, with steps and time of its own.

    Until its transcript is closed, the next conversation on the same work replays it, so that no
    reply is paid for twice.
    """

    def __init__(
        self,
        model: Model,
        call_context: CallContext,
        attempt_log: AttemptLog,
        role: Role | None = None,
    ) -> None:
        self.model, self.call_context, self.attempt_log = model, call_context, attempt_log
        self.role = role or Role(render("bugquarry.llm", "system.md.j2", schema=None))
        self.settings = model.settings
        self.messages: list[dict[str, Any]] = []
        """A reply also has its `usage`, which is not sent back."""
        self._replay = self._unfinished_replies()
        self._add("system", self.role.system)

    def run(self, prompt: str, tools: Sequence[Tool[Found]]) -> Found:
        try:
            found = self._run(prompt, [*tools, Tool("give_up", GiveUp, _give_up)])
        except RateLimited:
            raise
        except CandidatePaused:
            raise Stopped(
                f"it reached {self.role.cap} (${self.settings.candidate_cap:g})"
            ) from None
        except Unusable as error:
            self._save(ended=True)
            raise PromptRefused(str(error)) from None
        except Stalled:
            self._save(ended=True)
            raise
        self._save(ended=True)
        return found

    def spent(self, what: Literal["cost", "prompt_tokens", "completion_tokens"]) -> Any:
        return sum(each["usage"][what] for each in self.messages if "usage" in each)

    def _run(self, prompt: str, tools: Sequence[Tool[Found]]) -> Found:
        steps, idle = self.settings.agent_steps, 0
        deadline = time.monotonic() + self.settings.agent_timeout
        self._add("user", prompt)
        for step in range(1, steps + 1):
            self.attempt_log.begin(f"{self.call_context.purpose}, step {step}")
            calls = self._ask(tools)
            self.attempt_log.begin(f"{self.call_context.purpose}, step {step}: using the reply")
            idle = 0 if calls else idle + 1
            if idle == MAX_IDLE_REPLIES:
                raise Stopped(f"{idle} of the model's replies in a row called no tool")
            if done := self._use(calls, tools, deadline):
                return done.found
            if time.monotonic() > deadline:
                raise Stopped(f"it reached agent_timeout ({self.settings.agent_timeout:g} s)")
            if not calls:
                self._add("user", "Call a tool. If a reply was cut off, make the next shorter.")
            elif steps - step == _WARN_AT:
                self._add("user", f"You have {_WARN_AT} replies left. Finish now.")
        raise Stalled(f"it reached {self.role.steps} ({steps})")

    def _ask(self, tools: Sequence[Tool[Found]]) -> list[ToolCall]:
        if self._replay:
            said = AssistantMessage.model_validate(self._replay.pop(0))
        else:
            said = self.model.act(
                self.call_context, self.messages, [tool.offer() for tool in tools]
            )
        calls = (said.tool_calls or [])[: MAX_CALLS_PER_STEP + 1]  # One more, to be refused.
        turn = turn_of(said.model_copy(update={"tool_calls": calls}), len(self.messages))
        self._add(turn.pop("role"), turn.pop("content"), **turn)
        return [ToolCall.model_validate(call) for call in turn.get("tool_calls", [])]

    def _use(
        self, calls: list[ToolCall], tools: Sequence[Tool[Found]], deadline: float
    ) -> Done[Found] | None:
        """Every call gets an answer, as servers insist: also those after the one that ends it."""
        ending: Done[Found] | Stalled | None = None
        for number, call in enumerate(calls):
            refusal = _TOO_MANY if number == MAX_CALLS_PER_STEP else ""
            if ending or time.monotonic() > deadline:
                refusal = "Not run."
            try:
                answer = refusal or _answer(call, tools)
            except Stalled as stalled:
                ending, answer = stalled, stalled.answer
            if isinstance(answer, Done):
                ending, answer = answer, "Done."
            self._add("tool", answer, tool_call_id=call.id)
            step = f"{self.call_context.purpose}: {shorten(call.function.name, 40)}"
            self.attempt_log.record(step, f"{call.function.arguments}\n\n{answer}")
        if isinstance(ending, Stalled):
            raise ending
        return ending

    def _add(self, role: str, text: str, **more: Any) -> None:
        content = storable(self.role.scrub(text))
        self.messages.append({"role": role, "content": content, **more})
        self._save(ended=False)

    def _save(self, *, ended: bool) -> None:
        messages = self.messages + self._replay
        whole = {"model": self.model.name, "ended": ended, "current": True, "messages": messages}
        self.model.save_transcript(self.call_context, json.dumps(whole, indent=1))

    def _unfinished_replies(self) -> list[dict[str, Any]]:
        with suppress(ValueError, LookupError, TypeError):
            saved = json.loads(self.model.load_transcript(self.call_context))
            if saved["model"] == self.model.name and (saved.get("current") or not saved["ended"]):
                return [each for each in saved["messages"] if each["role"] == "assistant"]
        return []


def _answer(call: ToolCall, tools: Sequence[Tool[Found]]) -> str | Done[Found]:
    if not (tool := next((tool for tool in tools if tool.name == call.function.name), None)):
        return f"There is no such tool. There are: {', '.join(tool.name for tool in tools)}."
    try:
        form = parse_reply(call.function.arguments, tool.form)
    except ValueError as error:
        return f"The arguments cannot be used: {error}."
    return tool.use(form)
