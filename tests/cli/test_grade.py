"""From a release to a score, and keeping the release sound, as users do it."""

import json
import shutil
import subprocess

import httpx
import pytest

from bugquarry.records import Result
from bugquarry.settings import Settings
from envbuilder.engine import Engine
from envbuilder.housekeeping import collect_garbage
from envbuilder.language import language_named
from envbuilder.testrun import eval_script, job_in
from tests.stand_ins.files import FileServer
from tests.support import NO_DOCKER, Command, Repository, free_port, manifest, program, variables
from tests.ui import answers, until
from warehouse import queries, spool
from warehouse.shelf import Shelf

pytestmark = [pytest.mark.docker, pytest.mark.system]

CODE = "def add(a, b):\n    return a {} b\n\n\ndef times(a, b):\n    return a {} b\n"
TEST = "import calc\ndef test_it(): assert calc.{}(2, 3) == {}\n"


@pytest.fixture(scope="module")
def mined(shared_layers, tmp_path_factory):
    """A home with two tasks, their repository, and the tasks."""
    folder = tmp_path_factory.mktemp("mined")
    repository, bugquarry = Repository(folder / "calc"), Command(folder / "cwd")
    repository.commit("Start", {"pyproject.toml": manifest("calc"), "calc.py": CODE.format(*"--")})
    repository.commit(
        "Add (#1)", {"calc.py": CODE.format(*"+-"), "test_a.py": TEST.format("add", 5)}
    )
    repository.commit(
        "Times (#2)", {"calc.py": CODE.format(*"+*"), "test_b.py": TEST.format("times", 6)}
    )
    bugquarry("mine", repository.path)
    yield bugquarry, repository, list(Shelf(bugquarry.home).tasks())
    collect_garbage(Engine(Settings(home=bugquarry.home)), keep=set())


@pytest.fixture
def copy(mined, bugquarry, clean_up):
    """A home of the test's own, with those tasks."""
    shutil.copytree(mined[0].home, bugquarry.home, symlinks=True)
    return bugquarry


def write(file, patches, **more):
    rows = ({"instance_id": n, "model_name_or_path": "a/b", "model_patch": p} for n, p in patches)
    file.write_text("".join(json.dumps(row | more) + "\n" for row in rows))
    return file


def test_from_a_release_at_a_url_to_a_score(mined, bugquarry, model, tmp_path, clean_up):
    miner, repository, (first, second) = mined
    one, two = first.instance_id, second.instance_id
    right = repository.diff({"calc.py": CODE.format("- -", "-")}, on=first.base_commit)
    wrong = repository.diff({"calc.py": CODE.format("+", "/")}, on=second.base_commit)
    file = write(tmp_path / "one.jsonl", [(one, right), ("nobody-3", right), (two, wrong)], cost=2)
    Engine(Settings()).api.remove_image(second.image)

    with FileServer(miner.home / "releases") as server:
        grade = ("grade", file, "--release", server.url)
        lacking = bugquarry.json(*grade, status=1)
        assert (lacking["resolved_ids"], lacking["error_ids"]) == ([one], [two])
        assert "nobody-3" in lacking["problems"][0]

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

    write(file, [(one, ""), (two, second.patch)])
    changed = bugquarry.json(*grade, "--out", "report.json")
    assert (changed["empty_patch_ids"], changed["resolved_ids"]) == ([one], [two])
    assert json.loads((bugquarry.folder / "report.json").read_text()) == changed

    sample = write(tmp_path / "two.jsonl", [(one, right), (two, second.patch)])
    assert "pass@3 100.0%" in " ".join(bugquarry("grade", sample, *grade[2:]).stdout.split())
    moved = bugquarry("grade", sample.rename(tmp_path / "moved.jsonl"), *grade[2:])
    assert "Reusing 2 results" in moved.stderr and "take its place" in moved.stderr
    bugquarry("grade", write(sample, [(one, right), (two, "")]), *grade[2:], "--id", one)
    bugquarry("grade", write(file, [(one, right)]), *grade[2:], "--name", "other")
    counts = bugquarry.json("sql", "SELECT model, count(*) AS n FROM grades GROUP BY 1 ORDER BY 1")
    assert counts == [{"model": "a/b", "n": 7}, {"model": "other", "n": 1}]


