"""The real model clients, against the mock model server in an offline container."""

import pytest

from envbuilder.languages.registry import language_named
from envbuilder.runner.script import eval_script, spec_in
from envbuilder.runner.spec import Suite
from tests.support import Repository, attempt_with, manifest, shell

pytestmark = [pytest.mark.docker, pytest.mark.system]

CLIENTS = """
import anthropic, litellm, openai, pydantic, pytest, tiktoken
from google import genai

# LiteLLM leaves a stream open, and httpcore deadlocks if it is collected during a request.
OPEN = []
ASK = [{"role": "user", "content": "Hello?"}]
CALL = {"text": "Let me see.", "tool_calls": [{"name": "look", "arguments": {"at": "sky"}}]}

@pytest.mark.parametrize("client", [openai.OpenAI, openai.AzureOpenAI])
def test_chat(model_provider, client):
    model_provider.reply("One", CALL, CALL)
    chat = client().chat.completions
    assert chat.create(model="m", messages=ASK).choices[0].message.content == "One"
    call = chat.create(model="m", messages=ASK).choices[0].message.tool_calls[0]
    assert (call.function.name, call.function.arguments) == ("look", '{"at": "sky"}')
    with chat.stream(model="m", messages=ASK) as stream:
        message = stream.get_final_completion().choices[0].message
    assert (message.content, message.tool_calls[0].function.name) == ("Let me see.", "look")
    assert chat.create(model="m", messages=ASK).choices[0].message.content == "OK"
    assert [each["body"]["messages"] for each in model_provider.requests] == [ASK] * 4

def test_responses(model_provider):
    model_provider.reply(CALL, CALL)
    responses = openai.OpenAI(_strict_response_validation=True).responses
    whole = responses.create(model="m", input="Hello?")
    with openai.OpenAI().responses.stream(model="m", input="Hello?") as stream:
        pieces = [event.delta for event in stream if event.type == "response.output_text.delta"]
        streamed = stream.get_final_response()
    assert len(pieces) > 1 and "".join(pieces) == "Let me see."
    for each in (whole, streamed):
        assert (each.output_text, each.output[1].arguments) == ("Let me see.", '{"at": "sky"}')

class Tree(pydantic.BaseModel):
    name: str
    age: int
    parent: "Tree | None"

def test_unscripted_json_fits():
    client = openai.OpenAI()
    parsed = client.chat.completions.parse(model="m", messages=ASK, response_format=Tree)
    assert parsed.choices[0].message.parsed == Tree(name="OK", age=0, parent=None)
    assert client.responses.parse(model="m", input="?", text_format=Tree).output_parsed.age == 0

def test_embeddings(model_provider):
    model_provider.reply("kept for a chat", {"for": "embeddings", "status": 400})
    embed = openai.OpenAI().embeddings.create
    with pytest.raises(openai.BadRequestError):
        embed(model="m", input="a")
    a, b, again = (e.embedding for e in embed(model="m", input=["a", "b", "a"], dimensions=8).data)
    assert len(a) == 8 and a == again != b
    assert len(litellm.embedding("text-embedding-3-small", ["a"]).data[0]["embedding"]) == 1536
    gemini = genai.Client()
    assert gemini.models.embed_content(model="m", contents="a").embeddings[0].values
    assert litellm.completion("gpt-4o", ASK).choices[0].message.content == "kept for a chat"

def test_anthropic(model_provider):
    model_provider.reply(CALL, CALL)
    messages = anthropic.Anthropic().messages
    whole = messages.create(model="m", max_tokens=9, messages=ASK)
    with messages.stream(model="m", max_tokens=9, messages=ASK) as stream:
        streamed = stream.get_final_message()
    for each in (whole, streamed):
        assert (each.content[0].text, each.content[1].input) == ("Let me see.", {"at": "sky"})
        assert each.stop_reason == "tool_use"

def test_gemini(model_provider):
    model_provider.reply(CALL, "Two parts")
    client = genai.Client()
    whole = client.models.generate_content(model="m", contents="?")
    assert whole.function_calls[0].args == {"at": "sky"}
    stream = client.models.generate_content_stream(model="m", contents="?")
    assert "".join(chunk.text for chunk in stream) == "Two parts"

@pytest.mark.parametrize("name", ["gpt-4o", "azure/m", "anthropic/m", "gemini/gemini-2.0-flash"])
def test_litellm(model_provider, name):
    model_provider.reply(CALL, "Two parts")
    assert litellm.completion(name, ASK).choices[0].message.tool_calls[0].function.name == "look"
    stream = litellm.completion(name, ASK, stream=True)
    OPEN.append(stream)
    assert "".join(chunk.choices[0].delta.content or "" for chunk in stream) == "Two parts"

def test_errors(model_provider):
    model_provider.reply(*[{"status": 429, "error": "Slow down"}] * 3, {"status": 401})
    with pytest.raises(openai.RateLimitError, match="Slow down"):
        openai.OpenAI().chat.completions.create(model="m", messages=ASK)
    with pytest.raises(anthropic.AuthenticationError):
        anthropic.Anthropic().messages.create(model="m", max_tokens=9, messages=ASK)
    model_provider.reply({"delay": 600})
    with pytest.raises(openai.APITimeoutError):
        openai.OpenAI(timeout=2, max_retries=0).responses.create(model="m", input="?")
    model_provider.reply("left over")

def test_the_last_test_left_nothing(model_provider):
    assert model_provider.requests == []
    assert openai.OpenAI().responses.create(model="m", input="?").output_text == "OK"

@pytest.mark.parametrize("model", ["gpt-4", "gpt-4o"])
def test_tokenizers(model):
    assert len(tiktoken.encoding_for_model(model).encode("Hello world")) == 2
"""
TEST_OF_THE_FIX = """def test_the_fix():
    from bot import greet
    assert greet() == "OK"
"""
BOT = """import openai

def greet():
    chat = openai.OpenAI().chat.completions
    return chat.create(model="m", messages=[]).choices[0].message%s
"""
RECORDED = """import bot, openai

def test_address():
    assert "127.0.0.1" not in str(openai.OpenAI(api_key="k").base_url)
"""


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("bot") / "bot", day="2025-11-03")
    clients = manifest("bot", "openai", "anthropic", "litellm", "google-genai")
    files = {"pyproject.toml": clients, "bot/__init__.py": BOT % "", "tests/test_bot.py": RECORDED}
    repository.commit("Start", files)
    return repository


