"""Asking a model a question, or for its next step.

Each method raises `UnusableReply` where the prompt is at fault, and `Paused` or `UsageError` where
no other prompt would fare better.
"""

import time
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any

from filelock import FileLock
from pydantic import BaseModel

from bugquarry.files import atomic_write
from bugquarry.llm.cache import ReplyCache
from bugquarry.llm.calls import RetryingCaller, system_message
from bugquarry.llm.messages import AssistantMessage, Completion, Expected, Message, Shape
from bugquarry.llm.replies import (
    MAX_IDLE_REPLIES,
    CallContext,
    CallSlot,
    Reply,
    UnusableReply,
    parse_reply,
    schema_of,
)
from bugquarry.llm.transcripts import transcript_file
from bugquarry.records import LlmCall
from bugquarry.secrets import redact
from bugquarry.settings import Settings

REPLY_TRIES = 2


class ModelClient:
    """The model of the settings. `record` is told of each call that may have cost money."""

    def __init__(
        self,
        settings: Settings,
        record: Callable[[LlmCall], None],
        sleep: Callable[[float], None] = time.sleep,
        slot: CallSlot = nullcontext,
    ) -> None:
        self.settings = settings
        self.name = settings.model or ""
        self._caller = RetryingCaller(settings, record, sleep)
        self._cache = ReplyCache(settings)
        self._slot = slot

    def ask(
        self, call_context: CallContext, prompt: str, reply_type: type[Reply], sample: int = 0
    ) -> Reply:
        """Return a typed answer, from the cache if possible. Each `sample` is cached apart."""
        messages = _question(prompt, reply_type)
        file = self._cache.file_for(messages, sample)
        with FileLock(file.with_suffix(".lock")):
            with suppress(FileNotFoundError, ValueError):
                return reply_type.model_validate_json(file.read_bytes())
            reply = self.ask_uncached(call_context, prompt, reply_type)
            # Not `file`: this very reply may have shown that another model answers now.
            atomic_write(self._cache.file_for(messages, sample), reply.model_dump_json())
        return reply

    def ask_uncached(
        self, call_context: CallContext, prompt: str, reply_type: type[Reply]
    ) -> Reply:
        """Return a typed answer, without the cache.

        A second try is a single message too, as a server may drop all messages but the last.
        """
        expected = Expected(schema_of(reply_type))
        messages = _question(prompt, reply_type)
        for _ in range(REPLY_TRIES):
            completion = self._complete(call_context, messages, expected)
            try:
                return parse_reply(redact(completion.text), reply_type)
            except ValueError as error:
                problem = completion.problem or str(error)
            if completion.text:  # llama.cpp enforces a schema only on Chat Completions.
                self._caller.metered.endpoint.move_to_chat("schema")
            again = (
                f"\n\nYour last reply to this cannot be used: {problem}. "
                "Send the JSON object alone, and be brief."
            )
            messages = _question(prompt + again, reply_type)
        if completion.problem:
            self._caller.check_ability(call_context, expected)
        raise UnusableReply(f"{REPLY_TRIES} replies were unusable; the last because {problem}")

    def act(
        self, call_context: CallContext, messages: list[Message], tools: list[dict[str, Any]]
    ) -> AssistantMessage:
        """Return the next turn of a conversation with tools. One that is cut short calls none."""
        expected = Expected(tools=tools)
        completion = self._complete(call_context, messages, expected)
        message = completion.message
        if completion.problem:
            message = AssistantMessage(
                content=f"(No reply: {completion.problem}.)", usage=message.usage
            )
        if not message.tool_calls and _idle_replies(messages) + 1 >= MAX_IDLE_REPLIES:
            self._caller.check_ability(call_context, expected)  # The work is about to be blamed.
        return message

    def write(self, call_context: CallContext, prompt: str, temperature: float) -> Completion:
        """Return a plain reply, as far as it got."""
        messages = [{"role": "user", "content": prompt}]
        return self._complete(call_context, messages, Expected(temperature=temperature))

    def check_budget(self) -> None:
        """Raise if the model's price is unknown, or the day's cap has been reached."""
        self._caller.metered.prices()
        self._caller.metered.ledger.check()

    def load_transcript(self, call_context: CallContext) -> str:
        """Return the JSON that was last saved for this work, or an empty text."""
        file = transcript_file(self.settings.home, call_context)
        return file.read_text(encoding="utf-8") if file.is_file() else ""

    def save_transcript(self, call_context: CallContext, text: str) -> None:
        """Replace the transcript of this work."""
        atomic_write(transcript_file(self.settings.home, call_context), text)

    def api_name(self, shape: Shape) -> str:
        """Return the name of the API that calls of this shape now go to."""
        api = self._caller.metered.endpoint.api_for(shape)
        return "Responses" if api == "responses" else "Chat Completions"

    def _complete(
        self, call_context: CallContext, messages: list[Message], expected: Expected
    ) -> Completion:
        with self._slot():
            completion = self._caller.complete(call_context, messages, expected)
        self._cache.note_model(completion.model)
        return completion


def _question(prompt: str, reply_type: type[BaseModel]) -> list[Message]:
    return [system_message(Expected(schema_of(reply_type))), {"role": "user", "content": prompt}]


def _idle_replies(messages: list[Message]) -> int:
    """Return how many of the latest replies in a row called no tool."""
    idle = 0
    for message in messages:
        if message["role"] == "assistant":
            idle += 1
            if message.get("tool_calls"):
                idle = 0
    return idle
