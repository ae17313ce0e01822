"""Asking a model a question, or for its next step.

Each method raises `Unusable` where the prompt is at fault, and `Paused` or `UsageError` where no
other prompt would fare better.
"""

import time
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from filelock import FileLock

from bugquarry.files import write_whole
from bugquarry.model.cache import ReplyCache
from bugquarry.model.calls import Caller, system_message
from bugquarry.model.endpoint import Completion, Expected, Message, Said
from bugquarry.model.replies import Errand, Reply, Unusable, parse_reply, schema_of
from bugquarry.records import LlmCall
from bugquarry.secrets import redact
from bugquarry.settings import Settings

REPLY_TRIES = 2


class Model:
    def __init__(
        self,
        settings: Settings,
        record: Callable[[LlmCall], None],
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.settings = settings
        self.name = settings.model or ""
        self._caller = Caller(settings, record, sleep)
        self._cache = ReplyCache(settings)

    def ask(self, errand: Errand, prompt: str, form: type[Reply], sample: int = 0) -> Reply:
        """Return the answer in `form`. It is paid for once. Another `sample` is another draw."""
        messages = [system_message(Expected(schema_of(form))), {"role": "user", "content": prompt}]
        file = self._cache.file_for(messages, sample)
        with FileLock(file.with_suffix(".lock")):
            with suppress(FileNotFoundError, ValueError):
                return form.model_validate_json(file.read_bytes())
            reply = self._usable_reply(errand, messages, form)
            # Not `file`: this very reply may have shown that another model answers now.
            write_whole(self._cache.file_for(messages, sample), reply.model_dump_json())
        return reply

    def act(self, errand: Errand, messages: list[Message], tools: list[dict[str, Any]]) -> Said:
        """Return the next turn of a conversation with tools. One that is cut short calls none."""
        completion = self._complete(errand, messages, Expected(tools=tools))
        if completion.problem:
            return Said(content=f"(No reply: {completion.problem}.)", usage=completion.usage)
        return completion.said.model_copy(
            update={"content": completion.text, "usage": completion.usage}
        )

    def write(self, errand: Errand, prompt: str, temperature: float) -> Completion:
        """Return a plain reply, as far as it got."""
        messages = [{"role": "user", "content": prompt}]
        return self._complete(errand, messages, Expected(temperature=temperature))

    def check_budget(self) -> None:
        self._caller.ledger.check()

    def _complete(self, errand: Errand, messages: list[Message], expected: Expected) -> Completion:
        completion = self._caller.complete(errand, messages, expected)
        self._cache.note_model(completion.model)
        return completion

    def _usable_reply(self, errand: Errand, messages: list[Message], form: type[Reply]) -> Reply:
        for _ in range(REPLY_TRIES):
            completion = self._complete(errand, messages, Expected(schema_of(form)))
            try:
                return parse_reply(redact(completion.text), form)
            except ValueError as error:
                problem = completion.problem or str(error)
            again = (
                f"That reply cannot be used: {problem}. Send the JSON object alone, and be brief."
            )
            said = {"role": "assistant", "content": completion.text[:2000] or "(nothing)"}
            messages = [*messages, said, {"role": "user", "content": again}]
        raise Unusable(f"{REPLY_TRIES} replies were unusable; the last because {problem}")
