"""With its default settings, Bugquarry does its work at every provider."""

import pytest

from bugquarry.errors import Paused
from judges.equivalent import EQUIVALENT
from judges.faithful import FAITHFUL
from judges.harness import HARNESS
from judges.kind import KIND
from judges.repository import REPOSITORY
from judges.statement import STATEMENT
from solvers.skills.lessons import Update
from tests.providers.user import CALL_CONTEXT, TRAIL, User, prose
from tests.stand_ins.providers.anthropic import Anthropic
from tests.stand_ins.providers.gemini import Gemini
from tests.stand_ins.providers.ollama import Ollama
from tests.stand_ins.providers.openai import OpenAi
from tests.stand_ins.providers.openrouter import OpenRouter
from tests.stand_ins.providers.vllm import Vllm

PROFILES = [OpenAi, Anthropic, Gemini, OpenRouter, Vllm, Ollama]


@pytest.mark.parametrize(
    ("profile", "api"),
    [(each, "auto") for each in PROFILES] + [(each, "chat") for each in (OpenRouter, Vllm, Ollama)],
)
def test_tools_forms_and_text_work_and_are_booked_as_billed(connect, profile, api):
    provider, user = connect(profile, model_api=api)
    assert user.hunt(prose(1500) + "Look up stone") == "gold"
    assert provider.forgotten == []
    assert user.judge() == "bug"
    assert user.model.write(CALL_CONTEXT, "Say something.", temperature=0.7).text == "Here."

    assert (provider.billed > 0) == (profile not in (Vllm, Ollama))
    assert user.booked() == pytest.approx(provider.billed)
    assert sum(call.cost_usd for call in user.calls) == pytest.approx(provider.billed)
    assert provider.clock == 0


@pytest.mark.parametrize("profile", PROFILES)
def test_doctor_passes_for_nothing_and_says_what_its_calls_cost(connect, profile):
    provider, user = connect(profile)
    assert [check.detail for check in user.doctor() if not check.ok] == []
    assert provider.prompts == []

    checks = user.doctor(call=True)
    assert [check.detail for check in checks if not check.ok] == []
    assert any(turn.role == "tool" for prompt in provider.prompts for turn in prompt.turns)
    assert sum(check.cost_usd for check in checks) == pytest.approx(provider.billed)


def test_openai_takes_every_form_as_a_strict_schema(connect):
    provider, user = connect(OpenAi)
    questions = [EQUIVALENT, FAITHFUL, HARNESS, KIND, REPOSITORY, STATEMENT]
    forms = [Update, *(question.reply_type for question in questions)]
    for form in forms:
        user.model.ask(CALL_CONTEXT, "What do you say?", form)
    assert [prompt.form["strict"] for prompt in provider.prompts] == [True] * len(forms)
    assert len(provider.requests) == len(forms)


@pytest.mark.parametrize("profile", [OpenAi, Gemini, OpenRouter])
def test_a_paused_conversation_goes_on_with_its_reasoning(connect, tmp_path, profile):
    class Interrupting(dict):
        def get(self, word, default):
            if word == "fern":
                raise Paused
            return self[word]

    provider, user = connect(profile)
    with pytest.raises(Paused):
        user.hunt(trail=Interrupting(TRAIL))
    assert User(tmp_path, provider.settings).hunt() == "gold"
    assert (len(provider.prompts), provider.forgotten) == (4, [])


@pytest.mark.parametrize("api", ["responses", "chat"])
def test_a_request_field_reaches_openai_in_the_form_of_each_api(connect, api):
    provider, user = connect(OpenAi, model_api=api, request_fields={"reasoning_effort": "none"})
    assert user.hunt() == "gold"
    body = provider.prompts[-1].body
    assert (body.get("reasoning_effort") or body["reasoning"]["effort"]) == "none"


@pytest.mark.parametrize("profile", [OpenAi, Gemini])
def test_a_model_has_room_to_think(connect, profile):
    provider, user = connect(profile, candidate_cap=4)
    provider.thinking = 20_000
    assert user.hunt() == "gold"
    assert user.judge() == "bug"
    assert len(provider.prompts) == 5


def test_a_rate_limit_below_the_usual_room_leaves_less_room(connect):
    provider, user = connect(OpenAi)
    provider.tokens_a_minute = 10_000
    assert (user.hunt(), user.judge(), provider.clock) == ("gold", "bug", 0)


def test_a_limit_by_the_minute_is_waited_out(connect):
    provider, user = connect(OpenAi)
    provider.busy_until = 60
    assert user.judge() == "bug"


@pytest.mark.parametrize(
    ("profile", "name"),
    [
        (Gemini, "gemini-3-flash-preview"),
        (Gemini, "models/gemini-3-flash-preview"),
        (OpenRouter, "google/gemini-3-flash-preview:nitro"),
        (Ollama, "qwen3:latest"),
    ],
)
def test_doctor_takes_a_name_that_works(connect, profile, name):
    provider, user = connect(profile, model=name)
    assert [check.detail for check in user.doctor() if not check.ok] == []
    assert user.judge() == "bug"
    assert user.booked() == pytest.approx(provider.billed)


def test_a_model_that_ollama_has_from_another_publisher_is_free_too(connect):
    provider, user = connect(Ollama, model="hf.co/acme/Agent-GGUF")
    provider.model = "hf.co/acme/Agent-GGUF"
    assert (user.judge(), user.booked()) == ("bug", 0)
