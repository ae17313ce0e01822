"""What users stored with the released version opens whole. README.md says how it was made."""

import json
import shutil
import tarfile
from pathlib import Path

import pyarrow.parquet
import pytest

from bugquarry.records import Outcome, Result
from bugquarry.settings import Settings
from envbuilder.docker import recipe
from envbuilder.docker.base import base_recipe, ensure_base
from envbuilder.docker.client import DockerClient
from envbuilder.docker.registry import add_name
from envbuilder.languages.python import layers as python_layers
from envbuilder.languages.python.spec import PythonSpec
from envbuilder.languages.rust import layers as rust
from miners.clones.finding import clone_for
from tests.support import Command
from verifier.tasks.publishing import publish, restore
from verifier.tasks.upgrade import up_to_date
from warehouse import queries, spool
from warehouse.database import FILE_NAME
from warehouse.dataset import Dataset
from warehouse.releases import release_store
from warehouse.releases.files import read_manifest

MADE_AT = "/srv/bugquarry"
PYTHON = "local__old-pocketagent-6"
RUST = "local__old-clipper-21"


@pytest.fixture
def home(tmp_path):
    with tarfile.open(Path(__file__).with_name("made_by_840d5af.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path / "home"


def test_every_view_keeps_its_columns_and_rows(home):
    assert {json.loads(file.read_text())["format"] for file in spool.waiting(home)} == {4}
    views = json.loads((home.parent / "views.json").read_text().replace(MADE_AT, str(home)))
    assert len(views["grades"]["rows"]) == 2
    for name, view in views.items():
        columns = ", ".join(f'"{column}"' for column in view["columns"])
        query = f"SELECT to_json(t)::VARCHAR FROM (SELECT {columns} FROM {name}) AS t"
        rows = [json.loads(row) for (row,) in queries.ask(home, query).rows]
        assert sorted(rows, key=str) == sorted(view["rows"], key=str), name
    assert list((home / "spool").iterdir()) == []


def test_the_release_opens_and_the_next_one_has_its_tasks_up_to_date(home):
    old = release_store.latest(home)
    rows = pyarrow.parquet.read_table(old.path / "test.parquet").to_pylist()
    tasks = list(Dataset(home, old.path).tasks())
    assert [task.model_dump(include=rows[0].keys()) for task in tasks] == rows
    assert len(Dataset(home, old.path).facts()) == 2
    assert release_store.publish(home) == old

    new = publish(Settings(home=home))
    assert read_manifest(new.path).changed == [RUST, PYTHON]
    upgraded = list(map(up_to_date, tasks))
    assert list(Dataset(home, new.path).tasks()) == list(Dataset(home).tasks()) == upgraded
    assert not publish(Settings(home=home)).new


def test_a_withdrawal_that_comes_before_its_first_new_release_is_published(home):
    candidate = queries.result_of(home, RUST).candidate
    spool.put(home, [Result(candidate=candidate.ended(Outcome.FLAKY, "a test is flaky"))])
    manifest = read_manifest(publish(Settings(home=home)).path)
    assert manifest.reasons == {RUST: "flaky: a test is flaky"}


def test_its_release_restores_a_lost_warehouse(home):
    (home / FILE_NAME).unlink()
    assert restore(None, Settings(home=home)).restored == [RUST, PYTHON]
    assert list(Dataset(home).tasks()) == list(Dataset(home, home / "releases/latest").tasks())


def test_its_clones_are_found_where_the_home_now_lies(home):
    clones = [clone_for(task, Settings(home=home)) for task in Dataset(home).tasks()]
    assert clones == [home / "samples/old-clipper", home / "samples/old-pocketagent"]


@pytest.fixture
def old_tool_layers(home, rust_layers):
    """Give the shared layers of tools the tags that 840d5af had for them.

    Only a stack whose every script is still the same is reused. Any other is built by the test.
    """
    docker = DockerClient(Settings(home=home))
    base = base_recipe(docker)
    python = PythonSpec(python="3.11", pythons=["3.11"], day="2025-03-03", roots=[], local={})
    stacks = [python_layers.tools(python), [rust.tools(), rust.toolchain("1.85.1")]]
    shared = [base.adding(*stack) for stack in stacks]
    added = []
    for task in Dataset(home).tasks():
        old = recipe.parse(task.dockerfile)
        ensure_base(docker, old.base)
        for new in shared:
            tools = old.but(layers=old.layers[: len(new.layers)])
            if tools.layers == new.layers and not docker.has_image(tools.tag()):
                add_name(docker, new.tag(), tools.tag())
                added.append(tools.tag())
    yield
    for tag in added:
        docker.api.remove_image(tag)


@pytest.mark.docker
@pytest.mark.system
@pytest.mark.usefixtures("old_tool_layers", "clean_up")
def test_its_real_fixes_resolve_with_only_the_release_and_the_repositories(home, tmp_path):
    release = shutil.copytree(home / "releases/latest", tmp_path / "release")
    docker = DockerClient(Settings(home=home))
    for task in Dataset(home, release).tasks():
        if docker.has_image(task.image):  # Only an interrupted run of this test leaves one.
            docker.api.remove_image(task.image)
    clones = ("--clone-url", f"{home}/samples/{{name}}")
    user = Command(tmp_path / "user")
    report = user.json("grade", "--gold", "--release", release, *clones)
    assert report["resolved_ids"] == [RUST, PYTHON]
    with_todays_runner = user.json("images", "build", "--verify", "--release", release)
    assert [each["state"] for each in with_todays_runner] == ["verified"] * 2