@pytest.fixture(scope="module")
def result(docker, project):
    """A fix with one test that calls a model. Verification runs it often, so it is kept small."""
    fix = {"bot/__init__.py": BOT % ".content", "tests/test_greet.py": TEST_OF_THE_FIX}
    return attempt_with(docker, None, project.fix(fix), test_timeout=60)


def statuses(docker, task, script):
    """Return the status of each test that a script prints, with the real fix applied."""
    command = "git apply /run/bugquarry/fix; bash /run/bugquarry/eval"
    output = shell(docker, task.image, command, fix=task.patch, eval=script)
    lines = [line for line in output.splitlines() if "::" in line and not line.startswith("|")]
    return [line.split()[0] for line in lines]


def test_a_test_that_needs_a_model_gets_the_mock_and_other_files_keep_the_real_addresses(result):
    assert result.task.FAIL_TO_PASS == ["tests/test_greet.py::test_the_fix"]
    assert "tests/test_bot.py::test_address" in result.task.PASS_TO_PASS


def test_it_works_the_same_under_the_eval_script(result, docker):
    assert statuses(docker, result.task, result.task.eval_script) == ["PASSED"] * 2


def test_every_client_works(result, docker, project):
    task = result.task
    file = "tests/test_clients.py"
    test_spec = spec_in(task.eval_script).but(
        test_patch=project.diff({file: CLIENTS}, on=task.base_commit),
        suites=[Suite(folder="", files=[file], served=True)],
        only=None,
        budgets={},
    )
    script = eval_script(test_spec, language_named("python").driver)
    assert statuses(docker, task, script) == ["PASSED"] * 15


def test_a_shell_can_start_it_with_its_fixture(result, docker):
    script = """eval "$(bash /run/bugquarry/eval --provider)"
        echo '["Hi"]' >$MODEL_PROVIDER_DIR/replies.json
        python -c 'import bot; print(bot.greet().content)'
        printf 'def test_it(model_provider): assert not model_provider.requests' >test_it.py
        pytest -q test_it.py"""
    output = shell(docker, result.task.image, script, eval=result.task.eval_script)
    assert output.startswith("Hi\n") and "1 passed" in output
