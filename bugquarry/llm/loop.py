"""The agent loop: a model calls tools until a tool ends the work, or a cap does."""

import json
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import Any, Generic, Literal, NamedTuple, TypeVar

from pydantic import BaseModel

from bugquarry.errors import CandidatePaused
from bugquarry.llm.messages import AssistantMessage, ToolCall, as_turn
from bugquarry.llm.replies import (
    MAX_IDLE_REPLIES,
    CallContext,
    Model,
    RateLimited,
    UnusableReply,
    parse_reply,
)
from bugquarry.progress import AttemptLog
from bugquarry.secrets import redact
from bugquarry.templates import render
from bugquarry.text import shorten, storable

MAX_CALLS_PER_STEP = 8
_TOO_MANY_CALLS = f"Not run, nor any call after it. A reply may make {MAX_CALLS_PER_STEP} calls."
_WARN_AT_STEPS_LEFT = 3
T = TypeVar("T")


class Done(NamedTuple, Generic[T]):
    """What a tool returns to end the work with a result."""

    result: T


class Tool(NamedTuple, Generic[T]):
    """A function that the model may call. `use` returns its answer, or `Done`."""

    name: str
    arguments_type: type[BaseModel]
    """Its docstring and fields are what the model reads of the tool."""
    use: Callable[[Any], str | Done[T]]

    def definition(self) -> dict[str, Any]:
        """Return the tool as a request describes it."""
        schema = self.arguments_type.model_json_schema()
        function = {
            "name": self.name,
            "description": schema.pop("description"),
            "parameters": schema,
        }
        return {"type": "function", "function": function}


class Stalled(Exception):
    """The work ended with no result. A tool that ends it so may still `answer` its call."""

    def __init__(self, reason: str, answer: str = "Ended.") -> None:
        super().__init__(reason)
        self.answer = answer


class Stopped(Stalled):
    """The work ended with no result, and more steps would not help."""


class PromptRefused(Stopped):
    """The server takes other prompts, but not this conversation."""


class GiveUp(BaseModel):
    """End the work, if it cannot be done."""

    reason: str


def _give_up(arguments: GiveUp) -> str:
    raise Stopped(f"the model gave up: {shorten(' '.join(arguments.reason.split()), 300)}")


class Role(NamedTuple):
    """What differs between kinds of agent."""

    system: str
    """The system prompt."""
    cap: str = "candidate_cap"
    """The setting to name when the money runs out."""
    steps: str = "agent_steps"
    """The setting to name when the steps run out."""
    scrub: Callable[[str], str] = redact
    """Removes secrets from a message. An agent that reaches no mirror may keep URLs whole."""


