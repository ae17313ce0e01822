"""From a release to a score, as users do it."""

import json
import shutil

import pytest

from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import collect_garbage
from envbuilder.languages.registry import language_named
from envbuilder.runner.script import eval_script, spec_in
from tests.stand_ins.files import FileServer
from tests.support import NO_DOCKER, Command, Repository, manifest, variables
from warehouse import queries, spool
from warehouse.dataset import Dataset

pytestmark = [pytest.mark.docker, pytest.mark.system]

CODE = "def add(a, b):\n    return a {} b\n\n\ndef times(a, b):\n    return a {} b\n"
TEST = "import calc\ndef test_it(): assert calc.{}(2, 3) == {}\n"


@pytest.fixture(scope="module")
def mined(shared_layers, tmp_path_factory):
    """A home with two tasks, their repository, and the tasks."""
    folder = tmp_path_factory.mktemp("mined")
    repository = Repository(folder / "calc")
    bugquarry = Command(folder / "cwd")
    repository.commit("Start", {"pyproject.toml": manifest("calc"), "calc.py": CODE.format(*"--")})
    repository.commit(
        "Add (#1)", {"calc.py": CODE.format(*"+-"), "test_a.py": TEST.format("add", 5)}
    )
    repository.commit(
        "Times (#2)", {"calc.py": CODE.format(*"+*"), "test_b.py": TEST.format("times", 6)}
    )
    bugquarry("mine", repository.path)
    yield bugquarry, repository, list(Dataset(bugquarry.home).tasks())
    collect_garbage(DockerClient(Settings(home=bugquarry.home)), keep=set())


@pytest.fixture
def mined_home(mined, bugquarry, clean_up):
    """A home of the test's own, with those tasks."""
    shutil.copytree(mined[0].home, bugquarry.home, symlinks=True)
    return bugquarry


def write_predictions(file, patches, **more):
    rows = ({"instance_id": n, "model_name_or_path": "a/b", "model_patch": p} for n, p in patches)
    file.write_text("".join(json.dumps(row | more) + "\n" for row in rows))
    return file


def test_from_a_release_at_a_url_to_a_score(mined, bugquarry, model, tmp_path, clean_up):
    miner, repository, (first, second) = mined
    one = first.instance_id
    two = second.instance_id
    right = repository.diff({"calc.py": CODE.format("- -", "-")}, on=first.base_commit)
    wrong = repository.diff({"calc.py": CODE.format("+", "/")}, on=second.base_commit)
    file = write_predictions(
        tmp_path / "one.jsonl", [(one, right), ("nobody-3", right), (two, wrong)], cost=2
    )
    DockerClient(Settings()).api.remove_image(second.image)

    with FileServer(miner.home / "releases") as server:
        grade = ("grade", file, "--release", server.url)
        without_clone = bugquarry.json(*grade, status=1)
        assert (without_clone["resolved_ids"], without_clone["error_ids"]) == ([one], [two])
        assert "nobody-3" in without_clone["problems"][0]

        done = bugquarry(*grade, "--clone-url", repository.path)
        assert f"{one}: running" not in done.stderr
        assert "2 of 2 tasks submitted; 1 resolved, 1 unresolved, 0 empty, 0 error" in done.stdout
        assert "correctly" not in done.stdout
        assert [r.path for r in server.requests].count("/latest/test.parquet") == 1

    grade = ("grade", file, "--release", miner.home / "releases")
    model.exceptions["Equivalent", "a - - b"] = {"is_equivalent": False}
    metrics = bugquarry.json(*grade, **NO_DOCKER, **variables(**model.settings))["metrics"]
    assert (metrics["pass_at"]["1"]["value"], metrics["correctly_resolved"]["value"]) == (0.5, 0)
    assert (metrics["judged_by"], metrics["cost_usd"]) == (["scripted"], 2)

    write_predictions(file, [(one, ""), (two, second.patch)])
    changed = bugquarry.json(*grade, "--out", "report.json")
    assert (changed["empty_patch_ids"], changed["resolved_ids"]) == ([one], [two])
    assert json.loads((bugquarry.folder / "report.json").read_text()) == changed

    sample = write_predictions(tmp_path / "two.jsonl", [(one, right), (two, second.patch)])
    assert "pass@3 100.0%" in " ".join(bugquarry("grade", sample, *grade[2:]).stdout.split())
    renamed = bugquarry("grade", sample, *grade[2:], "--name", "other")
    assert "Reusing 2 results" in renamed.stderr and "take its place" in renamed.stderr
    counts = bugquarry.json("sql", "SELECT model, count(*) AS n FROM grades GROUP BY 1 ORDER BY 1")
    assert counts == [{"model": "a/b", "n": 4}, {"model": "other", "n": 2}]


def test_the_gold_control_passes_and_a_broken_task_is_our_error(mined, mined_home):
    _, _, (first, second) = mined
    result = queries.result_of(mined_home.home, second.instance_id)
    test_spec = spec_in(second.eval_script).but(base_commit="0" * 40)
    script = eval_script(test_spec, language_named("python").driver)
    spool.put(mined_home.home, [result.but(task=second.but(eval_script=script))])
    file = write_predictions(
        mined_home.folder / "it.jsonl", [(second.instance_id, second.patch + "\n")]
    )
    assert mined_home.json("grade", file, status=1)["error_ids"] == [second.instance_id]
    gold = mined_home.json("grade", "--gold", "--id", first.instance_id)
    assert (gold["resolved_instances"], gold["total_instances"]) == (1, 1)
    with mined_home.start("grade", "--gold", "--id", first.instance_id, "--fresh") as again:
        next(line for line in again.stderr if "running the tests" in line)
        again.kill()
    assert mined_home.json("sql", "SELECT resolved FROM grades WHERE run = 'gold'") == [
        {"resolved": True}
    ]
