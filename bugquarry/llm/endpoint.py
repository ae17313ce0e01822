"""One completion from any OpenAI-compatible server, by whichever API it takes."""

from http import HTTPStatus
from typing import Literal
from urllib.parse import parse_qsl

import openai

from bugquarry.llm import chat_api, responses_api
from bugquarry.llm.failures import CallFailed, as_call_failed
from bugquarry.llm.listing import ModelListing
from bugquarry.llm.messages import Completion, Expected, Message, Shape
from bugquarry.llm.wire_format import WireFormat, mentions
from bugquarry.settings import Settings

Api = Literal["responses", "chat"]

_BAD_FIELD = (HTTPStatus.BAD_REQUEST, HTTPStatus.UNPROCESSABLE_ENTITY)
_TOO_LARGE = (*_BAD_FIELD, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
_NO_SUCH_PATH = (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED)
_SMALLER_LIMITS = (16_000, 8000, 4000, 2000, 1000)


class Endpoint:
    """Calls go to the Responses API. Those of a shape that it fails go to Chat Completions."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.address = str(settings.openai_base_url)
        key = settings.openai_api_key
        # The SDK would append its paths to the query.
        base_url, _, query = settings.openai_base_url.get_secret_value().partition("?")
        self.client = openai.OpenAI(
            base_url=base_url,
            default_query=dict(parse_qsl(query)),
            api_key=key.get_secret_value() if key else "none",  # The SDK refuses an empty key.
            timeout=settings.model_timeout,
            max_retries=0,  # Each try must pass the ledger.
        )
        self.listing = ModelListing(self.client, settings)
        self._wire_formats = {"responses": WireFormat(), "chat": WireFormat()}
        self._on_chat: set[Shape] = set()

    def check(self) -> None:
        """Raise if the server cannot be used, or lacks our model. It costs nothing."""
        self.listing.check()

    def move_to_chat(self, shape: Shape) -> None:
        """Send calls of this shape to Chat Completions, for as long as the server takes them."""
        self._on_chat.add(shape)

    def api_for(self, shape: Shape) -> Api:
        """Return the API that the next call of this shape goes to."""
        if self.settings.model_api != "auto":
            return self.settings.model_api
        return "chat" if shape in self._on_chat else "responses"

    def complete(self, messages: list[Message], expected: Expected, max_tokens: int) -> Completion:
        """Return a reply of at most `max_tokens`, or raise `CallFailed`.

        It may take several requests. Each but the last was refused, and so cost nothing.
        """
        api = self.api_for(expected.shape)
        if self.settings.model_api != "auto":
            return self._complete_on(api, messages, expected, max_tokens)
        if api == "responses":
            try:
                return self._complete_on("responses", messages, expected, max_tokens)
            except CallFailed as failure:
                if not _may_lack_responses(failure):
                    raise
                return self._chat_instead(failure, messages, expected, max_tokens)
        try:
            return self._complete_on("chat", messages, expected, max_tokens)
        except CallFailed as failure:
            if not _asks_for_responses(failure, messages) and failure.status not in _NO_SUCH_PATH:
                raise
        self._on_chat.discard(expected.shape)
        return self.complete(messages, expected, max_tokens)

    def _chat_instead(
        self, refusal: CallFailed, messages: list[Message], expected: Expected, max_tokens: int
    ) -> Completion:
        """Make the call that met `refusal` on Chat Completions, and stay there if that works."""
        try:
            completion = self._complete_on("chat", messages, expected, max_tokens)
        except CallFailed as failure:
            is_less_informative = failure.status in _NO_SUCH_PATH or _asks_for_responses(
                failure, []
            )
            if is_less_informative and refusal.status not in _NO_SUCH_PATH:
                raise refusal from None
            raise
        if refusal.status not in (None, HTTPStatus.INTERNAL_SERVER_ERROR):  # These may pass.
            self.move_to_chat(expected.shape)
        return completion

    def _complete_on(
        self, api: Api, messages: list[Message], expected: Expected, max_tokens: int
    ) -> Completion:
        """Send the request again for as long as the server's complaint says what to change."""
        api_module = responses_api if api == "responses" else chat_api
        wire_format = self._wire_formats[api]
        fields = self.settings.request_fields | {"model": self.settings.model}
        if expected.temperature is not None:
            fields["temperature"] = expected.temperature
        while True:
            request = wire_format.apply(
                api_module.request_for(messages, expected, max_tokens, fields)
            )
            try:
                content = self._post(api_module.PATH, request)
                break
            except CallFailed as failure:
                complaint = failure.complaint.lower()
                if failure.status in _BAD_FIELD and wire_format.learn(complaint, request, messages):
                    continue
                # A small context, an older model or a low rate limit may allow fewer tokens.
                limits = smaller_limits(max_tokens)
                if not limits or failure.status not in _TOO_LARGE or "token" not in complaint:
                    raise
                max_tokens = limits[0]
        try:
            completion: Completion = api_module.read_reply(content, max_tokens)
        except ValueError:
            raise CallFailed.from_unreadable(content) from None
        return completion

    def _post(self, path: str, request: dict[str, object]) -> bytes:
        with as_call_failed():
            return self.client.post(path, body=request, cast_to=bytes)


def smaller_limits(max_tokens: int) -> list[int]:
    """Return the limits on a reply to fall back on, from the largest."""
    return [smaller for smaller in _SMALLER_LIMITS if smaller < max_tokens]


def _asks_for_responses(failure: CallFailed, messages: list[Message]) -> bool:
    names = ("/responses", "responses api")
    named = any(mentions(failure.complaint, name, messages) for name in names)
    return named and not failure.is_temporary and not failure.billed


def _may_lack_responses(failure: CallFailed) -> bool:
    """Return whether the server may lack the Responses API. A busy server does not count."""
    same_on_both = (HTTPStatus.PAYMENT_REQUIRED, HTTPStatus.REQUEST_ENTITY_TOO_LARGE)
    if failure.billed or failure.status in same_on_both:
        return False
    broken = (None, HTTPStatus.INTERNAL_SERVER_ERROR, HTTPStatus.NOT_IMPLEMENTED)
    return failure.status in broken or not failure.is_temporary
