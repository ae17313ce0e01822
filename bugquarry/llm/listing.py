"""The models that a server says it has."""

import difflib
import re
from contextlib import suppress
from http import HTTPStatus

import openai
from pydantic import BaseModel, ValidationError

from bugquarry.errors import ModelRefused, UsageError
from bugquarry.llm.failures import CallFailed, as_call_failed
from bugquarry.settings import Settings

_LISTING_SECONDS = 20


class ListedModel(BaseModel):
    id: str
    owned_by: str | None = None


class _ModelList(BaseModel):
    data: list[ListedModel] | None = None
    has_more: bool | None = None


class ModelListing:
    """Reads a server's `/models`."""

    def __init__(self, client: openai.OpenAI, settings: Settings) -> None:
        self.client = client
        self.settings = settings
        self.address = str(settings.openai_base_url)

    def models(self) -> list[ListedModel]:
        """Return the models that the server lists, which costs nothing. Some servers list none."""
        try:
            listing = _ModelList.model_validate_json(self._get_listing())
        except ValidationError:
            remedy = "Correct OPENAI_BASE_URL."
            raise ModelRefused(f"{self.address} is no model API. {remedy}") from None
        except CallFailed as failure:
            if failure.status in (HTTPStatus.NOT_FOUND, HTTPStatus.METHOD_NOT_ALLOWED):
                return []
            raise failure.as_server_error(self.address, self.settings.model) from None
        if listing.has_more:  # A partial list cannot show that a model is missing.
            return []
        return listing.data or []

    def _get_listing(self) -> bytes:
        client = self.client.with_options(timeout=_LISTING_SECONDS)
        with as_call_failed():
            try:
                return client.get("/models", cast_to=bytes)
            except openai.AuthenticationError:
                # Anthropic lists its models only to a key that is sent in its own way.
                headers: dict[str, str | openai.Omit] = {
                    "Authorization": openai.omit,
                    "x-api-key": client.api_key,
                    "anthropic-version": "2023-06-01",
                }
                with suppress(openai.APIError):
                    return client.get("/models", cast_to=bytes, options={"headers": headers})
                raise

    def owner(self) -> str | None:
        """Return who owns our model, by the server's word. Ollama's own models are `library`'s."""
        model = self._our_model()
        if model is None:
            return None
        # Ollama gives a publisher's model to the publisher, as a gateway might.
        namespace = model.id.rpartition("/")[0].rpartition("/")[2]
        if ":" in model.id and model.owned_by == namespace and self._is_ollama():
            return "library"
        return model.owned_by

    def _is_ollama(self) -> bool:
        root = str(self.client.base_url).removesuffix("v1/")
        with suppress(openai.APIError):
            page = self.client.with_options(timeout=_LISTING_SECONDS).get(root, cast_to=bytes)
            return page == b"Ollama is running"
        return False

    def _our_model(self) -> ListedModel | None:
        """Return the server's entry for our model. One with a single model answers to any name."""
        models = self.models()
        if len(models) == 1:
            return models[0]
        return _entry_for(self.settings.model or "", models)

    def check(self) -> None:
        """Raise if the server cannot be used, or lists other models and not ours."""
        models = self.models()
        name = self.settings.model or ""
        if len(models) > 1 and not _entry_for(name, models):
            near = difflib.get_close_matches(name, [model.id for model in models], 3, 0)
            remedy = f"Set BUGQUARRY_MODEL to one that it has, such as {', '.join(near)}."
            raise UsageError(f"{self.address} lists no {name}. {remedy}")


def _entry_for(name: str, models: list[ListedModel]) -> ListedModel | None:
    """Return the model that answers to a name.

    Gemini lists `models/NAME`, Ollama `NAME:latest` and Anthropic `NAME-DATE`. OpenRouter lists
    `NAME`, and also takes `NAME:nitro`.
    """
    by_name = {re.sub(r"-\d{8}$", "", model.id): model for model in models}
    by_name |= {model.id.removeprefix("models/"): model for model in models}
    name = name.removeprefix("models/")
    spellings = [name, f"{name}:latest"]
    while ":" in name:
        name = name.rpartition(":")[0]
        spellings.append(name)
    for spelling in spellings:
        if spelling in by_name:
            return by_name[spelling]
    return None
