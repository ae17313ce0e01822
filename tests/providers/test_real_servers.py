"""The client against llama.cpp and Ollama themselves. So small a model proves only the wiring."""

from typing import Literal

import pytest
from pydantic import BaseModel

from bugquarry.errors import Paused
from bugquarry.llm.loop import Done, Tool
from bugquarry.llm.replies import UnusableReply
from tests.providers import real_servers
from tests.providers.user import CALL_CONTEXT, User, Word, prose

pytestmark = pytest.mark.slow
on_both_apis = pytest.mark.parametrize("api", ["responses", "chat"])
ROOM = {"reply_tokens": 60}
NO_THINKING = {"request_fields": {"reasoning_effort": "none"}}
"""Ollama holds a model that may think to a schema only once it has thought."""


class Answer(BaseModel):
    city: Literal["Paris"]


@pytest.fixture(scope="module")
def llama_cpp(tmp_path_factory):
    options = ["--temp", "0", "--chat-template-file", real_servers.HERE / "llama_cpp_tools.jinja"]
    with real_servers.llama_cpp(tmp_path_factory.getbasetemp(), *options) as settings:
        yield settings | ROOM


@pytest.fixture(scope="module")
def ollama(tmp_path_factory):
    with real_servers.ollama(tmp_path_factory.getbasetemp(), context=512) as address:
        yield {"model": "acme/tools", "openai_base_url": address} | ROOM


def relay(user, trail):
    """Return the words that the model sends. It knows each but the first only from a tool."""
    sent = []

    def look_up(form):
        sent.append(form.word)
        return trail.get(form.word) or Done(sent)

    return user.converse("stone", [Tool("look_up", Word, look_up)])


@on_both_apis
@pytest.mark.parametrize("server", ["llama_cpp", "ollama"])
def test_the_model_calls_a_tool_and_acts_on_its_result(request, tmp_path, server, api):
    user = User(tmp_path, request.getfixturevalue(server) | {"model_api": api})
    assert relay(user, {"stone": "cloud", "cloud": "house"}) == ["stone", "cloud", "house"]
    assert user.booked() == 0

    # Each turn comes back whole, with the reasoning that Ollama's template asks for.
    first, second, _ = (call for call in user.calls if call.purpose == CALL_CONTEXT.purpose)
    assert second.input_tokens >= first.input_tokens + first.output_tokens


@pytest.mark.parametrize(
    ("server", "api"),
    [("llama_cpp", "auto"), ("llama_cpp", "chat"), ("ollama", "responses"), ("ollama", "chat")],
)
def test_a_reply_fits_its_schema(request, tmp_path, server, api):
    """llama.cpp ignores a schema on Responses, which "auto" has to find out."""
    user = User(tmp_path, request.getfixturevalue(server) | NO_THINKING | {"model_api": api})
    assert user.model.ask(CALL_CONTEXT, "Name a city.", Answer).city == "Paris"


@pytest.mark.parametrize("server", ["llama_cpp", "ollama"])
def test_doctor_calls_the_model(request, tmp_path, server):
    checks = User(tmp_path, request.getfixturevalue(server) | NO_THINKING).doctor(call=True)
    print(*checks, sep="\n")
    assert [check.ok for check in checks] == [True] * 3


@on_both_apis
def test_ollama_cuts_no_evidence_unnoticed(ollama, tmp_path, api):
    user = User(tmp_path, ollama | {"model_api": api})
    with pytest.raises(Paused, match="cut the prompt"):
        user.model.ask(CALL_CONTEXT, prose(700), Answer)


def test_a_prompt_is_blamed_only_if_llama_cpp_has_room_for_ordinary_ones(llama_cpp, tmp_path):
    with pytest.raises(Paused, match="longer context"):
        User(tmp_path, llama_cpp).model.ask(CALL_CONTEXT, prose(4000), Answer)
    user = User(tmp_path, llama_cpp | {"prompt_characters": 1000})
    with pytest.raises(UnusableReply, match="context size"):
        user.model.ask(CALL_CONTEXT, prose(4000), Answer)


def test_ollama_drops_no_task_unnoticed(ollama, tmp_path):
    with pytest.raises(Paused, match="cut the prompt"):
        relay(User(tmp_path, ollama), {"stone": prose(540)})


def test_a_model_that_ollama_gives_no_tools_stops_the_run(ollama, tmp_path):
    with pytest.raises(Paused, match="plain:latest does not support tools"):
        relay(User(tmp_path, ollama | {"model": "plain"}), {})


def test_a_template_that_drops_the_tools_stops_the_run(tmp_path_factory, tmp_path):
    with real_servers.llama_cpp(tmp_path_factory.getbasetemp(), "--temp", "0") as settings:
        user = User(tmp_path, settings | ROOM)
        with pytest.raises(Paused, match="trivial"):
            relay(user, {})
