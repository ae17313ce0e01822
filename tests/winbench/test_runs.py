"""Nothing is reused or overwritten by its name alone, and interrupted work is not paid for twice.

Wine and torch are replaced here. `test_wine.py` runs the real ones.
"""

import json
import os
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import Mock

import pytest

from bugquarry.errors import Paused, UsageError
from bugquarry.settings import Settings
from flows.winbench import collecting, evaluating, steps
from flows.winbench import study as study_module
from tests.stand_ins.model import calls, failure, says
from warehouse.database import open_warehouse, rows
from winbench.answers import prompt_for, reply_with
from winbench.evaluating import LocalWeights
from winbench.running import SolutionResult
from winbench.runs import SampleRequest, SavedReply, digest_of, reply_file
from winbench.tasks import load_tasks
from winbench.weights import model_identity
from winbench.writers import Sampling

TASKS = {task.name: task for task in load_tasks()}
COPY, MOVE, RUN = (TASKS[name] for name in ("files-copy-new", "files-move-over", "processes-run"))
NO_CREDIT = failure(402, "Pay")


class Runner:
    """Any code passes."""

    rust_version = "1.63"

    def __init__(self, settings):
        self.settings = settings

    def run(self, task, code):
        return SolutionResult(compiles=bool(code), passed=bool(code), lints=0, reason="")

    def read_api(self):
        return ""


class LocalModel:
    """It replies with the text of its weights."""

    def __init__(self, name, adapter):
        self.text = Path(adapter or name, "weights").read_text()

    def write(self, prompts, *_):
        return [(place, self.text, True) for place in range(len(prompts))]


def train(name, chats, epochs, adapter):
    adapter.mkdir()
    (adapter / "weights").write_text(f"{Path(name, 'weights').read_text()} after {epochs}")
    return "cpu", [1.0] * epochs


@pytest.fixture(autouse=True)
def without_wine_and_torch(monkeypatch):
    local = SimpleNamespace(LocalModel=LocalModel, train=train)
    monkeypatch.setitem(sys.modules, "winbench.local", local)
    for module in (collecting, study_module):
        monkeypatch.setattr(module, "start_runner", Runner)
    for module in (steps, study_module):
        monkeypatch.setattr(module, "run_task", lambda _name, _title, work, _status: work())
    monkeypatch.setattr(study_module, "check_extra", lambda: None)


@pytest.fixture
def served(model, tmp_path):
    return Settings(home=tmp_path / "home", workers=1, **model.settings)


@pytest.fixture
def weights(tmp_path):
    """Writes new weights into a folder. The file keeps its size and its time."""

    def weights(folder, text):
        file = tmp_path / folder / "weights"
        file.parent.mkdir(exist_ok=True)
        file.write_text(text)
        os.utime(file, (0, 0))
        return file.parent

    return weights


def measure(settings, local=None, adapter=None, tasks=(COPY, MOVE), fresh=False):
    weights = LocalWeights(str(local), adapter) if local else None
    return evaluating.measure(tasks, Runner(settings), weights, Sampling(), fresh=fresh)


def stored(settings, evaluation, column="code"):
    query = f"SELECT {column} FROM winbench_samples WHERE run = ? ORDER BY task"
    with open_warehouse(settings.home) as database:
        return [row[column] for row in rows(database, query, evaluation.run)]


def test_a_served_model_is_asked_again_only_once_its_run_has_finished(served, model):
    model.answer = lambda _: says("old")
    model.script = [None, NO_CREDIT, NO_CREDIT]
    with pytest.raises(Paused):
        measure(served)
    assert measure(served, tasks=[RUN]).reused == 0
    first = measure(served)
    model.answer = lambda _: says("new")
    second = measure(served)
    assert (first.reused, second.reused) == (1, 0)
    assert (stored(served, first), stored(served, second)) == (["old"] * 2, ["new"] * 2)


def test_a_prompt_that_a_rate_limit_holds_back_stops_no_other(served, model):
    model.answer = lambda _: says("old")
    model.script = [failure(429, "Too many tokens today", retry_after=3600)]
    with pytest.raises(Paused, match="Too many tokens today"):
        measure(served)
    assert measure(served).reused == 1


