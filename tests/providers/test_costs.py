"""The ledger and the caps go by what the provider's invoice would say."""

from itertools import pairwise

import pytest

from bugquarry.errors import Paused, UsageError
from bugquarry.llm.replies import UnusableReply
from tests.providers.user import prose
from tests.stand_ins.providers.anthropic import Anthropic
from tests.stand_ins.providers.gemini import Gemini
from tests.stand_ins.providers.openai import OpenAi
from tests.stand_ins.providers.openrouter import OpenRouter
from tests.stand_ins.server import HANG_UP, Response


def test_thinking_that_only_the_total_counts_is_paid_for(connect):
    provider, user = connect(Gemini, input_price=2, output_price=12)
    provider.thinking = 3000
    user.judge()
    (counts,) = provider.counts
    assert user.booked() == pytest.approx((counts.read * 2 + (counts.visible + 3000) * 12) / 1e6)


@pytest.mark.parametrize("api", ["responses", "chat"])
def test_with_the_users_own_key_both_the_fee_and_the_upstream_are_booked(connect, api):
    provider, user = connect(OpenRouter, model_api=api)
    provider.uses_own_key = True
    user.judge()
    assert user.booked() == pytest.approx(1.05 * provider.list_price(provider.counts[0]))


@pytest.mark.parametrize("lost_answer", [Response(504), Response(524), HANG_UP])
def test_a_call_whose_answer_is_lost_is_booked_and_not_sent_again_at_once(connect, lost_answer):
    def lose_the_prompts_answer(request):
        answer = OpenAi.answer(provider, request)
        return lost_answer if "oldest" in str(request.body) else answer

    provider, user = connect(OpenAi)
    provider.thinking = 20_000
    provider.answer = lose_the_prompts_answer
    with pytest.raises(UnusableReply):
        user.judge(prose(100))
    assert user.booked() >= provider.billed
    assert ["oldest" in prompt.text for prompt in provider.prompts] == [True, False] * 2


def test_a_long_conversation_goes_on_while_cached_tokens_keep_it_under_the_cap(connect):
    words = ["stone", *(f"word{number}" for number in range(30))]
    trail = {word: f"See {following}" for word, following in pairwise(words)}
    trail[words[-1]] = "Found: gold"
    provider, user = connect(OpenAi, agent_steps=40, candidate_cap=1)
    assert user.hunt(prose(25_000) + "Look up stone", trail) == "gold"
    assert user.booked("subjects") == pytest.approx(provider.billed)
    uncached = [counts._replace(cache_read=0, cache_write=0) for counts in provider.counts]
    assert provider.billed < 1 < sum(map(provider.list_price, uncached))


@pytest.mark.parametrize("profile", [OpenAi, Anthropic, Gemini, OpenRouter])
def test_the_invoice_stays_under_the_daily_cap(connect, profile):
    provider, user = connect(profile, daily_cap=0.1)
    provider.thinking = 3500
    provider.uses_own_key = True
    with pytest.raises(Paused, match="daily_cap"):
        for number in range(30):
            user.judge(f"Question {number}")
    assert 0.03 < provider.billed <= 0.1


@pytest.mark.parametrize("changes", [{"model": "acme-unheard-of"}, {"model_provider": None}])
def test_a_hosted_model_of_unknown_price_is_not_called(connect, changes):
    provider, user = connect(OpenAi, **changes)
    provider.model = user.settings.model
    with pytest.raises(UsageError, match="input_price"):
        user.judge()
    assert [check.ok for check in user.doctor()] == [False]
    assert {request.method for request in provider.requests} == {"GET"}
