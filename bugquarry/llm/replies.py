"""The interface of a model, and the parsing of its typed replies."""

import json
import re
from collections.abc import Callable
from contextlib import AbstractContextManager, suppress
from itertools import islice
from typing import Any, NamedTuple, Protocol, TypeVar

from pydantic import BaseModel, ValidationError

from bugquarry.errors import BugquarryError, CandidatePaused
from bugquarry.llm.messages import AssistantMessage
from bugquarry.settings import Settings

Reply = TypeVar("Reply", bound=BaseModel)
CallSlot = Callable[[], AbstractContextManager[object]]
"""Waits until one more model call may run, and holds that place."""
MAX_IDLE_REPLIES = 3
_MAX_JSON_STARTS = 200


class UnusableReply(BugquarryError):
    """This prompt gets no reply in the form that was asked for, though the model works."""


class RateLimited(CandidatePaused):
    """A rate limit holds this prompt back, and lets a trivial one pass. It is tried again later."""


class CallContext(NamedTuple):
    """What a call is for, and who pays."""

    purpose: str
    subject: str
    """Whose `candidate_cap` the call counts against: a candidate, a repository or a grade."""
    instance_id: str | None = None


class Model(Protocol):
    """A `ModelClient`, or on a worker its proxy. `ModelClient` describes the methods."""

    name: str
    settings: Settings

    def ask(
        self, call_context: CallContext, prompt: str, reply_type: type[Reply], sample: int = 0
    ) -> Reply: ...

    def act(
        self, call_context: CallContext, messages: list[Any], tools: list[Any]
    ) -> AssistantMessage: ...

    def check_budget(self) -> None: ...

    def load_transcript(self, call_context: CallContext) -> str:
        """Return the JSON that was last saved for this work, or an empty text."""

    def save_transcript(self, call_context: CallContext, text: str) -> None: ...


def schema_of(reply_type: type[BaseModel]) -> dict[str, Any]:
    """Return the JSON schema, closed to further fields as strict servers want it."""
    return reply_type.model_json_schema() | {"additionalProperties": False}


def parse_reply(text: str, reply_type: type[Reply]) -> Reply:
    """Return the last JSON object that fits the type. A `ValueError` says what is wrong."""
    problem = "it holds no JSON object"
    is_bare = text.lstrip().startswith("{") and text.rstrip().endswith("}")
    if not is_bare:
        text = text.rpartition("</think>")[2]
    for value in reversed(_json_objects(text)):
        try:
            return reply_type.model_validate_json(json.dumps(value))
        except ValidationError as error:
            first = error.errors()[0]
            problem = f"{'.'.join(map(str, first['loc'])) or 'the object'}: {first['msg']}"
    raise ValueError(problem)


def _json_objects(text: str) -> list[Any]:
    """Return the outermost JSON objects in a text, in their order."""
    decoder = json.JSONDecoder(strict=False)
    objects = []
    end = 0
    for start in islice(re.finditer(r'\{\s*"', text), _MAX_JSON_STARTS):
        with suppress(ValueError, RecursionError):
            if start.start() >= end:
                value, end = decoder.raw_decode(text, start.start())
                objects.append(value)
    return objects
