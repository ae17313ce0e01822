"""One chat completion from any OpenAI-compatible server, whatever its dialect."""

import difflib
import json
from http import HTTPStatus
from typing import Annotated, Any, NamedTuple
from urllib.parse import parse_qsl

import openai
from pydantic import BaseModel, BeforeValidator, NonNegativeFloat, NonNegativeInt, ValidationError

from bugquarry.errors import UsageError
from bugquarry.model.failures import CallFailed
from bugquarry.settings import Settings

Message = dict[str, Any]


class Completion(NamedTuple):
    text: str
    problem: str | None
    """Why the text cannot be the whole answer."""
    usage: "Usage | None"
    said: "Said"
    model: str | None
    """The model that wrote it, as the server names it."""


class Expected(NamedTuple):
    """What a reply is to be: an object of this schema, calls of these tools, or else text."""

    schema: dict[str, Any] | None = None
    tools: list[dict[str, Any]] | None = None
    temperature: float | None = None


class Usage(BaseModel):
    prompt_tokens: NonNegativeInt
    completion_tokens: NonNegativeInt
    cost: NonNegativeFloat | None = None
    """In dollars, from the routers that state it."""


class _Part(BaseModel):
    text: str = ""


class _Function(BaseModel):
    name: str
    arguments: Annotated[
        str, BeforeValidator(lambda given: given if isinstance(given, str) else json.dumps(given))
    ] = "{}"


class Call(BaseModel, extra="allow"):
    """Some servers add a signature, and want it back."""

    id: str = ""
    type: str = "function"
    function: _Function


class Said(BaseModel):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[Call] | None = None
    reasoning_content: str | None = None
    usage: Usage | None = None
    """With the cost. It is ours, not the server's."""


class _Choice(BaseModel):
    message: Said
    finish_reason: str | None = None


class _Body(BaseModel):
    choices: list[_Choice]
    usage: Any = None
    model: Any = None


class Endpoint:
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
        # Ollama reads only `max_tokens`, and reasoning models refuse it. So it goes first.
        self._limit_name = "max_tokens"
        self._takes_schema = self._takes_temperature = True

    def complete(self, messages: list[Message], expected: Expected) -> Completion:
        """Make one call, in the server's dialect. Raise `CallFailed` if it gives no completion."""
        request: dict[str, Any] = {self._limit_name: self.settings.reply_tokens}
        if expected.tools:
            request["tools"] = expected.tools
        if expected.temperature is not None and self._takes_temperature:
            request["temperature"] = expected.temperature
        if (schema := expected.schema) and self._takes_schema:
            form = {"name": schema["title"], "schema": schema, "strict": True}
            request["response_format"] = {"type": "json_schema", "json_schema": form}
        request |= {"model": self.settings.model, "messages": messages}
        try:
            response = self.client.chat.completions.with_raw_response.create(**request)
        except openai.APITimeoutError:
            words = "it gave no answer in model_timeout"
            raise CallFailed(words, billed=True, timed_out=True) from None
        except openai.APIConnectionError:
            raise CallFailed("it cannot be reached") from None
        except openai.APIStatusError as error:
            if error.status_code in (400, 422) and self._adapts_to(str(error.body), request):
                return self.complete(messages, expected)
            raise _failure(error) from None
        return self._completion(response.content)

    def check(self) -> None:
        """A server with one model may answer to any name, and some list none."""
        try:
            names = [model.id for model in self.client.with_options(timeout=20).models.list()]
        except openai.APIConnectionError:
            raise UsageError(
                f"{self.address} cannot be reached. Correct OPENAI_BASE_URL."
            ) from None
        except openai.APIStatusError as error:
            if error.status_code not in (404, 405):
                raise _failure(error).as_server_error(self.address, self.settings.model) from None
        except (openai.APIError, AttributeError, TypeError, ValueError):
            raise UsageError(f"{self.address} is no model API. Correct OPENAI_BASE_URL.") from None
        else:
            if len(names) > 1 and not {self.settings.model, f"{self.settings.model}:latest"} & {
                *names
            }:
                near = difflib.get_close_matches(self.settings.model or "", names, 3, 0)
                mend = f"Set BUGQUARRY_MODEL to one that it has, such as {', '.join(near)}."
                raise UsageError(f"{self.address} lists no {self.settings.model}. {mend}")

    def _adapts_to(self, complaint: str, request: dict[str, Any]) -> bool:
        """Stop sending a parameter that the server complains of, and return whether there was one.

        A name that the prompt holds may only be quoted from it. The control then settles it.
        """
        prompt = json.dumps([each for each in request["messages"] if each["role"] != "system"])

        def complains_of(name: str) -> bool:
            return name in complaint and name not in prompt

        if "max_tokens" in request and complains_of("max_completion_tokens"):
            self._limit_name = "max_completion_tokens"
        elif "response_format" in request and any(map(complains_of, ("response_format", "schema"))):
            self._takes_schema = False
        elif "temperature" in request and complains_of("temperature"):
            self._takes_temperature = False
        else:
            return False
        return True

    def _completion(self, content: bytes) -> Completion:
        try:
            body = _Body.model_validate_json(content)
            choice = body.choices[0]
        except (ValidationError, IndexError):
            words = f"its answer is no chat completion: {content.decode(errors='replace')}"
            raise CallFailed(words, billed=b'"usage"' in content) from None
        try:
            usage = Usage.model_validate(body.usage)
        except ValidationError:
            usage = None
        problem = {
            "length": f"it was cut off at reply_tokens ({self.settings.reply_tokens})",
            "content_filter": "a content filter stopped it",
        }.get(choice.finish_reason or "", "the model refused" if choice.message.refusal else None)
        said = choice.message.content or ""
        text = said if isinstance(said, str) else "".join(part.text for part in said)
        model = body.model if isinstance(body.model, str) else None
        return Completion(text, problem, usage, choice.message, model)


def _failure(error: openai.APIStatusError) -> CallFailed:
    """Return the failure with the server's own words, which the SDK's message may leave out."""
    said = error.body.get("message", error.body) if isinstance(error.body, dict) else error.body
    words = f"HTTP {error.status_code}: {said or error.response.reason_phrase}"
    # OpenAI sends spent credit with a rate limit's status, though waiting does not help.
    if error.code == "insufficient_quota":
        return CallFailed(words, HTTPStatus.PAYMENT_REQUIRED)
    wait = error.response.headers.get("retry-after", "")
    return CallFailed(words, error.status_code, wait=int(wait) if wait.isdecimal() else 0)
