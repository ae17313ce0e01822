"""One chat completion from any OpenAI-compatible server, whatever its dialect."""

import difflib
import json
import re
from typing import Annotated, Any, NamedTuple

import openai
from pydantic import BaseModel, BeforeValidator, NonNegativeFloat, NonNegativeInt, ValidationError

from bugquarry.errors import Paused, TransientError, UsageError
from bugquarry.secrets import redact
from bugquarry.settings import Settings
from bugquarry.text import shorten

Message = dict[str, Any]
_NO_CREDIT = re.compile(
    r"(?i)insufficient.(quota|credit|balance|funds)|credit.balance|billing|budget"
)


_NO_MODEL = re.compile(r"(?i)model.{0,80}(not (found|exist))|(valid|unknown) model|api.key")


class Completion(NamedTuple):
    text: str
    problem: str | None
    """Why the text cannot be the whole answer."""
    usage: "Usage | None"
    said: "Said | None" = None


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


class Unavailable(TransientError):
    def __init__(self, cause: str, wait: float = 0, *, billed: bool = False) -> None:
        super().__init__(cause)
        self.wait = wait
        self.billed = billed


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


class Endpoint:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.address = str(settings.openai_base_url)
        key = settings.openai_api_key
        self.client = openai.OpenAI(
            base_url=settings.openai_base_url.get_secret_value(),
            api_key=key.get_secret_value() if key else "none",  # The SDK refuses an empty key.
            timeout=settings.model_timeout,
            max_retries=0,  # Each try must pass the ledger.
        )
        # Ollama reads only `max_tokens`, and reasoning models refuse it. So it goes first.
        self._limit_name = "max_tokens"
        self._takes_schema = self._takes_temperature = True

    def complete(self, messages: list[Message], expected: Expected) -> Completion:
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
            raise Unavailable("it gave no answer in model_timeout", billed=True) from None
        except openai.APIConnectionError:
            raise Unavailable("it cannot be reached") from None
        except openai.APIStatusError as error:
            if error.status_code in (400, 422) and self._adapts_to(error.message, request):
                return self.complete(messages, expected)
            return self._refusal(error)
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
                self._refusal(error)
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
        if "max_tokens" in request and "max_completion_tokens" in complaint:
            self._limit_name = "max_completion_tokens"
        elif "response_format" in request and re.search("response_format|schema", complaint):
            self._takes_schema = False
        elif "temperature" in request and "temperature" in complaint:
            self._takes_temperature = False
        else:
            return False
        return True

    def _refusal(self, error: openai.APIStatusError) -> Completion:
        """Raises, unless it is only this prompt that the server will not take."""
        status, said = error.status_code, shorten(redact(error.message), 300)
        if status == 402 or (status < 500 and _NO_CREDIT.search(f"{error.code} {error.type}")):
            raise Paused(f"The account at {self.address} has no credit left. Add some.") from None
        if status in (408, 409, 429) or status >= 500:
            wait = error.response.headers.get("retry-after", "")
            raise Unavailable(said, float(wait) if wait.isdigit() else 0) from None
        if _NO_CREDIT.search(said):
            raise Paused(f"{self.address} wants more credit ({said}). Add some.") from None
        moderated = re.search("(?i)moderat|flagged", said)
        if status == 401 or (status == 403 and not moderated):
            raise UsageError(f"{self.address} refuses the key. Correct OPENAI_API_KEY.") from None
        if status in (400, 403, 413, 422) and not _NO_MODEL.search(said):
            free = Usage(prompt_tokens=0, completion_tokens=0)
            return Completion("", f"the server refused the prompt ({said})", free)
        raise UsageError(
            f"{self.address} does not serve {self.settings.model} ({said}). "
            "Correct BUGQUARRY_MODEL or OPENAI_BASE_URL."
        ) from None

    def _completion(self, content: bytes) -> Completion:
        try:
            body = _Body.model_validate_json(content)
            choice = body.choices[0]
        except (ValidationError, IndexError):
            billed = b'"usage"' in content
            raise Unavailable("its answer is no chat completion", billed=billed) from None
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
        return Completion(text, problem, usage, choice.message)