def test_an_eval_that_version_0_1_left_unfinished_goes_on_once(served, model):
    run = digest_of([[f"{model.url}/v1", "scripted"], 0.0, served.reply_tokens])
    file = reply_file(served.home, run, SampleRequest(prompt_for(COPY, Runner.rust_version), 0))
    file.parent.mkdir(parents=True)
    file.write_text(SavedReply(text="old").model_dump_json(exclude={"refusal"}))
    model.answer = lambda _: says("new")
    assert stored(served, measure(served)) == ["old", "new"]
    assert stored(served, measure(served, tasks=[COPY])) == ["new"]


def test_a_refused_prompt_has_the_servers_words_and_the_eval_goes_on(served, model):
    model.answer = lambda sent: (
        failure(400, "Banned") if "copy_new" in str(sent.body) else says("x")
    )
    refused, answered = stored(served, measure(served), "reason")
    assert "Banned" in refused and not answered


@pytest.mark.parametrize("changed", ["model", "adapter"])
def test_local_replies_last_as_long_as_the_weights(served, weights, changed):
    model = weights("model", "old")
    adapter = weights("adapter", "old") if changed == "adapter" else None
    first = measure(served, model, adapter)
    assert measure(served, model, adapter).reused == 2
    weights(changed, "new")
    second = measure(served, model, adapter)
    third = measure(served, model, adapter, fresh=True)
    assert (second.reused, third.reused, len({first.run, second.run, third.run})) == (0, 0, 3)
    assert (stored(served, first), stored(served, second)) == (["old"] * 2, ["new"] * 2)


def test_an_adapter_named_as_a_model_changes_with_its_base(weights):
    adapter = weights("adapter", "same")
    config = {"base_model_name_or_path": str(weights("base", "old"))}
    (adapter / "adapter_config.json").write_text(json.dumps(config))
    before = model_identity(str(adapter))
    weights("base", "new")
    assert model_identity(str(adapter)) != before


def test_a_hub_name_changes_with_its_commit(tmp_path, monkeypatch):
    commits = iter([tmp_path / "a1", tmp_path / "a1", tmp_path / "b2"])
    hub = Mock(snapshot_download=lambda *_, **__: next(commits))
    monkeypatch.setitem(sys.modules, "huggingface_hub", hub)
    first, same, moved = (model_identity("acme/model") for _ in range(3))
    assert first == same != moved


def test_collect_resumes_and_then_adds_the_new_weights_solutions(served, model):
    def collect():
        return collecting.collect.fn(names=[COPY.name, MOVE.name], settings=served)

    model.turns = [calls("submit", code=COPY.reference), calls("submit", code=MOVE.reference)]
    model.script = [None, NO_CREDIT, NO_CREDIT]
    with pytest.raises(Paused):
        collect()
    assert collect().solutions == {"scripted": 2}
    model.turns = [calls("submit", code=COPY.wrong), calls("submit", code=MOVE.reference)]
    lines = collect().file.read_text().splitlines()
    assert [json.loads(line)["messages"][-1]["content"] for line in lines] == [
        reply_with(code) for code in (COPY.reference, MOVE.reference, COPY.wrong)
    ]


def test_no_study_erases_another(tmp_path, weights):
    def study(**changes):
        settings = Settings(home=tmp_path / "home")
        names = [COPY.name, RUN.name]
        return study_module.study.fn(str(tmp_path / "m"), names=names, settings=settings, **changes)

    def files(folder):
        return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}

    weights("m", "old")
    folder = study().training.adapter.parent
    made = files(folder)
    assert study(epochs=1).training.adapter.parent.name == "study-2"
    with pytest.raises(UsageError, match="another study"):
        study(epochs=1, out=folder)
    weights("m", "new")
    assert study().training.adapter.parent.name == "study-3"
    assert (folder.name, files(folder)) == ("study", made)

    weights("m", "old")
    assert study(sampling=Sampling(samples=2)).training.adapter.parent == folder
    assert set(made.values()) < set(files(folder).values())
