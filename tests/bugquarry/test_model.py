import hashlib
import json
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry.errors import BugquarryError, CandidatePaused, Paused
from bugquarry.files import atomic_write
from bugquarry.llm.client import ModelClient
from bugquarry.llm.failures import CallFailed
from bugquarry.llm.replies import CallContext, UnusableReply, parse_reply
from bugquarry.settings import Settings
from judges.kind import KindOfChange
from tests.stand_ins.model import USAGE, failure, says
from tests.stand_ins.server import Response

CALL_CONTEXT = CallContext("kind", "acme__agent-1", "acme__agent-1")
COST = (1000 * 3 + 100 * 15) / 1e6


@pytest.fixture
def calls():
    return []


@pytest.fixture
def ask(model, tmp_path, calls):
    def ask(prompt="Which?", call_context=CALL_CONTEXT, sample=0, **changes):
        settings = Settings(home=tmp_path, **model.settings | changes)
        client = ModelClient(settings, calls.append, sleep=lambda _: None)
        return client.ask(call_context, prompt, KindOfChange, sample).kind

    return ask


def test_a_question_is_paid_for_once(ask, calls, model):
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(lambda _: ask(), range(4))) == {"bug"}
    ask(call_context=CallContext("other", "other"), input_price=9, daily_cap=0)
    (call,) = calls
    assert (call.input_tokens, call.output_tokens, call.cost_usd) == (1000, 100, COST)
    ask("Another?"), ask(sample=1), ask(model="other")
    ask(request_fields={"reasoning_effort": "low"})
    assert len(model.requests) == 5


def test_a_reply_that_version_0_1_cached_is_still_found(ask, model, tmp_path):
    ask("Warm?")
    messages = [model.requests[0].body["messages"][0], {"role": "user", "content": "Which?"}]
    content = json.dumps([f"{model.url}/v1", "scripted", messages, 0])
    key = hashlib.sha256(content.encode()).hexdigest()
    atomic_write(tmp_path / f"model/cache/{key[:2]}/{key}.json", '{"reason": "", "kind": "other"}')
    assert (ask(), len(model.requests)) == ("other", 1)


def test_replies_are_not_reused_once_the_name_means_another_model(ask, model):
    def serve(name, kind):
        body = says(json.dumps({"reason": "", "kind": kind})).body | {"model": name}
        model.answer = lambda _: Response(200, body)

    serve("scripted-may", "bug")
    assert [ask(), ask()] == ["bug"] * 2
    serve("scripted-june", "feature")
    assert [ask("Another?"), ask("Another?"), ask(), ask()] == ["feature"] * 4
    assert len(model.requests) == 3


@pytest.mark.parametrize("status", [200, 400, 404, 500])
def test_a_secret_in_the_servers_url_is_neither_shown_nor_stored(
    ask, calls, model, tmp_path, status
):
    secrets = password, token, key = "hunter2-hunter2", "a8F3kQ92mZx71LpW04vB", "Zq81xW7rT5"
    url = f"{model.url.replace('://', f'://me:{password}@')}/{token}/v1?key={key}"
    model.script = [says('{"reason": "", "kind": "bug"}')]
    model.answer = lambda sent: Response(status, {"error": f"Cannot POST {sent.path}", "usage": {}})
    assert ask(openai_base_url=url) == "bug"
    with pytest.raises(BugquarryError, match="Cannot POST") as raised:
        ask("Another?", openai_base_url=url)
    files = [f"{file}{file.read_text()}" for file in tmp_path.rglob("*") if file.is_file()]
    everything = f"{raised.value}{calls}{files}"
    assert [secret for secret in secrets if secret in everything] == []
    assert model.requests[0].path == f"/{token}/v1/chat/completions?key={key}"


def test_a_bad_reply_is_retried_with_its_fault_and_never_cached(ask, calls, model):
    model.script = [says('{"reason": "", "kind": "insect"}'), says('{"reason": "', "length")]
    with pytest.raises(UnusableReply, match="cut off at reply_tokens"):
        ask()
    assert "kind: Input should be" in model.requests[1].body["messages"][-1]["content"]
    assert ask() == "bug"
    assert [call.purpose for call in calls] == ["kind", "kind", "control", "kind"]


