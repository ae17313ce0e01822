"""Tasks, images and workers of another platform than the engine's."""

import io
import json
import tarfile
import tomllib
from hashlib import sha256
from types import SimpleNamespace

import pytest
import typer

from bugquarry.errors import InputError
from bugquarry.records import Outcome, Prediction, Result
from cli.commands.shell import shell
from envbuilder.docker import recipe, registry
from envbuilder.docker.sandbox import add_file
from evaluation.harbor import export
from evaluation.runs import ungraded
from flows import rechecking
from flows.grading import grade_at
from tests.support import Repository, attempt, manifest, verified
from verifier.context import WorkerContext
from verifier.queue.results import store_result
from verifier.tasks import examination
from verifier.tasks.images import ensure_image, local_name
from verifier.tasks.pushing import push_image
from verifier.tasks.recheck import HOLDS, CheckResult
from warehouse import spool
from warehouse.dataset import Dataset

AMD = "linux/amd64"
ARM = "linux/arm64"
FOREIGN = "linux/s390x"
RECIPE = recipe.Recipe(base="debian", layers=[recipe.Layer(name="task", script="true\n")])
BROKEN = CheckResult(Outcome.REGRESSION, "a test fails")


def with_recipe(task, made):
    """The task as it would be had it been mined with this recipe."""
    tag = made.tag(task.instance_id)
    changes = {"image": tag, "image_name": tag, "platform": made.platform}
    return task.but(dockerfile=recipe.render(made), **changes)


@pytest.mark.parametrize("platform", [ARM, None])
def test_a_harbor_task_names_the_platform_that_its_row_does(settings, tmp_path, platform):
    task = with_recipe(verified(1).task, RECIPE.but(platform=platform))
    folder = export(task, tmp_path / "out", settings)
    assert tomllib.loads((folder / "task.toml").read_text())["metadata"].get("platform") == platform
    words = (folder / "environment/Dockerfile").read_text().split()
    assert words[1:-1] == ([f"--platform={ARM}"] if platform else [])


@pytest.mark.parametrize(("here", "stays"), [(ARM, True), (AMD, False)])
def test_mining_again_withdraws_a_task_only_on_its_own_platform(settings, here, stays):
    stored = verified(1, platform=AMD)
    spool.put(settings.home, [stored])
    failed = stored.candidate.ended(Outcome.REGRESSION, "a test fails")
    failed = failed.but(dockerfile=recipe.render(RECIPE.but(platform=here)))
    store_result(stored.candidate, Result(candidate=failed), settings)
    assert bool(Dataset(settings.home).ids()) == stays


@pytest.mark.parametrize(
    ("row", "image", "here", "found", "outcome", "afterwards"),
    [
        (AMD, None, AMD, BROKEN, "regression", []),
        (AMD, None, ARM, BROKEN, "error", [AMD]),
        (AMD, None, ARM, HOLDS, "verified", [AMD]),
        (AMD, None, ARM, HOLDS._replace(task=verified(1).task), "error", [AMD]),
        (None, AMD, AMD, BROKEN, "regression", []),
        (None, None, ARM, BROKEN, "error", [None]),
        (None, ARM, AMD, BROKEN, "error", [None]),
        (None, ARM, AMD, HOLDS, "verified", [None]),
        (None, ARM, ARM, HOLDS, "verified", [ARM]),
    ],
)
def test_only_a_recheck_on_a_tasks_own_platform_changes_it(
    monkeypatch, tmp_path, row, image, here, found, outcome, afterwards
):
    task = with_recipe(verified(1).task, RECIPE.but(platform=row))
    spool.put(tmp_path, [verified(1).but(task=task)])
    monkeypatch.setattr(examination, "check_rebuilt", lambda *_: found)
    docker = SimpleNamespace(platform=here, take_image=lambda _: image, platform_of=lambda _: image)
    context = WorkerContext(None, None, lambda: tmp_path, docker)
    executor = SimpleNamespace(run=lambda item, work: work(context))
    assert rechecking._recheck(task, executor, tmp_path).outcome == outcome
    assert [each.platform for each in Dataset(tmp_path).tasks()] == afterwards