def test_the_gold_control_passes_and_a_broken_task_is_our_error(mined, copy):
    _, _, (first, second) = mined
    story = queries.story(copy.home, second.instance_id)
    job = job_in(second.eval_script).but(base_commit="0" * 40)
    script = eval_script(job, language_named("python").driver)
    spool.put(copy.home, [story.but(task=second.but(eval_script=script))])
    file = write(copy.folder / "it.jsonl", [(second.instance_id, second.patch + "\n")])
    assert copy.json("grade", file, status=1)["error_ids"] == [second.instance_id]
    gold = copy.json("grade", "--gold", "--id", first.instance_id)
    assert (gold["resolved_instances"], gold["total_instances"]) == (1, 1)
    with copy.start("grade", "--gold", "--id", first.instance_id, "--fresh") as again:
        next(line for line in again.stderr if "running the tests" in line)
        again.kill()
    assert copy.json("sql", "SELECT resolved FROM grades WHERE run = 'gold'") == [
        {"resolved": True}
    ]


def test_a_task_that_has_rotted_leaves_the_next_release_with_the_reason(mined, copy):
    _, _, (first, second) = mined
    gone = second.dockerfile.replace("pytest==", "pytest==0.0.")
    story = queries.story(copy.home, second.instance_id)
    spool.put(copy.home, [story.but(task=second.but(dockerfile=gone))])
    (held,), (rotted,) = (copy.json("recheck", "--sample", 1) for _ in range(2))
    assert (held["instance_id"], held["outcome"]) == (first.instance_id, "verified")
    assert (rotted["instance_id"], rotted["outcome"]) == (second.instance_id, "env_failed")
    manifest = json.loads((copy.home / "releases/latest/manifest.json").read_text())
    assert (manifest["tasks"], manifest["withdrawn"]) == (1, [second.instance_id])
    assert "pytest" in manifest["reasons"][second.instance_id]
    assert collect_garbage(Engine(Settings(home=copy.home)), keep=set()) == ([], [])


def test_a_task_whose_fix_no_longer_passes_is_withdrawn_but_not_for_our_own_failure(mined, copy):
    _, _, (first, _) = mined
    candidate = queries.story(copy.home, first.instance_id).candidate
    spool.put(copy.home, [Result(candidate=candidate, task=first.but(patch=""))])
    recheck = ("recheck", first.instance_id)
    assert copy.json(*recheck, "--clone-url", "/nowhere", status=1)[0]["outcome"] == "error"
    assert copy.json("status")["tasks"] == 2
    assert copy.json(*recheck)[0]["outcome"] == "no_fail_to_pass"
    assert "does not pass after the fix" in copy("show", first.instance_id).stdout


@pytest.fixture
def registry(tmp_path):
    address = f"127.0.0.1:{free_port()}"
    storage = {"filesystem": {"rootdirectory": str(tmp_path / "registry")}}
    config = tmp_path / "registry.yaml"
    config.write_text(json.dumps({"version": 0.1, "storage": storage, "http": {"addr": address}}))
    command = [program("docker-registry"), "serve", config]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        until(lambda: answers(f"http://{address}/v2/"))
        yield address
        server.kill()


@pytest.mark.slow
def test_a_release_names_the_images_that_a_registry_holds(mined, copy, registry, tmp_path):
    _, _, (first, second) = mined
    engine, latest = Engine(Settings()), copy.home / "releases/latest"
    refused = copy("images", "push", "--registry", f"127.0.0.1:{free_port()}/tasks", status=2)
    assert "did not take the image" in refused.stderr

    copy("images", "push", first.instance_id, "--registry", f"{registry}/tasks")
    pushed, local = Shelf(copy.home, latest).tasks()
    (tag,) = httpx.get(f"http://{registry}/v2/tasks/tags/list").json()["tags"]
    assert pushed.image == pushed.image_name == f"{registry}/tasks:{tag}"
    assert local == second

    for name in (pushed.image, first.image):
        engine.api.remove_image(name)
    user = Command(tmp_path / "user")
    report = user.json("grade", "--gold", "--release", latest, "--id", first.instance_id)
    assert report["resolved_instances"] == 1

    shutil.rmtree(next(tmp_path.glob(f"registry/**/tags/{tag}")))
    copy("recheck", first.instance_id)
    assert next(Shelf(copy.home, latest).tasks()) == first
