"""Who runs the model: a provider that the price table knows, the user, or someone unknown."""

import ipaddress
import re
from functools import cached_property
from urllib.parse import urlsplit

from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import Provider

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.llm.endpoint import Endpoint

_REFUSING_SERVERS = ("llamacpp", "vllm", "sglang")
"""The `owned_by` of servers that run a model themselves, and refuse a prompt that is too long."""
_TRUNCATING_SERVERS = ("library", "organization_owner")
"""The `owned_by` of Ollama and LM Studio, which may cut such a prompt instead."""
_PRIVATE_NAME = r"[^.]+|.+\.(localhost|local|internal|lan|home\.arpa)"


class Hosting:
    """What is known of the server behind an endpoint."""

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint = endpoint
        self._settings = endpoint.settings
        self._url = urlsplit(self._settings.openai_base_url.get_secret_value())

    @cached_property
    def provider(self) -> Provider | None:
        """Return the provider that `model_provider` names, or else the one at this address."""
        table = get_snapshot()
        named = self._settings.model_provider
        address = f"{self._url.scheme}://{self._url.hostname}{self._url.path}"
        try:
            return table.find_provider(None, named, None if named else address)
        except LookupError:
            if not named:
                return None
        known = ", ".join(provider.id for provider in table.providers)
        raise UsageError(f"model_provider cannot be {named!r}. It must be one of {known}.")

    def is_users_own(self) -> bool:
        """Return whether the model runs on the user's own machine or network.

        A private address does not show it, as a gateway there may lead to a hosted model. The
        server must also list the model as its own. Ollama passes `NAME:cloud` on to its makers.
        """
        if self.provider or not _is_private(self._url.hostname or ""):
            return False
        if (self._settings.model or "").endswith((":cloud", "-cloud")):
            return False
        return self._owner in (*_REFUSING_SERVERS, *_TRUNCATING_SERVERS)

    def may_cut_prompts(self) -> bool:
        """Return whether the server might truncate a prompt. Of providers, only OpenRouter does."""
        return self.provider is None or self.provider.id == "openrouter"

    def is_likely_to_cut_prompts(self) -> bool:
        """Return whether the server is known to truncate, or is unknown and free of charge."""
        if self.provider or self._owner in _REFUSING_SERVERS:
            return False
        return self._owner in _TRUNCATING_SERVERS or self._settings.input_price == 0

    @cached_property
    def _owner(self) -> str | None:
        try:
            return self._endpoint.listing.owner()
        except BugquarryError:  # A server may answer calls, and fail to list its models.
            if self._settings.input_price is None:
                raise
            return None


def _is_private(host: str) -> bool:
    try:
        return not ipaddress.ip_address(host).is_global
    except ValueError:
        return bool(re.fullmatch(_PRIVATE_NAME, host))