@pytest.fixture(scope="module")
def mined(docker, tmp_path_factory):
    """A real task, and the context in which it was mined."""
    repository = Repository(tmp_path_factory.mktemp("platforms") / "porting")
    repository.commit("Start", {"pyproject.toml": manifest("calc"), "calc.py": "SIZE = 0\n"})
    test = "import calc\ndef test_it(): assert calc.SIZE == 1\n"
    task = attempt(repository.fix({"calc.py": "SIZE = 1\n", "test_a.py": test}), docker).task
    return task, WorkerContext(docker.settings, None, lambda: repository.path, docker)


@pytest.fixture
def load_foreign(docker):
    """Gives a name to an empty image of another platform. Some engines' `import` cannot."""
    made = []

    def load_as(name):
        layer = bytes(1024)
        config = {
            "os": "linux",
            "architecture": recipe.architecture_of(FOREIGN),
            "config": {"Labels": {"name": name}},
            "rootfs": {"type": "layers", "diff_ids": [f"sha256:{sha256(layer).hexdigest()}"]},
        }
        listing = [{"Config": "image.json", "RepoTags": [name], "Layers": ["layer.tar"]}]
        archive = io.BytesIO()
        with tarfile.open(fileobj=archive, mode="w") as tar:
            add_file(tar, "layer.tar", layer)
            add_file(tar, "image.json", json.dumps(config).encode())
            add_file(tar, "manifest.json", json.dumps(listing).encode())
        list(docker.api.load_image(archive.getvalue()))
        assert docker.platform_of(name) == FOREIGN
        made.append(docker.api.inspect_image(name)["Id"])

    yield load_as
    for image in made:
        if docker.has_image(image):
            docker.api.remove_image(image, force=True)


def grade(task, context):
    prediction = Prediction(instance_id=task.instance_id, model="agent", patch=task.patch)
    return grade_at(ungraded(prediction, task, "run", context.docker.settings), task, context)


@pytest.mark.docker
@pytest.mark.slow
def test_another_platforms_task_is_graded_in_a_native_image_only_if_it_holds_there(mined):
    native, context = mined
    assert native.platform == context.docker.platform
    task = with_recipe(native, recipe.parse(native.dockerfile).but(platform=FOREIGN))
    assert ensure_image(context.docker, task, context.clone).name == native.image
    assert grade(task, context).status == "resolved"
    assert not context.docker.has_image(task.image)
    with pytest.raises(InputError, match=f"is for {FOREIGN}.*does not pass after the fix"):
        grade(task.but(patch=""), context)
    with pytest.raises(InputError, match=f"Push it from a {FOREIGN} engine"):
        push_image(task, context)


@pytest.mark.docker
@pytest.mark.slow
def test_a_foreign_image_under_a_tasks_name_is_built_again(mined, load_foreign, settings):
    native, context = mined
    docker = context.docker
    old = with_recipe(native, recipe.parse(native.dockerfile).but(platform=None))
    load_foreign(old.image)
    assert ensure_image(docker, old, context.clone) == (native.image, "present", FOREIGN)

    candidate = verified(1).candidate.but(instance_id=old.instance_id, dockerfile=old.dockerfile)
    spool.put(settings.home, [Result(candidate=candidate, task=old)])
    with pytest.raises(typer.Exit):
        shell(old.instance_id, "true", home=settings.home)
    assert docker.platform_of(old.image) == FOREIGN

    docker.api.remove_image(native.image)
    load_foreign(native.image)
    assert ensure_image(docker, native, context.clone).state == "built"
    assert docker.platform_of(local_name(native)) == docker.platform


@pytest.mark.docker
@pytest.mark.slow
def test_a_published_image_that_proves_foreign_is_not_run(mined, load_foreign, registry_address):
    native, context = mined
    docker = context.docker
    old = with_recipe(native, recipe.parse(native.dockerfile).but(platform=None))
    name = registry.published_name(f"{registry_address}/tasks", old.image)
    load_foreign(name)
    registry.push(docker, name, name)
    docker.api.remove_image(name)
    image = ensure_image(docker, old.but(image=name), context.clone)
    assert (image.name, image.task_platform) == (native.image, FOREIGN)
