"""Where a model's price comes from. No test here calls anything but the stand-in."""

import genai_prices
import pytest

from bugquarry.errors import UsageError
from bugquarry.llm.billing import MeteredEndpoint
from bugquarry.llm.messages import Usage
from bugquarry.settings import Settings
from tests.stand_ins.server import Response

USAGE = Usage(
    prompt_tokens=10_000, completion_tokens=1000, cache_read_tokens=6000, cache_write_tokens=1000
)
TOKENS = genai_prices.Usage(
    input_tokens=10_000, output_tokens=1000, cache_read_tokens=6000, cache_write_tokens=1000
)


@pytest.fixture
def prices(model):
    def prices(name="scripted", **changes):
        given = {"model": name, "openai_base_url": f"{model.url}/v1"} | changes
        return MeteredEndpoint(Settings(**given), lambda call: None).prices()

    return prices


def lists(model, name, owner):
    entries = [{"id": name, "owned_by": owner}, {"id": "other"}]
    model.answer = lambda _: Response(200, {"data": entries})


@pytest.mark.parametrize(
    ("provider", "name", "listed"),
    [
        ("openai", "gpt-5.6", "gpt-5.6"),
        ("anthropic", "anthropic/claude-sonnet-4-5", "claude-sonnet-4-5"),
        ("google", "models/gemini-3-pro-preview", "gemini-3-pro-preview"),
        ("openrouter", "google/gemini-3.1-pro-preview:nitro", "google/gemini-3.1-pro-preview"),
    ],
)
def test_a_providers_model_has_the_tables_price(prices, provider, name, listed):
    expected = genai_prices.calc_price(TOKENS, listed, provider_id=provider).total_price
    assert prices(name, model_provider=provider).cost(USAGE) == float(expected) > 0


def test_a_dearer_tier_is_charged_as_such(prices):
    usual = prices("gpt-5.6", model_provider="openai")
    fields = {"service_tier": "priority"}
    hurried = prices("gpt-5.6", model_provider="openai", request_fields=fields)
    assert hurried.cost(USAGE) > usual.cost(USAGE)


def test_set_prices_beat_the_table_and_cached_tokens_cost_in_full_unless_set(prices):
    given = {"model_provider": "openai", "input_price": 1, "output_price": 10}
    assert prices("gpt-5.6", **given).cost(USAGE) == pytest.approx(0.02)
    cached = prices("gpt-5.6", cache_read_price=0.1, cache_write_price=2, **given)
    assert cached.cost(USAGE) == pytest.approx(0.003 + 0.0006 + 0.002 + 0.01)
    assert cached.max_cost(10_000, 1000) == pytest.approx(0.03)


@pytest.mark.parametrize("owner", ["llamacpp", "vllm", "library"])
def test_a_model_that_a_private_server_runs_itself_is_free(prices, model, owner):
    lists(model, "deepseek-r1:8b", owner)
    assert prices("deepseek-r1:8b").cost(USAGE) == 0


def test_a_publishers_model_is_free_only_where_ollama_itself_serves_it(prices, model):
    name = "hf.co/acme/Agent-GGUF:latest"
    lists(model, name, "acme")
    with pytest.raises(UsageError, match="is unknown"):
        prices(name)
    model.script = [None, Response(200, b"Ollama is running")]
    assert prices(name).cost(USAGE) == 0
    assert model.requests[-1].path == "/"


@pytest.mark.parametrize(
    ("name", "owner"), [("gpt-5.6", "openai"), ("big:120b-cloud", "library"), ("alias", None)]
)
def test_a_private_address_alone_makes_nothing_free(prices, model, name, owner):
    lists(model, name, owner)
    with pytest.raises(UsageError, match=r"is unknown.*Set input_price and output_price"):
        prices(name)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"model_provider": "openai"}, "price of scripted .* is unknown"),
        ({"model_provider": "nobody"}, "model_provider cannot be 'nobody'.*openrouter"),
        ({"input_price": 1}, "Set both input_price and output_price"),
    ],
)
def test_no_price_is_guessed(prices, changes, message):
    with pytest.raises(UsageError, match=message):
        prices(**changes)
