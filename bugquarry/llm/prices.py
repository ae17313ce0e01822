"""What a model's tokens cost: as the user says, or by the table that genai-prices ships."""

from datetime import UTC, datetime
from decimal import Decimal
from typing import NamedTuple

import genai_prices
from genai_prices.data_snapshot import get_snapshot
from genai_prices.types import ModelInfo, ModelPrice, Provider

from bugquarry.errors import UsageError
from bugquarry.llm.hosting import Hosting
from bugquarry.llm.messages import Usage
from bugquarry.settings import Settings

_TIER_FIELDS = ("service_tier", "speed")
"""The request fields that choose another price."""


class Prices(NamedTuple):
    """A model's prices, and where they come from."""

    model: ModelInfo | ModelPrice
    """A model of the table, whose price may change with the day and the hour, or a fixed price."""
    source: str
    tier: dict[str, str] = {}

    def cost(self, usage: Usage) -> float:
        """Return the dollars that these tokens cost."""
        tokens = genai_prices.Usage(
            input_tokens=usage.prompt_tokens,
            output_tokens=usage.completion_tokens,
            cache_read_tokens=usage.cache_read_tokens,
            cache_write_tokens=usage.cache_write_tokens,
        )
        return float(self._now().calc_price(tokens)["total_price"])

    def max_cost(self, prompt_tokens: int, max_tokens: int) -> float:
        """Return the most that a call can cost. Writing to a cache may cost more than reading."""
        plain = Usage(prompt_tokens=prompt_tokens, completion_tokens=max_tokens)
        cached = plain.model_copy(update={"cache_write_tokens": prompt_tokens})
        return max(self.cost(plain), self.cost(cached))

    def describe(self) -> str:
        """Return the prices and their source, as `doctor` prints them."""
        read = self.cost(Usage(prompt_tokens=1000, completion_tokens=0)) * 1000
        written = self.cost(Usage(prompt_tokens=0, completion_tokens=1000)) * 1000
        return f"${read:g} and ${written:g} a million tokens, {self.source}"

    def _now(self) -> ModelPrice:
        if isinstance(self.model, ModelPrice):
            return self.model
        return self.model.get_prices(datetime.now(UTC), self.tier)


def prices_for(settings: Settings, hosting: Hosting) -> Prices:
    """Return the prices of the model. Raise `UsageError` if nothing says what they are."""
    given = {
        "input_mtok": settings.input_price,
        "output_mtok": settings.output_price,
        "cache_read_mtok": settings.cache_read_price,
        "cache_write_mtok": settings.cache_write_price,
    }
    rates = {name: Decimal(str(price)) for name, price in given.items() if price is not None}
    if rates and (settings.input_price is None or settings.output_price is None):
        raise UsageError("Only some prices are set. Set both input_price and output_price.")
    if rates:
        return Prices(ModelPrice(**rates), "as set")
    provider = hosting.provider
    model = _find_model(provider, settings.needed_model()) if provider else None
    if provider and model:
        fields = settings.request_fields
        tier = {name: str(fields[name]) for name in _TIER_FIELDS if name in fields}
        return Prices(model, f"{provider.name}'s price in genai-prices", tier)
    if hosting.is_users_own():
        return Prices(ModelPrice(), "as it runs on your own machine or network")
    remedy = "Set input_price and output_price, in dollars a million tokens"
    if not provider:
        remedy += (
            ": 0 for a model that you run. For a gateway, model_provider may name its provider. "
            "Check OPENAI_BASE_URL too, which for most servers ends in /v1"
        )
    raise UsageError(
        f"The price of {settings.model} at {settings.openai_base_url} is unknown, "
        f"so no cap would hold. {remedy}."
    )


def _find_model(provider: Provider, name: str) -> ModelInfo | None:
    """Look a model up, also as `models/NAME`, `PROVIDER/NAME` or `NAME:nitro`."""
    name = name.removeprefix("models/")
    spellings = [name, name.removeprefix(f"{provider.id}/")]
    while provider.id == "openrouter" and ":" in name:
        name = name.rpartition(":")[0]
        spellings.append(name)
    for spelling in spellings:
        model = provider.find_model(spelling, all_providers=get_snapshot().providers)
        # The table also has models for which it has no price.
        if model and (spelling.endswith(":free") or model.get_prices(datetime.now(UTC)).input_mtok):
            return model
    return None
