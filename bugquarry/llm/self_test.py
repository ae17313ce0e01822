"""The small real calls by which `doctor --call` shows that a model can do Bugquarry's work."""

import uuid

from pydantic import BaseModel

from bugquarry.errors import BugquarryError
from bugquarry.llm.calls import system_message
from bugquarry.llm.client import ModelClient
from bugquarry.llm.loop import Tool
from bugquarry.llm.messages import Expected, Message, turn_of
from bugquarry.llm.replies import CallContext, parse_reply
from bugquarry.text import shorten


class Ping(BaseModel):
    """Send a word."""

    word: str


def call_a_tool(model: ModelClient) -> str:
    """Have the model call a tool, and send the result back, as some servers fail only at that."""
    call_context = _errand()
    tools = [Tool("ping", Ping, str).offer()]
    messages: list[Message] = [
        system_message(Expected(tools=tools)),
        {"role": "user", "content": 'Call the tool ping with the word "ready".'},
    ]
    said = model.act(call_context, messages, tools)
    if not said.tool_calls:
        raise BugquarryError(
            f"{model.name} called no tool, and said: {shorten(said.content, 200)!r}. "
            "Turn tool calls on in the server, or choose another model."
        )
    try:
        parse_reply(said.tool_calls[0].function.arguments, Ping)
    except ValueError as error:
        remedy = "Choose another model."
        raise BugquarryError(f"{model.name} called the tool wrongly: {error}. {remedy}") from None
    turn = turn_of(said, len(messages))
    answers = [
        {"role": "tool", "tool_call_id": call["id"], "content": "Received."}
        for call in turn["tool_calls"]
    ]
    model.act(call_context, [*messages, turn, *answers], tools)
    return f"it called a tool and took its result, through {model.api_name('tools')}"


def fill_a_form(model: ModelClient) -> str:
    model.ask_afresh(_errand(), 'Send the word "ready".', Ping)
    return f"it sent an object that fits a schema, through {model.api_name('schema')}"


def _errand() -> CallContext:
    """Each check pays from an allowance of its own, so that no number of them reaches a cap."""
    return CallContext("doctor", f"doctor {uuid.uuid4().hex[:8]}")
