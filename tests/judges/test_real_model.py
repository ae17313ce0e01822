"""The judges against llama.cpp's server. So small a model proves the wiring, not the prompts."""

import pytest

from bugquarry.llm.client import ModelClient
from bugquarry.records import Profile
from bugquarry.settings import Settings
from judges.evidence import FixEvidence
from judges.harness import HARNESS
from judges.judge import Judge
from judges.kind import KIND
from judges.repository import REPOSITORY
from judges.statement import STATEMENT
from tests.providers.real_servers import llama_cpp


@pytest.fixture
def server(tmp_path_factory):
    with llama_cpp(tmp_path_factory.getbasetemp(), "--temp", "0.3") as settings:
        yield settings


@pytest.mark.slow
def test_every_judge_gets_a_typed_verdict_from_a_real_server(server, tmp_path):
    calls = []
    settings = Settings(home=tmp_path, reply_tokens=300, **server)
    judge = Judge(ModelClient(settings, calls.append))
    case = FixEvidence(
        "acme/kit", "The agent forgets its system prompt.", "-a[1:]\n+a\n", ["memory.py"]
    )
    texts = {"repo": "acme/kit", "description": "An agent", "readme": "Hi.", "dependencies": ""}
    profile = Profile(**texts, paths=["agent.py"], providers=["openai"])
    asked = [(REPOSITORY, profile), (HARNESS, case), (KIND, case), (STATEMENT, case)]

    decisions = [judge.decide(question, evidence, "subject") for question, evidence in asked]
    print(*decisions, *calls, sep="\n")
    assert [type(decision.verdict) for decision in decisions] == [
        question.reply_type for question, _ in asked
    ]
    assert all(call.input_tokens > 100 and call.output_tokens > 5 for call in calls)

    paid = len(calls)
    assert [
        judge.decide(question, evidence, "subject") for question, evidence in asked
    ] == decisions
    assert len(calls) == paid

    too_long = case._replace(statement="x, y; " * 3000)
    judgement = judge.decide(KIND, too_long, "subject").judgements["kind"]
    assert (judgement.answer, "refused the prompt" in judgement.reason) == (None, True)
