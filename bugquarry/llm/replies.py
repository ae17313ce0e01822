"""A typed reply, out of whatever a model wrapped it in."""

import json
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from typing import Any, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from bugquarry.errors import BugquarryError, CandidatePaused
from bugquarry.llm.messages import AssistantMessage
from bugquarry.settings import Settings

Reply = TypeVar("Reply", bound=BaseModel)
CallSlot = Callable[[], AbstractContextManager[object]]
"""Waits until one more model call may run, and holds that place."""
MAX_IDLE_REPLIES = 3
_MAX_STARTS = 200


class Unusable(BugquarryError):
    """This prompt gets no reply in the form that was asked for, though the model works."""


class RateLimited(CandidatePaused):
    """A rate limit holds this prompt back, and lets a trivial one pass. It is tried again later."""


class CallContext(NamedTuple):
    """What a call is for, and who pays."""

    purpose: str
    subject: str
    instance_id: str | None = None


class Model(Protocol):
    """The model, or whoever passes calls on to it."""

    name: str
    settings: Settings

    def ask(
        self, call_context: CallContext, prompt: str, form: type[Reply], sample: int = 0
    ) -> Reply: ...

    def act(
        self, call_context: CallContext, messages: list[Any], tools: list[Any]
    ) -> AssistantMessage: ...

    def check_budget(self) -> None: ...

    def load_transcript(self, call_context: CallContext) -> str:
        """Return the JSON that was last saved for this work, or an empty text."""

    def save_transcript(self, call_context: CallContext, text: str) -> None: ...


def schema_of(form: type[BaseModel]) -> dict[str, Any]:
    """As strict servers want it: no further fields."""
    return form.model_json_schema() | {"additionalProperties": False}


def parse_reply(text: str, form: type[Reply]) -> Reply:
    """The last object that fits, after any reasoning. A `ValueError` says what is wrong."""
    problem = "it holds no JSON object"
    is_bare = text.lstrip().startswith("{") and text.rstrip().endswith("}")
    for value in reversed(_objects(text if is_bare else text.rpartition("</think>")[2])):
        try:
            return form.model_validate_json(json.dumps(value))
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc'])) or 'the object'}: {first['msg']}"
    raise ValueError(problem)


def _objects(text: str) -> list[Any]:
    decoder, objects, end = json.JSONDecoder(strict=False), [], 0
    for _, start in zip(range(_MAX_STARTS), re.finditer(r'\{\s*"', text), strict=False):
        with suppress(ValueError, RecursionError):
            if start.start() >= end:
                value, end = decoder.raw_decode(text, start.start())
                objects.append(value)
    return objects
