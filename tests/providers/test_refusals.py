"""A refusal of every prompt stops the run. One that belongs to a prompt ends only its work."""

import duckdb
import pytest

from bugquarry.errors import BugquarryError, CandidatePaused, Paused
from bugquarry.llm.loop import Stopped
from bugquarry.llm.replies import UnusableReply
from tests.judges.test_rules_only_label import admitter
from tests.providers.user import TRAIL, prose
from tests.stand_ins.providers.anthropic import Anthropic
from tests.stand_ins.providers.gemini import Gemini
from tests.stand_ins.providers.ollama import Ollama
from tests.stand_ins.providers.openai import OpenAi
from tests.stand_ins.providers.openrouter import OpenRouter
from tests.stand_ins.providers.vllm import Vllm
from tests.stand_ins.providers.wire import RefusalError
from warehouse import queries
from warehouse.database import FILE_NAME

WRONG_KEY = {"openai_api_key": "sk-wrong-0123456789"}


def assert_stops_the_run(work, words):
    """The errors that are ruled out here are those that end or skip one candidate."""
    with pytest.raises(BugquarryError, match=words) as raised:
        work()
    assert not isinstance(raised.value, UnusableReply | CandidatePaused)
    assert raised.value.exit_status == 1


@pytest.mark.parametrize(
    ("profile", "state", "settings", "words"),
    [
        (OpenAi, {}, {"model_api": "chat"}, "use /v1/responses or set reasoning_effort"),
        (OpenAi, {"has_credit": False}, {}, "exceeded your current quota"),
        (OpenAi, {}, {"request_fields": {"top_k": 1}}, "Unknown parameter: 'top_k'"),
        (OpenAi, {}, WRONG_KEY, "Incorrect API key"),
        (Anthropic, {"is_at_usage_limit": True}, {}, "your specified API usage limits"),
        (Anthropic, {}, WRONG_KEY, "Invalid Anthropic API Key"),
        (Gemini, {}, WRONG_KEY, "HTTP 400: API key not valid"),
        (Gemini, {}, {"request_fields": {"top_k": 1}}, 'Unknown name "top_k"'),
        (OpenRouter, {"upstream_refusal": "Location not supported"}, {}, "Location not supported"),
        (Vllm, {"parses_tools": False}, {}, "--enable-auto-tool-choice"),
        (Ollama, {"supports_tools": False}, {}, "does not support tools"),
    ],
)
def test_a_refusal_of_every_prompt_stops_the_run_in_the_servers_words(
    connect, profile, state, settings, words
):
    provider, user = connect(profile, **settings)
    vars(provider).update(state)
    assert_stops_the_run(user.hunt, words)
    assert (user.booked(), provider.clock) == (0, 0)
    assert any(words in check.detail for check in user.doctor(call=True) if not check.ok)


def test_a_refusal_of_every_second_turn_stops_the_run(connect):
    provider, user = connect(Gemini)
    provider.returned_reasoning = lambda turn: None
    assert_stops_the_run(user.hunt, "thought_signature")
    assert [check.ok for check in user.doctor(call=True)] == [True, False, True]


def test_work_that_a_refusal_stopped_goes_on_once_it_is_lifted(connect):
    def reach_the_limit(prompt):
        if len(provider.prompts) >= 2:
            raise RefusalError(400, "You have reached your specified API usage limits.")

    provider, user = connect(Anthropic)
    provider.check = reach_the_limit
    assert_stops_the_run(user.hunt, "usage limits")
    del provider.check
    assert (user.hunt(), len(provider.prompts)) == ("gold", 4)


def test_a_bad_key_leaves_every_repository_waiting_for_an_hour(connect, github, tmp_path):
    provider, _ = connect(Gemini)
    admit = admitter(github, tmp_path, {"a/agent": "One.", "b/agent": "Two."})
    assert_stops_the_run(lambda: admit(**provider.settings | WRONG_KEY), "API key not valid")
    home = tmp_path / "home"
    assert queries.ask(home, "SELECT status FROM store.repos").rows == [("waiting",)] * 2
    assert queries.ask(home, "SELECT * FROM store.judgements").rows == []
    with duckdb.connect(home / FILE_NAME) as database:
        database.execute("UPDATE store.repos SET checked_at = checked_at - INTERVAL 1 HOUR")
    assert admit(**provider.settings).keys() == {"a/agent", "b/agent"}


def test_a_repository_that_a_filter_stops_holds_up_no_other(connect, github, tmp_path):
    provider, _ = connect(Gemini)
    provider.prohibited = "Forbidden"
    admit = admitter(github, tmp_path, {"a/agent": "Forbidden.", "b/agent": "Fine."})
    found = admit(**provider.settings)
    assert "PROHIBITED_CONTENT" in found["a/agent"]
    assert found["b/agent"].startswith("tracked")