@given(st.text(), st.sampled_from(["{}", "```json\n{}\n```", 'Say {{"kind": 1}}. So: {} Done.']))
def test_a_reply_is_found_in_its_wrapping(reason, wrapping):
    reply = json.dumps({"reason": reason, "kind": "feature"})
    draft = '<think>{"reason": "", "kind": "bug"}</think>'
    assert parse_reply(draft + wrapping.format(reply), KindOfChange).kind == "feature"


def test_the_request_adapts_to_the_server(ask, model):
    model.script = [
        failure(400, "Unsupported parameter: 'max_tokens'. Use 'max_completion_tokens' instead."),
        failure(400, "This response_format type is unavailable"),
        failure(429, "Slow down", retry_after=1),
        Response(200, b"<html>"),
    ]
    assert ask() == "bug"
    assert model.requests[0].body.keys() == {"model", "messages", "max_tokens", "response_format"}
    assert model.requests[-1].body.keys() == {"model", "messages", "max_completion_tokens"}


def test_a_server_that_counts_nothing_is_still_charged(ask, calls, model):
    model.script = [says('{"reason": "", "kind": "bug"}', usage=None)]
    ask()
    assert calls[0].cost_usd > 0


def test_what_the_server_bills_counts_however_it_answers(ask, calls, model):
    model.script = [Response(200, {"choices": 7, "usage": {}})]
    parts = [{"type": "thinking"}, {"type": "text", "text": '{"reason": "", "kind": "other"}'}]
    model.script += [says(parts, usage=USAGE | {"cost": 25})]
    assert (ask(), calls[0].cost_usd > 0, calls[1].cost_usd) == ("other", True, 25)
    with pytest.raises(Paused, match="daily_cap"):
        ask("More?", input_price=0, output_price=0)


def test_the_daily_cap_holds_under_concurrency(ask, calls):
    def spend(number):
        try:
            return ask(
                f"{number}?", CallContext("kind", str(number)), daily_cap=0.03, reply_tokens=100
            )
        except Paused as pause:
            return str(pause)

    with ThreadPoolExecutor(12) as pool:
        answers = list(pool.map(spend, range(24)))
    assert 0 < sum(call.cost_usd for call in calls) <= 0.03
    assert sum("daily_cap" in answer for answer in answers) == 24 - len(calls)


def test_a_candidates_cap_stops_it_alone(ask):
    caps = {"candidate_cap": 0.008, "reply_tokens": 100}
    ask("One?", **caps)
    with pytest.raises(CandidatePaused, match="candidate_cap"):
        ask("Two?", **caps)
    assert ask("Two?", CallContext("kind", "another"), **caps) == "bug"


def test_near_a_cap_a_reply_gets_less_room_and_is_not_blamed_for_running_out(ask, model):
    near = {"reply_tokens": 25_000, "candidate_cap": 0.15}
    assert ask(**near) == "bug"
    assert model.requests[0].body["max_tokens"] == 8000
    model.script = [says("", "length")]
    with pytest.raises(CandidatePaused, match="candidate_cap"):
        ask("Another?", **near)
    assert len(model.requests) == 2


def test_a_gateways_fee_is_reserved_once_it_has_been_seen(model, tmp_path):
    model.answer = lambda _: says("Yes.", usage=USAGE | {"cost": 0.6})
    client = ModelClient(Settings(home=tmp_path, daily_cap=1, **model.settings), lambda call: None)
    client.write(CALL_CONTEXT, "One?", 0)
    with pytest.raises(Paused, match="daily_cap"):
        client.write(CALL_CONTEXT, "Two?", 0)
    assert len(model.requests) == 1


@given(
    st.integers(400, 599),
    st.recursive(
        st.none() | st.integers() | st.text(),
        lambda inner: (
            st.lists(inner, max_size=2)
            | st.dictionaries(
                st.sampled_from(["error", "message", "code", "type", "param", "metadata", "raw"]),
                inner,
            )
        ),
        max_leaves=6,
    ),
    st.text(),
)
def test_an_error_of_any_shape_is_a_failure_with_words(status, body, wait):
    content = json.dumps(body).encode()
    failed = CallFailed.from_response(status, content, {"retry-after": wait})
    assert str(failed).startswith(f"HTTP {status}:") and failed.wait >= 0
