"""The small real calls by which `doctor --call` shows that a model can do Bugquarry's work."""

import uuid

from pydantic import BaseModel

from bugquarry.errors import BugquarryError
from bugquarry.llm.calls import system_message
from bugquarry.llm.client import ModelClient
from bugquarry.llm.loop import Tool
from bugquarry.llm.messages import Expected, Message, as_turn
from bugquarry.llm.replies import CallContext, parse_reply
from bugquarry.text import shorten


class Ping(BaseModel):
    """Send a word."""

    word: str


def call_a_tool(model: ModelClient) -> str:
    """Have the model call a tool, and send the result back, as some servers fail only at that."""
    call_context = _new_call_context()
    tools = [Tool("ping", Ping, str).definition()]
    messages: list[Message] = [
        system_message(Expected(tools=tools)),
        {"role": "user", "content": 'Call the tool ping with the word "ready".'},
    ]
    message = model.act(call_context, messages, tools)
    if not message.tool_calls:
        raise BugquarryError(
            f"{model.name} called no tool, and said: {shorten(message.content, 200)!r}. "
            "Turn tool calls on in the server, or choose another model."
        )
    try:
        parse_reply(message.tool_calls[0].function.arguments, Ping)
    except ValueError as error:
        remedy = "Choose another model."
        raise BugquarryError(f"{model.name} called the tool wrongly: {error}. {remedy}") from None
    turn = as_turn(message, len(messages))
    answers = [
        {"role": "tool", "tool_call_id": call["id"], "content": "Received."}
        for call in turn["tool_calls"]
    ]
    model.act(call_context, [*messages, turn, *answers], tools)
    return f"it called a tool and took its result, through {model.api_name('tools')}"


def ask_for_an_object(model: ModelClient) -> str:
    """Have the model send an object that fits a schema, and return a line that says so."""
    model.ask_uncached(_new_call_context(), 'Send the word "ready".', Ping)
    return f"it sent an object that fits a schema, through {model.api_name('schema')}"


def _new_call_context() -> CallContext:
    """Return a context with a new subject, so that repeated checks never reach its cap."""
    return CallContext("doctor", f"doctor {uuid.uuid4().hex[:8]}")