@pytest.mark.parametrize("profile", [OpenAi, Ollama])
def test_a_model_that_never_finishes_thinking_stops_the_run(connect, profile):
    provider, user = connect(profile, reply_tokens=1000)
    provider.thinking = 2000
    assert_stops_the_run(user.hunt, "reply_tokens")
    assert_stops_the_run(user.judge, "reply_tokens")


@pytest.mark.parametrize(
    ("profile", "state", "api", "words"),
    [
        (OpenAi, {"tokens_a_minute": 30_000}, "auto", "Request too large"),
        (Gemini, {"prohibited": "oldest"}, "auto", "PROHIBITED_CONTENT"),
        (OpenRouter, {"breaks_on": "oldest"}, "auto", "MALFORMED_FUNCTION_CALL"),
        (OpenRouter, {"breaks_on": "oldest"}, "chat", "MALFORMED_FUNCTION_CALL"),
        (Vllm, {"context": 30_000}, "auto", "maximum context length"),
        (Ollama, {"context": 30_000}, "auto", "cut the prompt"),
        (Ollama, {"context": 30_000}, "chat", "cut the prompt"),
    ],
)
def test_a_prompt_that_is_at_fault_steps_aside(connect, profile, state, api, words):
    provider, user = connect(profile, model_api=api)
    vars(provider).update(state)
    # Mined text is often about these very APIs.
    prompt = "It posts max_tokens to /v1/responses. " + prose(31_000)
    with pytest.raises(UnusableReply, match=words):
        user.judge(prompt)
    with pytest.raises(Stopped, match=words):
        user.hunt(prompt)
    assert user.judge("Another?") == "bug"
    assert user.booked() >= provider.billed - 1e-6


@pytest.mark.parametrize(
    ("profile", "state", "words"),
    [
        (Ollama, {"context": 4096}, "cut the prompt to .* tokens"),
        (Vllm, {"context": 4096}, "maximum context length is 4096"),
        (OpenAi, {"tokens_a_minute": 4096}, "Request too large"),
    ],
)
def test_a_server_with_no_room_for_ordinary_prompts_stops_the_run(connect, profile, state, words):
    provider, user = connect(profile)
    vars(provider).update(state)
    assert_stops_the_run(lambda: user.judge(prose(5000)), f"12,000 tokens.*{words}")
    assert_stops_the_run(lambda: user.hunt(prose(5000)), f"24,000 tokens.*{words}")


def test_a_long_control_that_works_is_not_sent_again(connect):
    provider, user = connect(Vllm)
    for tokens in (20_000, 21_000):
        with pytest.raises(UnusableReply):
            user.judge(prose(tokens))
    assert sum(prompt.tokens > 12_000 for prompt in provider.prompts) == 1


def test_a_context_that_leaves_no_room_for_the_reply_stops_the_run(connect):
    provider, user = connect(Vllm)
    provider.context = 4096
    provider.thinking = 1500
    assert_stops_the_run(lambda: user.judge(prose(2500)), "longer context")
    assert_stops_the_run(lambda: user.hunt(prose(2500)), "longer context")


def test_a_context_that_cuts_even_the_control_is_named_as_the_cause(connect):
    provider, user = connect(Ollama)
    provider.context = 100
    assert_stops_the_run(user.hunt, "longer context")


@pytest.mark.parametrize("tokens", [3300, 3700, 3900, 4100, 4500, 6000])
def test_no_judge_rules_on_a_part_of_the_evidence(connect, tokens):
    provider, user = connect(Ollama)
    evidence = prose(tokens)
    try:
        has_ruled = user.judge(evidence) == "bug"
    except Paused:
        has_ruled = False
    assert has_ruled == (evidence in provider.prompts[0].text)


@pytest.mark.parametrize("task_tokens", [0, 500])
@pytest.mark.parametrize("tokens", [1400, 1900, 3500])
def test_no_agent_works_on_without_its_task(connect, task_tokens, tokens):
    provider, user = connect(Ollama)
    task = prose(task_tokens) + "Look up stone"
    trail = {word: f"{answer} {prose(tokens)} {answer}" for word, answer in TRAIL.items()}
    with pytest.raises(Paused, match="cut the prompt"):
        user.hunt(task, trail)
    prompt_behind = {f"call_{number}": prompt for number, prompt in enumerate(provider.prompts)}
    assert all(task in prompt_behind[call].text for call in user.answered_calls())
