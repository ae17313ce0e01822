import json

import pytest
from pydantic import BaseModel

from bugquarry.errors import Paused
from bugquarry.llm.client import ModelClient
from bugquarry.llm.loop import Conversation, Done, PromptRefused, Stalled, Stopped, Tool
from bugquarry.llm.replies import CallContext
from bugquarry.llm.transcripts import close_transcripts
from bugquarry.progress import AttemptLog
from bugquarry.settings import Settings
from tests.stand_ins.model import KEY, calls, failure, says


class Guess(BaseModel):
    """Guess the number."""

    number: int


def check_guess(guess):
    return Done("won") if guess.number == 7 else f"No, says {KEY}."


TOOLS = [Tool("guess", Guess, check_guess)]
WRONG, RIGHT = calls("guess", number=1), calls("guess", number=7)


@pytest.fixture
def start(model, tmp_path):
    def conversation(**changes):
        client = ModelClient(Settings(home=tmp_path, **model.settings | changes), lambda call: None)
        return Conversation(client, CallContext("game", "a/b"), AttemptLog("a/b"))

    return conversation


def test_faults_are_sent_back_and_every_step_is_in_the_transcript(model, start):
    model.turns = [says("Hm."), calls("peek"), calls("guess", number="x"), WRONG, RIGHT]
    conversation = start()
    assert conversation.run("Guess.", TOOLS) == "won"
    messages = json.loads(conversation.model.load_transcript(conversation.call_context))["messages"]
    assert [each["content"][:32] for each in messages if each["role"] == "tool"] == [
        "There is no such tool. There are",
        "The arguments cannot be used: nu",
        "No, says [secret].",
        "Done.",
    ]


def test_calls_after_the_winning_one_are_answered_and_not_run(model, start):
    call = {"function": {"name": "guess", "arguments": {"number": 7}}, "signature": "kept"}
    model.turns = [says(None, tool_calls=[call, call]), RIGHT]
    conversation = start()
    assert conversation.run("Guess.", TOOLS) == conversation.run("Again.", TOOLS)
    assert model.told() == ["Done.", "Not run."]
    assert model.requests[-1].body["messages"][2]["tool_calls"][0]["signature"] == "kept"


def test_the_model_is_told_which_of_too_many_calls_were_not_run(model, start):
    wrong, right = ({"function": {"name": "guess", "arguments": {"number": n}}} for n in (1, 7))
    model.turns = [says(None, tool_calls=[wrong] * 8 + [right] * 5), RIGHT]
    assert start().run("Guess.", TOOLS) == "won"
    *run, refused = model.told()
    assert run == ["No, says [secret]."] * 8
    assert refused.startswith("Not run, nor any call after it.")


@pytest.mark.parametrize(
    ("turns", "changes", "ending", "why", "asked"),
    [
        ([WRONG] * 9, {"agent_steps": 4}, Stalled, "agent_steps (4)", 4),
        ([WRONG] * 9, {"agent_timeout": 1e-9}, Stopped, "agent_timeout", 1),
        ([WRONG] * 9, {"candidate_cap": 0.07}, Stopped, "candidate_cap ($0.07)", 2),
        ([says("Hm.")] * 9, {}, Stopped, "called no tool", 4),
        ([says(None, "length")] * 9, {}, Stopped, "called no tool", 4),
        ([WRONG, *[failure(400, "Too long")] * 2], {}, PromptRefused, "Too long", 7),
        ([], {}, Stopped, "gave up: No idea.", 1),
    ],
)
def test_each_cap_ends_it_with_a_reason(model, start, turns, changes, ending, why, asked):
    model.turns = turns
    with pytest.raises(Stalled) as raised:
        start(**changes).run("Guess.", TOOLS)
    assert (raised.type, len(model.requests)) == (ending, asked)
    assert why in str(raised.value)


def test_the_daily_cap_pauses_and_going_on_pays_for_no_step_twice(model, start):
    model.turns = [WRONG, WRONG, RIGHT]
    with pytest.raises(Paused, match="daily_cap"):
        start(daily_cap=0.07).run("Guess.", TOOLS)
    with pytest.raises(Paused, match="daily_cap"):
        start(daily_cap=0.07).model.check_budget()
    start().model.check_budget()
    assert len(model.requests) == 2
    assert start().run("Guess, in other words.", TOOLS) == "won"
    assert len(model.requests) == 3
    again = start()
    assert again.run("Guess.", TOOLS) == "won"
    close_transcripts(again.settings.home, again.call_context.subject)
    with pytest.raises(Stopped, match="gave up"):
        start().run("Guess.", TOOLS)


def test_a_transcript_of_version_0_1_is_played_again_and_goes_on(model, start):
    call = {"id": "a", "type": "function", "function": {"name": "guess", "arguments": "{}"}}
    usage = {"prompt_tokens": 10, "completion_tokens": 2, "cost": 0.5}
    reply = {"role": "assistant", "content": "", "reasoning_content": "Hm.", "tool_calls": [call]}
    saved = {"model": "scripted", "ended": False, "messages": [reply | {"usage": usage}]}
    first = start()
    first.model.save_transcript(first.call_context, json.dumps(saved))
    model.turns = [RIGHT]
    conversation = start()
    assert conversation.run("Guess.", TOOLS) == "won"
    assert [request.body["messages"][2] for request in model.requests] == [reply]
    assert conversation.spent("cost") == pytest.approx(0.5045)


def test_a_long_conversation_is_reserved_for_by_the_servers_count(model, start):
    """By its bytes, the second step would need $0.36, of which the first has spent $0.075."""
    usage = {"prompt_tokens": 25_000, "completion_tokens": 0}
    model.turns = [says("Hm.", usage=usage), RIGHT]
    assert start(candidate_cap=0.37).run("Some words." * 9000, TOOLS) == "won"


def test_a_model_that_calls_no_tool_for_any_prompt_stops_the_run(model, start):
    model.answer = lambda _: says("I would guess seven.")
    with pytest.raises(Paused, match="calls no tool even for a trivial prompt"):
        start().run("Guess.", TOOLS)


def test_a_server_that_refuses_every_second_turn_stops_the_run(model, start):
    model.turns = [WRONG]
    model.poisons = {'"role": "tool"': failure(400, "A signature is missing")}
    with pytest.raises(Paused, match=r"trivial request.*signature is missing"):
        start().run("Guess.", TOOLS)
