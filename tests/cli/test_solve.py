"""`solve` and `distill`, as users run them."""

import json
import shutil
from pathlib import Path

import pytest

from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import collect_garbage
from tests.stand_ins.files import FileServer
from tests.stand_ins.model import ModelServer, calls, failure, says
from tests.support import Command, Repository, manifest, variables
from tests.ui import until

pytestmark = [pytest.mark.docker, pytest.mark.system]

CODE = {
    "alpha": "def add(left, right):\n    return left {} right\n",
    "beta": "def add(first, second):\n    return first {} second\n",
}
"""By repository. The same fix in both would make only one task."""
LESSON = "When a sum is off, check the operator first."


class Learner(ModelServer):
    """It fixes the bug only when it has the lesson. Its first try at the lesson quotes the fix."""

    def answer(self, request):
        system, prompt, *rest = (each["content"] for each in request.body["messages"])
        if "tools" in request.body:
            if rest:
                self.gate.wait()
                return calls(
                    "report",
                    summary="",
                    reproduction="python -c 'import sums; assert sums.add(1, 1)'",
                )
            return calls("edit", path="sums.py", old="-", new="- -" if LESSON in system else "%")
        if '"title": "Update"' not in system:
            return super().answer(request)
        text = LESSON if "was refused" in prompt else "Write return left + right."
        return says(json.dumps({"diagnosis": "A sign.", "instruction": text, "replaces": None}))


@pytest.fixture
def model():
    with Learner() as server:
        yield server


@pytest.fixture(scope="module")
def mined(shared_layers, tmp_path_factory):
    folder = tmp_path_factory.mktemp("mined")
    for name, code in CODE.items():
        repository = Repository(folder / name)
        repository.commit(
            "Start", {"pyproject.toml": manifest("sums"), "sums.py": code.format("-")}
        )
        test = "import sums\ndef test_it(): assert sums.add(2, 3) == 5\n"
        repository.commit("Add (#1)", {"sums.py": code.format("+"), "test_a.py": test})
    bugquarry = Command(folder / "cwd")
    bugquarry("mine", folder / "alpha", folder / "beta")
    yield bugquarry.home
    collect_garbage(DockerClient(Settings(home=bugquarry.home)), keep=set())


@pytest.fixture
def copy(mined, bugquarry):
    shutil.copytree(mined, bugquarry.home, symlinks=True)
    return bugquarry


@pytest.mark.slow
def test_distill_learns_on_one_repository_and_measures_on_the_other(copy, model):
    given = variables(**model.settings)
    study = copy.json("distill", "--test-repo", "local/beta", **given)
    assert (study["split"]["train_repos"], study["split"]["test"]) == (
        ["local/alpha"],
        ["local__beta-1"],
    )
    (lesson,) = study["lessons"]
    assert lesson["verdict"] == "added" and "quotes the fix" in lesson["refusals"][0]
    assert Path(study["skill"]).read_text().endswith(f"\n1. {LESSON}\n")
    without, with_it = (study[side]["score"] for side in ("without_skill", "with_skill"))
    assert [score["pass_at"]["1"]["value"] for score in (without, with_it)] == [0, 1]
    assert with_it["function_localisation"]["value"] == with_it["correctly_resolved"]["value"] == 1
    assert copy.json("sql", "SELECT DISTINCT instance_id FROM grades") == [
        {"instance_id": "local__beta-1"}
    ]

    asked = len(model.requests)
    assert "100.0%" in copy("distill", "--test-repo", "local/beta", **given).stdout
    assert len(model.requests) == asked
    assert (
        "another --out" in copy("distill", "--test-repo", "local/alpha", status=2, **given).stderr
    )


def test_solve_goes_on_after_a_kill_and_pays_for_no_reply_twice(copy, model, tmp_path):
    skill = tmp_path / "SKILL.md"
    skill.write_text(LESSON)
    words = ("solve", "--skill", skill, "--out", "run")
    given = variables(**model.settings)
    model.gate.clear()
    with copy.start(*words, "--workers", 1, log=True, **given) as process:
        until(lambda: len(model.requests) == 2)
        process.kill()
    model.gate.set()
    found = copy.json(*words, **given)
    assert (found["patched"], found["reproduction_rate"]["value"], found["cost_usd"]) == (
        2,
        1,
        0.018,
    )
    assert len(model.requests) == 5
    report = copy.json("grade", "run/preds.json")
    assert (report["resolved_instances"], report["metrics"]["cost_usd"]) == (2, 0.009)
    assert "not scripted. Name" in copy("solve", "--out", "run", status=2, **given).stderr


def test_a_spent_day_leaves_the_tasks_for_the_next_run(copy, model):
    spent = variables(**model.settings, daily_cap=0)
    with FileServer(copy.home / "releases") as server:
        url = server.url.replace("://", "://me:hunter2hunter2@")
        done = copy("solve", "--release", url, status=1, **spent)
    assert "Next: bugquarry grade" in done.stdout and "hunter2" not in done.stdout + done.stderr
    assert "0 of 2 attempted" in done.stdout and "daily_cap" in done.stdout
    assert "BUGQUARRY_MODEL" in copy("solve", status=2).stderr


def test_a_server_that_takes_no_tools_settles_no_task(copy, model):
    model.answer = lambda request: failure(400, "This one does not support tools.")
    found = copy.json("solve", status=1, **variables(**model.settings))
    assert found["attempted"] == 0 and "does not support tools" in found["problems"][0]