class Conversation:
    """A conversation with tools. Each `run` continues it, with fresh steps and time.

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
        self.model = model
        self.call_context = call_context
        self.attempt_log = attempt_log
        self.role = role or Role(render("bugquarry.llm", "system.md.j2", schema=None))
        self.settings = model.settings
        self.messages: list[dict[str, Any]] = []
        """A reply also has its `usage`, which is not sent back."""
        self._replay = self._unfinished_replies()
        self._add("system", self.role.system)

    def run(self, prompt: str, tools: Sequence[Tool[T]]) -> T:
        """Return the result of the tool that ends the work. Raises `Stalled` if none does."""
        try:
            result = self._run(prompt, [*tools, Tool("give_up", GiveUp, _give_up)])
        except RateLimited:
            raise
        except CandidatePaused:
            raise Stopped(
                f"it reached {self.role.cap} (${self.settings.candidate_cap:g})"
            ) from None
        except UnusableReply as error:
            self._save(ended=True)
            raise PromptRefused(str(error)) from None
        except Stalled:
            self._save(ended=True)
            raise
        self._save(ended=True)
        return result

    def spent(self, what: Literal["cost", "prompt_tokens", "completion_tokens"]) -> Any:
        """Return the conversation's total of dollars or of tokens."""
        return sum(each["usage"][what] for each in self.messages if "usage" in each)

    def _run(self, prompt: str, tools: Sequence[Tool[T]]) -> T:
        steps = self.settings.agent_steps
        idle = 0
        deadline = time.monotonic() + self.settings.agent_timeout
        self._add("user", prompt)
        for step in range(1, steps + 1):
            self.attempt_log.begin(f"{self.call_context.purpose}, step {step}")
            calls = self._next_calls(tools)
            self.attempt_log.begin(f"{self.call_context.purpose}, step {step}: using the reply")
            if calls:
                idle = 0
            else:
                idle += 1
            if idle == MAX_IDLE_REPLIES:
                raise Stopped(f"{idle} of the model's replies in a row called no tool")
            done = self._run_calls(calls, tools, deadline)
            if done:
                return done.result
            if time.monotonic() > deadline:
                raise Stopped(f"it reached agent_timeout ({self.settings.agent_timeout:g} s)")
            if not calls:
                self._add("user", "Call a tool. If a reply was cut off, make the next shorter.")
            elif steps - step == _WARN_AT_STEPS_LEFT:
                self._add("user", f"You have {_WARN_AT_STEPS_LEFT} replies left. Finish now.")
        raise Stalled(f"it reached {self.role.steps} ({steps})")

    def _next_calls(self, tools: Sequence[Tool[T]]) -> list[ToolCall]:
        """Add the model's next turn, replayed or new, and return its tool calls."""
        if self._replay:
            message = AssistantMessage.model_validate(self._replay.pop(0))
        else:
            message = self.model.act(
                self.call_context, self.messages, [tool.definition() for tool in tools]
            )
        calls = (message.tool_calls or [])[: MAX_CALLS_PER_STEP + 1]  # One more, to be refused.
        turn = as_turn(message.model_copy(update={"tool_calls": calls}), len(self.messages))
        self._add(turn.pop("role"), turn.pop("content"), **turn)
        return [ToolCall.model_validate(call) for call in turn.get("tool_calls", [])]

    def _run_calls(
        self, calls: list[ToolCall], tools: Sequence[Tool[T]], deadline: float
    ) -> Done[T] | None:
        """Run the calls until one ends the work. Servers insist that the rest get answers too."""
        final: Done[T] | Stalled | None = None
        for number, call in enumerate(calls):
            answer: str | Done[T]
            if final or time.monotonic() > deadline:
                answer = "Not run."
            elif number == MAX_CALLS_PER_STEP:
                answer = _TOO_MANY_CALLS
            else:
                try:
                    answer = _run_tool(call, tools)
                except Stalled as stalled:
                    final = stalled
                    answer = stalled.answer
            if isinstance(answer, Done):
                final = answer
                answer = "Done."
            self._add("tool", answer, tool_call_id=call.id)
            step = f"{self.call_context.purpose}: {shorten(call.function.name, 40)}"
            self.attempt_log.record(step, f"{call.function.arguments}\n\n{answer}")
        if isinstance(final, Stalled):
            raise final
        return final

    def _add(self, role: str, text: str, **more: Any) -> None:
        content = storable(self.role.scrub(text))
        self.messages.append({"role": role, "content": content, **more})
        self._save(ended=False)

    def _save(self, *, ended: bool) -> None:
        messages = self.messages + self._replay
        saved = {"model": self.model.name, "ended": ended, "current": True, "messages": messages}
        self.model.save_transcript(self.call_context, json.dumps(saved, indent=1))

    def _unfinished_replies(self) -> list[dict[str, Any]]:
        """Return the model's turns from a saved transcript that is still to be replayed."""
        with suppress(ValueError, LookupError, TypeError):
            saved = json.loads(self.model.load_transcript(self.call_context))
            if saved["model"] == self.model.name and (saved.get("current") or not saved["ended"]):
                return [each for each in saved["messages"] if each["role"] == "assistant"]
        return []


def _run_tool(call: ToolCall, tools: Sequence[Tool[T]]) -> str | Done[T]:
    """Return what the tool answers, or a text that tells the model what is wrong with its call."""
    tool = next((tool for tool in tools if tool.name == call.function.name), None)
    if not tool:
        return f"There is no such tool. There are: {', '.join(tool.name for tool in tools)}."
    try:
        arguments = parse_reply(call.function.arguments, tool.arguments_type)
    except ValueError as error:
        return f"The arguments cannot be used: {error}."
    return tool.use(arguments)
