"""Asking a model a question, or for its next step."""

import hashlib
import json
import time
import uuid
from collections.abc import Callable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from filelock import FileLock

from bugquarry.errors import Paused
from bugquarry.files import write_whole
from bugquarry.model.endpoint import (
    Completion,
    Endpoint,
    Expected,
    Message,
    Said,
    Unavailable,
    Usage,
)
from bugquarry.model.ledger import Ledger
from bugquarry.model.replies import Errand, Reply, Unusable, parse_reply, schema_of
from bugquarry.progress import watcher
from bugquarry.records import LlmCall
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from bugquarry.templates import render

REPLY_TRIES = 2
_WAITS = (1, 4, 15)
_LONGEST_WAIT = 120


class Model:
    def __init__(
        self,
        settings: Settings,
        record: Callable[[LlmCall], None],
        sleep: Callable[[float], None] = time.sleep,
    ) -> None:
        self.settings = settings
        self.name = settings.model or ""
        self.endpoint = Endpoint(settings)
        self.ledger = Ledger(settings)
        self.record = record
        self._sleep = sleep

    def ask(self, errand: Errand, prompt: str, form: type[Reply], sample: int = 0) -> Reply:
        """A question is paid for once. Another `sample` is another draw."""
        schema = schema_of(form)
        system = render("bugquarry.model", "system.md.j2", schema=json.dumps(schema))
        messages = [{"role": "system", "content": system}, {"role": "user", "content": prompt}]
        file = self._cache_file(messages, sample)
        with FileLock(file.with_suffix(".lock")):
            with suppress(FileNotFoundError, ValueError):
                return form.model_validate_json(file.read_bytes())
            reply = self._usable_reply(errand, messages, form)
            write_whole(file, reply.model_dump_json())
        return reply

    def act(self, errand: Errand, messages: list[Message], tools: list[dict[str, Any]]) -> Said:
        """The next turn of a conversation with tools. One that is cut short calls none."""
        completion = self._patient_call(errand, messages, Expected(tools=tools))
        if not completion.said:
            raise Unusable(str(completion.problem))
        if completion.problem:
            return Said(content=f"(No reply: {completion.problem}.)", usage=completion.usage)
        return completion.said.model_copy(
            update={"content": completion.text, "usage": completion.usage}
        )

    def write(self, errand: Errand, prompt: str, temperature: float) -> Completion:
        """A plain reply, as far as it got."""
        messages = [{"role": "user", "content": prompt}]
        return self._patient_call(errand, messages, Expected(temperature=temperature))

    def check_budget(self) -> None:
        self.ledger.check()

    def _cache_file(self, messages: list[Message], sample: int) -> Path:
        content = json.dumps([self.endpoint.address, self.name, messages, sample])
        key = hashlib.sha256(content.encode()).hexdigest()
        folder = self.settings.home / "model" / "cache" / key[:2]
        folder.mkdir(parents=True, exist_ok=True)
        return folder / f"{key}.json"

    def _usable_reply(self, errand: Errand, messages: list[Message], form: type[Reply]) -> Reply:
        for _ in range(REPLY_TRIES):
            completion = self._patient_call(errand, messages, Expected(schema_of(form)))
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

    def _patient_call(
        self, errand: Errand, messages: list[Message], expected: Expected
    ) -> Completion:
        waits = iter(_WAITS)
        while True:
            try:
                return self._call(errand, messages, expected)
            except Unavailable as error:
                wait = next(waits, None)
                if wait is None or error.wait > _LONGEST_WAIT:
                    raise Paused(
                        f"The model at {self.endpoint.address} is unavailable: {error}. "
                        "Check OPENAI_BASE_URL and the server."
                    ) from None
                self._sleep(error.wait or wait)

    def _call(self, errand: Errand, messages: list[Message], expected: Expected) -> Completion:
        # No tokenizer makes more tokens than there are bytes.
        size = len(json.dumps([messages, expected], ensure_ascii=False).encode(errors="replace"))
        most = Usage(prompt_tokens=size, completion_tokens=self.settings.reply_tokens)
        reservation = self.ledger.reserve(errand.subject, self._cost(most))
        started, usage, problem = datetime.now(UTC), None, None
        try:
            completion = self.endpoint.complete(messages, expected)
            calls = completion.said and completion.said.tool_calls
            written = len(completion.text) + sum(len(c.function.arguments) for c in calls or ())
            guess = Usage(prompt_tokens=size // 3, completion_tokens=written // 3)
            usage, problem = completion.usage or guess, completion.problem
            return completion._replace(usage=usage.model_copy(update={"cost": self._cost(usage)}))
        except Unavailable as error:
            usage, problem = most if error.billed else None, str(error)
            raise
        finally:
            self.ledger.settle(reservation, self._cost(usage) if usage else 0)
            if usage:
                self._note(errand, started, usage, problem)

    def _cost(self, usage: Usage) -> float:
        read = usage.prompt_tokens * self.settings.input_price
        written = usage.completion_tokens * self.settings.output_price
        return (read + written) / 1e6 if usage.cost is None else usage.cost

    def _note(self, errand: Errand, started: datetime, usage: Usage, problem: str | None) -> None:
        call = LlmCall(
            call_id=uuid.uuid4().hex,
            called_at=started,
            model=self.name,
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            cost_usd=self._cost(usage),
            seconds=round((datetime.now(UTC) - started).total_seconds(), 2),
            problem=problem,
            **errand._asdict(),
        )
        self.record(call)
        watcher.get().spent(call.cost_usd)
