"""What a recheck does with a task: in the warehouse alone, and then with real images."""

import shutil
from datetime import UTC, datetime, timedelta

import httpx
import pytest

from bugquarry.records import Outcome, Published
from bugquarry.settings import Settings
from envbuilder.docker import recipe, registry
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import collect_garbage
from tests.stand_ins.files import FileServer
from tests.support import Command, Repository, free_port, manifest, verified
from verifier.tasks.examination import Examination
from verifier.tasks.images import local_name
from verifier.tasks.recheck import HOLDS, CheckResult
from verifier.tasks.upkeep import DAYS_TO_FAIL, record_recheck
from warehouse import queries, spool
from warehouse.dataset import Dataset
from warehouse.releases.files import read_manifest

UNBUILT = CheckResult(Outcome.ENV_FAILED, "no such package")
BROKEN = CheckResult(Outcome.REGRESSION, "a test fails")
OUTAGE = CheckResult(Outcome.ERROR, "the index is down")
RECIPE = recipe.Recipe(base="debian", layers=[recipe.Layer(name="task", script="true\n")])


@pytest.fixture
def task(tmp_path):
    tag = RECIPE.tag("acme__agent-1")
    result = verified(1, dockerfile=recipe.render(RECIPE), image=tag, image_name=tag)
    spool.put(tmp_path, [result, verified(2)])
    return result.task


def on_day(day, home, task, *findings):
    """Record a recheck some days after a day last month, and return whether it withdrew."""
    moment = datetime.now(UTC) + timedelta(days=day - 30)
    record = record_recheck(home, task, Examination(*findings), moment)
    assert record.withdrawn != (task.instance_id in Dataset(home).ids())
    return record.withdrawn


def test_a_recipe_must_fail_on_three_days_since_it_last_built(tmp_path, task):
    days = [(0, UNBUILT), (1, UNBUILT), (2, HOLDS), *[(3, UNBUILT)] * 3, (4, OUTAGE), (5, UNBUILT)]
    assert not any(on_day(day, tmp_path, task, finding) for day, finding in days)
    assert not on_day(6, tmp_path, task, OUTAGE)
    assert on_day(7, tmp_path, task, UNBUILT)
    assert queries.result_of(tmp_path, "1").candidate.outcome == "env_failed"


@pytest.mark.parametrize("rebuilt", [UNBUILT, BROKEN])
def test_a_task_stays_for_as_long_as_its_published_image_works(tmp_path, task, rebuilt):
    assert not any(on_day(day, tmp_path, task, rebuilt, HOLDS) for day in range(4))
    assert on_day(4, tmp_path, task, rebuilt, BROKEN)


def test_a_changed_task_replaces_the_old_one_and_keeps_its_published_name(tmp_path, task):
    name = registry.published_name("registry.example/tasks", task.image)
    spool.put(tmp_path, published=[Published(local_image=task.image, image=name)])
    changed = queries.result_of(tmp_path, "1").task.but(PASS_TO_PASS=["steady"])
    on_day(0, tmp_path, task, CheckResult(Outcome.VERIFIED, "it holds", changed))
    assert queries.result_of(tmp_path, "1").task == changed
    spool.put(tmp_path, published=[Published(local_image=task.image, image=None)])
    assert queries.result_of(tmp_path, "1").task.image == task.image


def test_a_failing_recipe_is_tried_first_on_the_next_day(tmp_path, task):
    def first():
        return queries.due_for_recheck(tmp_path, Dataset(tmp_path).ids(), 1, DAYS_TO_FAIL)

    spool.put(tmp_path, [queries.result_of(tmp_path, "1")])
    assert first() == ["acme__agent-2"]
    on_day(29, tmp_path, task, UNBUILT)
    assert first() == ["acme__agent-1"]
    on_day(30, tmp_path, task, UNBUILT)
    assert first() == ["acme__agent-2"]


@pytest.fixture(scope="module")
def mined(shared_layers, tmp_path_factory):
    """A home with one task, from a local clone."""
    folder = tmp_path_factory.mktemp("mined")
    repository = Repository(folder / "rotting")
    repository.commit("Start", {"pyproject.toml": manifest("calc"), "calc.py": "SIZE = 0\n"})
    test = "import calc\ndef test_it(): assert calc.SIZE == 1\n"
    repository.commit("Grow (#1)", {"calc.py": "SIZE = 1\n", "test_a.py": test})
    miner = Command(folder / "cwd")
    miner("mine", repository.path)
    yield miner.home
    collect_garbage(DockerClient(Settings(home=miner.home)), keep=set())


