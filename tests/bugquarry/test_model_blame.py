"""A failed call is blamed on its prompt only where a trivial prompt of the same form works."""

import json
import threading

import pytest

from bugquarry.errors import CandidatePaused, CreditSpent, ModelRefused, Paused
from bugquarry.llm.client import ModelClient
from bugquarry.llm.loop import Conversation
from bugquarry.llm.replies import CallContext, RateLimited, UnusableReply
from bugquarry.progress import AttemptLog
from bugquarry.settings import Settings
from judges.kind import KindOfChange
from tests.stand_ins.model import KEY, failure, is_control, says
from tests.stand_ins.server import Response

CALL_CONTEXT = CallContext("kind", "acme__agent-1", "acme__agent-1")
MINED = "Pass api_key, budget, schema and max_completion_tokens: billing says unknown model"
TOOLS = [{"type": "function", "function": {"name": "guess", "parameters": {}}}]


@pytest.fixture
def calls():
    return []


@pytest.fixture
def client(model, tmp_path, calls):
    def client(**changes):
        settings = Settings(home=tmp_path, **model.settings | changes)
        return ModelClient(settings, calls.append, sleep=lambda _: None)

    return client


@pytest.fixture
def silence():
    """An answer that does not come while the test runs."""
    ended = threading.Event()

    def silence(_):
        ended.wait()
        return Response(500)

    yield silence
    ended.set()


def ask(client, prompt=MINED):
    return client.ask(CALL_CONTEXT, prompt, KindOfChange).kind


def balances(home, kind):
    return [float(file.read_text()) for file in home.glob(f"model/ledger/{kind}/*")]


@pytest.mark.parametrize(
    "response",
    [
        *(failure(status, MINED) for status in (400, 401, 402, 403, 404, 413, 451, 500, 503)),
        Response(200, {"error": MINED}),
    ],
    ids=lambda response: response.status,
)
def test_a_prompt_that_alone_fails_steps_aside_and_changes_nothing(client, model, response):
    model.poisons = {MINED: response}
    shared = client()
    with pytest.raises(UnusableReply, match=MINED):
        ask(shared)
    assert ask(shared, "Another?") == "bug"
    assert model.requests[-1].body.keys() == model.requests[0].body.keys()


@pytest.mark.parametrize(
    ("response", "error", "message"),
    [
        (failure(429, "You exceeded your quota", "insufficient_quota"), CreditSpent, "no credit"),
        (failure(402, "Pay"), CreditSpent, "no credit"),
        (failure(400, "Words that nobody listed"), Paused, "nobody listed.*BUGQUARRY_MODEL"),
        (failure(429, "Slow down"), Paused, "unavailable.*Slow down"),
        (failure(503, "Overloaded"), Paused, "unavailable.*Overloaded"),
        (Response(200, b"<html>Maintenance"), Paused, "Maintenance"),
        (failure(404, f"No such model for {KEY}"), ModelRefused, r"\[secret\].*BUGQUARRY_MODEL"),
        (failure(401, "Bad key"), ModelRefused, "OPENAI_API_KEY"),
        (failure(403, "Your account was flagged"), ModelRefused, "OPENAI_API_KEY"),
    ],
)
def test_a_failing_control_stops_the_run_at_no_cost(
    client, model, tmp_path, response, error, message
):
    model.answer = lambda _: response
    with pytest.raises(error, match=message) as raised:
        ask(client())
    assert raised.value.exit_status == 1
    assert raised.type is error and balances(tmp_path, "days") == [0]


@pytest.mark.parametrize("status", [400, 429, 503])
@pytest.mark.parametrize("failures", range(1, 7))
def test_an_outage_is_never_blamed_on_the_prompt_whenever_it_ends(client, model, status, failures):
    model.script = [failure(status, "Down")] * failures
    if status == 400 and failures > 1:
        with pytest.raises(Paused, match="Down"):
            ask(client())
    else:
        assert ask(client()) == "bug"


def test_an_outage_that_returns_after_the_control_is_still_an_outage(client, model):
    model.script = [*[failure(503, "Down")] * 3, None, *[failure(503, "Down")] * 8]
    with pytest.raises(Paused, match="unavailable"):
        ask(client())
    assert is_control(model.requests[3])


def test_a_rate_limit_that_lets_only_small_prompts_pass_uses_up_no_work(client, model):
    model.poisons = {MINED: failure(429, "Too many tokens a day", retry_after=3600)}
    with pytest.raises(RateLimited, match="Too many tokens a day"):
        Conversation(client(), CALL_CONTEXT, AttemptLog("acme__agent-1")).run(MINED, [])


def test_the_control_has_the_prompts_form_and_none_of_its_text(client, model):
    model.poisons = {MINED: failure(400, "No")}
    for call in (
        lambda: ask(client()),
        lambda: client().act(CALL_CONTEXT, [{"role": "user", "content": MINED}], TOOLS),
        lambda: client().write(CALL_CONTEXT, MINED, 0.5),
    ):
        with pytest.raises(UnusableReply):
            call()
        prompt, control = (request.body for request in model.requests[-2:])
        assert control | {"messages": None} == prompt | {"messages": None}
        assert MINED not in json.dumps(control)


def test_the_control_finds_the_dialect_where_the_prompt_holds_the_same_words(client, model):
    model.poisons = {'"max_tokens":': failure(400, "Use 'max_completion_tokens' instead.")}
    assert ask(client()) == "bug"
    assert "max_completion_tokens" in model.requests[-1].body


def test_controls_are_recorded_and_pass_the_daily_cap(client, model, calls, tmp_path):
    model.poisons = {MINED: failure(400, "No")}
    with pytest.raises(UnusableReply):
        ask(client())
    assert [call.purpose for call in calls] == ["control"] * 2
    assert balances(tmp_path, "days") == [pytest.approx(sum(call.cost_usd for call in calls))]
    assert balances(tmp_path, "subjects") == [0]

    model.poisons = {MINED: Response(200, {"usage": {}})}
    model.requests.clear()
    dollar_a_call = {"input_price": 0, "output_price": 1000, "reply_tokens": 1000}
    with pytest.raises(Paused, match="daily_cap"):
        ask(client(**dollar_a_call, daily_cap=3.5, candidate_cap=9))
    assert len(model.requests) == 3 and not any(map(is_control, model.requests))


def test_a_prompt_that_alone_times_out_steps_aside(client, model, silence):
    model.poisons = {MINED: silence}
    with pytest.raises(UnusableReply, match="model_timeout"):
        ask(client(model_timeout=1.5))


def test_an_outage_does_not_use_up_a_candidates_allowance(client, model, tmp_path):
    model.answer = lambda _: Response(200, {"usage": {}})
    prices = {"input_price": 0, "output_price": 1000, "reply_tokens": 100, "candidate_cap": 0.25}
    for _ in range(2):
        with pytest.raises(Paused, match="unavailable") as raised:
            ask(client(**prices))
        assert not isinstance(raised.value, CandidatePaused)
    assert balances(tmp_path, "subjects") == [0] and balances(tmp_path, "days") != [0]
    model.answer = lambda _: says('{"reason": "", "kind": "other"}')
    assert ask(client(**prices)) == "other"
