"""Keyword rules lose no fix and no repository for good, and neither does one failing prompt."""

from bugquarry.records import Judgement, Outcome, Result
from bugquarry.settings import Settings
from judges.configured import judge_for
from judges.judge import Judge
from miners.discovery.inputs import waiting
from miners.discovery.repository_filter import filter_due_repositories
from miners.github.client import GitHub
from tests.stand_ins.model import failure
from tests.support import Repository, verified
from verifier.labels import label
from verifier.triage.rules import read_fix
from warehouse import queries, spool

AGENT = {"kit/agent.py": "import openai\n", "kit/tools.py": "", "tests/test_kit.py": ""}


def test_a_no_from_the_rules_is_only_a_label(repository, settings):
    repository.commit("Start", {"a.py": "x = 0\n"})
    candidate = repository.fix({"a.py": "x = 1\n"}).but(screened=True)
    labels = label(candidate, read_fix(candidate, settings), Judge())
    assert (labels.judgements[0].question, labels.judgements[0].answer) == ("harness", "no")
    assert (labels.irrelevant, labels.track) == (None, "general")


def test_a_fix_that_the_rules_once_ended_is_queued_again(tmp_path):
    def ended_by(number, judge):
        candidate = verified(number).candidate.but(clone="x", screened=True)
        no = {"answer": "no", "votes": ["no"], "reason": "", "judged_by": judge}
        judgement = Judgement(subject=candidate.instance_id, question="harness", **no)
        ended = candidate.ended(Outcome.NOT_RELEVANT, f"no harness bug, by {judge}: ")
        return Result(candidate=ended, judgements=[judgement])

    spool.put(tmp_path, [ended_by(1, "rules"), ended_by(2, "scripted")])
    assert [each.pull_number for each in queries.queue(tmp_path, 10)] == [1]
    spool.put(tmp_path, [ended_by(1, "scripted")])
    assert queries.queue(tmp_path, 10) == []


def admitter(github, folder, readmes):
    """Host a repository for each README, and return a function that admits those that are due."""
    for name, readme in readmes.items():
        clone = Repository(folder / "mirror" / name)
        clone.commit("Start", AGENT | {"README.md": f"# An agent\nIt calls a model. {readme}\n"})
        github.host(name, clone, "Python")
    spool.put(folder / "home", repos=[waiting(name, "list") for name in readmes])

    def admit(**changes):
        clone_url = f"{folder}/mirror/{{owner}}/{{name}}"
        settings = Settings(home=folder / "home", clone_url=clone_url, **github.settings | changes)
        found = filter_due_repositories(GitHub(settings), judge_for(settings), settings)
        return {repo.repo: f"{repo.status}: {repo.reason}" for repo in found}

    return admit


def test_a_model_takes_up_a_repository_that_the_rules_refused(github, model, tmp_path):
    admit = admitter(github, tmp_path, {"a/cookbook": "Real.", "b/cookbook": "Toy."})
    assert [status.partition(":")[0] for status in admit().values()] == ["refused"] * 2
    assert admit() == {}
    model.exceptions = {("Agentic", "Toy."): {"is_agentic": False}}
    assert admit(**model.settings) == {
        "a/cookbook": "tracked: So it seems.",
        "b/cookbook": "refused: So it seems.",
    }
    assert admit(**model.settings) == {}


def test_one_failing_prompt_holds_up_no_other_repository(github, model, tmp_path):
    admit = admitter(github, tmp_path, {"a/kit": "Set your api_key budget.", "b/kit": ""})
    model.poisons = {"api_key budget": failure(400, "Cannot take: Set your api_key budget.")}
    found = admit(**model.settings)
    assert found["a/kit"].startswith("waiting") and "Cannot take" in found["a/kit"]
    assert found["b/kit"].startswith("tracked")
    assert admit(**model.settings) == {}


def test_a_fix_whose_prompts_fail_goes_on_undecided(repository, model, tmp_path):
    settings = Settings(home=tmp_path / "home", **model.settings)
    repository.commit("Start", {"a.py": "x = 0\n"})
    candidate = repository.fix({"a.py": "api_key = 1\n"}).but(screened=True)
    model.poisons = {"api_key": failure(400, "Cannot take: api_key")}
    labels = label(candidate, read_fix(candidate, settings), judge_for(settings))
    assert (labels.irrelevant, labels.flags) == (None, ["judge_undecided"])
    assert "Cannot take: api_key" in labels.judgements[0].reason
