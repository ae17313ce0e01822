"""Keeping secrets out of all that our Prefect server stores: states, exceptions, logs, events."""

import json
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any

from bugquarry.secrets import redact_all

Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
AsgiApp = Callable[[Message, Receive, Send], Awaitable[None]]


class RedactingApp:
    """Wraps an ASGI app, which then gets each JSON request and websocket message redacted."""

    def __init__(self, app: AsgiApp) -> None:
        self.app = app

    async def __call__(self, scope: Message, receive: Receive, send: Send) -> None:
        async def receive_redacted() -> Message:
            message = await receive()
            while message.get("more_body"):
                rest = await receive()
                message = {**rest, "body": message["body"] + rest.get("body", b"")}
            for field in ("body", "bytes"):
                if message.get(field):
                    message[field] = _redacted(message[field])
            if message.get("text"):
                message["text"] = _redacted(message["text"].encode()).decode()
            return message

        await self.app(scope, receive_redacted, send)


def _redacted(body: bytes) -> bytes:
    try:
        sent = json.loads(body)
    except ValueError:
        return body
    if isinstance(sent, dict) and sent.get("type") == "auth":  # A websocket's login is not stored.
        return body
    redacted = redact_all(sent)
    if redacted == sent:
        return body
    return json.dumps(redacted).encode()
