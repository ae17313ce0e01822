"""Choosing the wire format from a request's path, and turning a scripted reply into a response."""

from __future__ import annotations

import json
from typing import NamedTuple

from envbuilder.runner.in_image.mock_llm import anthropic_format, gemini_format, openai_format
from envbuilder.runner.in_image.mock_llm.message import INPUT_TOKENS, Json, message_for

_TEXT_FORMATS = {
    "/chat/completions": openai_format.chat_completion,
    "/completions": openai_format.text_completion,
    "/responses": openai_format.response,
    "/messages": anthropic_format.message_body,
    ":generateContent": gemini_format.generated_content,
    ":streamGenerateContent": gemini_format.generated_content,
}
"""The format of each route that generates text, by the route's end. The first match counts."""
_ERROR_TYPES = {401: "authentication_error", 404: "not_found_error", 429: "rate_limit_error"}


class MockResponse(NamedTuple):
    status: int
    content_type: str
    text: str


def generates_text(path: str) -> bool:
    """Return whether a request to this path asks a model for a message."""
    return _route(path).endswith(tuple(_TEXT_FORMATS))


def respond(path: str, request: Json, reply: Json) -> MockResponse:
    """Return the response to a request. `reply` is empty where a test has scripted none."""
    route = _route(path)
    status = reply.get("status", 500 if "error" in reply else 200)
    if "body" in reply:
        return _json_response(status, reply["body"])
    if status != 200:
        return error_response(status, reply.get("error", "a scripted error"))
    for ending, wire_format in _TEXT_FORMATS.items():
        if route.endswith(ending):
            formatted = wire_format(message_for(request, reply))
            if request.get("stream") or route.endswith(":streamGenerateContent"):
                return _stream_response(route, formatted.events)
            return _json_response(200, formatted.body)
    return _respond_without_text(route, request)


def error_response(status: int, message: str) -> MockResponse:
    """Return an error in a form that every provider's client can read."""
    usual_type = "invalid_request_error" if status < 500 else "api_error"
    error = {"type": _ERROR_TYPES.get(status, usual_type), "message": message, "code": status}
    return _json_response(status, {"type": "error", "error": error})


def _respond_without_text(route: str, request: Json) -> MockResponse:
    if route.endswith("/embeddings"):
        body = openai_format.embeddings(request)
    elif route.endswith("/models"):
        body = openai_format.model_list()
    elif route.endswith(":batchEmbedContents"):
        body = gemini_format.embedding_batch(request)
    elif route.endswith(":embedContent"):
        body = gemini_format.embedding(request)
    elif route.endswith(("/count_tokens", ":countTokens")):
        body = {"input_tokens": INPUT_TOKENS, "totalTokens": INPUT_TOKENS}
    else:
        return error_response(404, f"The mock server does not serve {route}")
    return _json_response(200, body)


def _route(path: str) -> str:
    return path.partition("?")[0]


def _json_response(status: int, body: Json) -> MockResponse:
    return MockResponse(status, "application/json", json.dumps(body))


def _stream_response(route: str, events: list[Json]) -> MockResponse:
    text = ""
    for event in events:
        if "type" in event:
            text += f"event: {event['type']}\n"
        text += f"data: {json.dumps(event)}\n\n"
    if route.endswith("/completions"):
        text += "data: [DONE]\n\n"
    return MockResponse(200, "text/event-stream", text)
