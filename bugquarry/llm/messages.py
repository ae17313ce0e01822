"""What is sent to a model and what comes back, whichever API carries it.

A conversation is kept as Chat Completions messages.
A reply in it also has the fields of `AssistantMessage`.
"""

import json
from contextlib import suppress
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BaseModel, BeforeValidator, NonNegativeFloat, NonNegativeInt

Message = dict[str, Any]
Shape = Literal["tools", "schema", "text"]


class Expected(NamedTuple):
    """What a reply is to be: an object of this schema, calls of these tools, or else text."""

    schema: dict[str, Any] | None = None
    tools: list[dict[str, Any]] | None = None
    temperature: float | None = None

    @property
    def shape(self) -> Shape:
        if self.tools:
            return "tools"
        if self.schema:
            return "schema"
        return "text"


class Usage(BaseModel):
    """The tokens and the cost of one call."""

    prompt_tokens: NonNegativeInt
    """Includes those that were read from the provider's cache, or written to it."""
    completion_tokens: NonNegativeInt
    """Includes the tokens of thinking."""
    cache_read_tokens: NonNegativeInt = 0
    cache_write_tokens: NonNegativeInt = 0
    cost: NonNegativeFloat | None = None
    """In dollars: all that the call cost, once that is known."""
    fee: NonNegativeFloat = 0
    """What a gateway takes on top of the tokens' price, where it states no more than that."""


def _as_json(given: object) -> str:
    return given if isinstance(given, str) else json.dumps(given)


class FunctionCall(BaseModel):
    name: str
    arguments: Annotated[str, BeforeValidator(_as_json)] = "{}"


class ToolCall(BaseModel, extra="allow"):
    """A call of a tool. Gemini adds a signature in `extra_content`, and wants it back."""

    id: Annotated[str, BeforeValidator(lambda given: given or "")] = ""
    type: str = "function"
    function: FunctionCall


def _as_text(given: Any) -> Any:
    if isinstance(given, list):
        return "".join(str(part.get("text") or "") for part in given if isinstance(part, dict))
    return given or ""


class AssistantMessage(BaseModel):
    """One turn of the model's. Its reasoning is sent back in the field that it came in."""

    content: Annotated[str, BeforeValidator(_as_text)] = ""
    tool_calls: list[ToolCall] | None = None
    reasoning: Any = None
    reasoning_content: Any = None
    reasoning_details: Any = None
    extra_content: Any = None
    response_items: list[dict[str, Any]] | None = None
    """The turn as the Responses API gave it, with its encrypted reasoning."""
    usage: Usage | None = None
    """Includes the cost. It is never sent to the server."""


class Completion(NamedTuple):
    """The result of one call."""

    message: AssistantMessage
    usage: Usage | None
    model: str | None
    """The model that wrote it, as the server names it."""
    problem: str | None = None
    """Why the text cannot be the whole answer."""

    @property
    def text(self) -> str:
        return self.message.content


def sendable_arguments(arguments: str) -> str:
    """Return a call's arguments, or none if they are no JSON object, as servers refuse those."""
    with suppress(ValueError, RecursionError):
        if isinstance(json.loads(arguments), dict):
            return arguments
    return "{}"


def cut_off_problem(max_tokens: int) -> str:
    """Return the problem of a reply that reached `max_tokens`."""
    return f"it was cut off at reply_tokens ({max_tokens})"


def as_turn(message: AssistantMessage, position: int) -> Message:
    """Return a reply as the message at `position` in a conversation. Each call gets an id."""
    turn = {"role": "assistant"} | message.model_dump(exclude={"tool_calls"}, exclude_none=True)
    if message.tool_calls:
        turn["tool_calls"] = [
            call.model_dump() | {"id": call.id or f"call_{position}_{number}"}
            for number, call in enumerate(message.tool_calls)
        ]
    elif not message.content:
        turn["content"] = "(nothing)"
    return turn