@pytest.fixture
def stored(mined, bugquarry, clean_up):
    """That task, in a home of the test's own."""
    shutil.copytree(mined, bugquarry.home, symlinks=True)
    return queries.result_of(bugquarry.home, "1")


@pytest.mark.docker
@pytest.mark.system
def test_a_rotted_recipe_withdraws_a_task_only_with_no_working_image(bugquarry, stored):
    home = bugquarry.home
    rotted = stored.task.but(dockerfile=stored.task.dockerfile.replace("pytest==", "pytest==0.0."))
    local = local_name(rotted)
    rotted = rotted.but(image=local, image_name=local)
    name = registry.published_name(f"127.0.0.1:{free_port()}/tasks", local)
    spool.put(home, [stored.but(task=rotted)], published=[Published(local_image=local, image=name)])
    for day in (0, 1):
        on_day(day, home, rotted, UNBUILT)
    docker = DockerClient(Settings(home=home))
    registry.add_name(docker, stored.task.image, name)
    try:
        (found,) = bugquarry.json("recheck")
    finally:
        docker.api.remove_image(name)
    assert (found["outcome"], found["withdrawn"]) == ("env_failed", False)
    assert "published image works" in found["reason"]

    spool.put(home, published=[Published(local_image=local, image=None)])
    assert bugquarry.json("recheck")[0]["withdrawn"]
    released = read_manifest(home / "releases/latest")
    assert (released.tasks, released.withdrawn) == (0, [rotted.instance_id])
    assert "pytest" in released.reasons[rotted.instance_id]
    assert collect_garbage(docker, keep=set()) == ([], [])


@pytest.mark.docker
@pytest.mark.slow
def test_a_broken_index_costs_no_task_and_no_outcome(bugquarry, stored, tmp_path):
    home = bugquarry.home
    with FileServer(tmp_path) as server:  # It answers 404 for every package.
        index = {"BUGQUARRY_PYTHON_INDEX": f"{server.url}/simple"}
        assert bugquarry.json("recheck", status=1, **index)[0]["outcome"] == "error"
        assert queries.result_of(home, "1").candidate == stored.candidate
        assert queries.days_of_failed_builds(home, stored.task.instance_id) == set()

        failed = stored.but(candidate=stored.candidate.ended(Outcome.ENV_FAILED, "no"), task=None)
        spool.put(home, [failed])
        shutil.rmtree(home / "environments")
        assert bugquarry.json("mine", "--retry", "env_failed", **index)["outcomes"] == {"error": 1}
    assert queries.result_of(home, "1") == failed


@pytest.mark.docker
@pytest.mark.system
def test_a_fix_that_no_longer_passes_is_withdrawn_using_the_recorded_clone(bugquarry, stored):
    spool.put(bugquarry.home, [stored.but(task=stored.task.but(patch=""))])
    (found,) = bugquarry.json("recheck", "--clone-url", "/nowhere")
    assert (found["outcome"], found["withdrawn"]) == ("no_fail_to_pass", True)
    assert "does not pass after the fix" in bugquarry("show", "1").stdout


@pytest.mark.docker
@pytest.mark.slow
def test_a_release_names_the_images_that_a_registry_holds(
    bugquarry, stored, registry_address, tmp_path
):
    task = stored.task
    latest = bugquarry.home / "releases/latest"
    spool.put(bugquarry.home, [verified(2)])
    push = ("images", "push", task.instance_id, "--registry")
    refused = bugquarry(*push, f"127.0.0.1:{free_port()}/tasks", status=2)
    assert "did not take the image" in refused.stderr

    bugquarry(*push, f"{registry_address}/tasks")
    unpushed, pushed = Dataset(bugquarry.home, latest).tasks()
    (tag,) = httpx.get(f"http://{registry_address}/v2/tasks/tags/list").json()["tags"]
    assert pushed.image == pushed.image_name == f"{registry_address}/tasks:{tag}"
    assert unpushed == verified(2).task

    for name in (pushed.image, task.image):
        DockerClient(Settings()).api.remove_image(name)
    user = Command(tmp_path / "user")
    report = user.json("grade", "--gold", "--release", latest, "--id", task.instance_id)
    assert report["resolved_instances"] == 1

    shutil.rmtree(next(tmp_path.glob(f"registry/**/tags/{tag}")))
    bugquarry("recheck", task.instance_id)
    assert list(Dataset(bugquarry.home, latest).tasks([task.instance_id])) == [task]
