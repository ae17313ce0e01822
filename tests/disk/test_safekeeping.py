"""Freeing disk costs no task its means of being built, and no other home its images."""

import os
import shutil

import pytest

from bugquarry.git import Tree, git
from bugquarry.last_used import LastUsed
from bugquarry.progress import AttemptLog
from bugquarry.records import Result
from bugquarry.settings import Settings
from disk.budget import free_images, keep_budget
from envbuilder.docker import recipe
from envbuilder.docker.base import base_recipe
from envbuilder.docker.checkout import checkout_script
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import collect_garbage
from envbuilder.docker.images import ImageBuilder
from miners.clones.finding import clone_for
from miners.clones.opening import open_repo
from miners.clones.saved_bases import find_saved_base, save_base
from tests.stand_ins.files import FileServer
from tests.support import NO_DOCKER, shell, verified
from verifier.tasks.images import ensure_image
from warehouse import queries, spool
from warehouse.database import FILE_NAME, load_spool
from warehouse.releases import release_store


def evict_all(home):
    for stamp in LastUsed(home).folder.glob("*"):
        os.utime(stamp, (0, 0))
    keep_budget(Settings(home=home, disk_gb=1e-12))


def store_task(home, commit, clone, **changes):
    result = verified(1, base_commit=commit, **changes)
    candidate = result.candidate.but(base_commit=commit, clone=str(clone))
    spool.put(home, [Result(candidate=candidate, task=result.task)])
    release_store.publish(home)
    return result.task


@pytest.mark.parametrize("warehouse_is_lost", [False, True])
def test_a_base_commit_outlasts_its_clone_and_its_repository(
    repository, tmp_path, monkeypatch, warehouse_is_lost
):
    monkeypatch.setenv(*next(iter(NO_DOCKER.items())))
    repository.commit("Start", {"a.py": "x = 0\n"})
    base = repository.commit("Grow", {"b/c.py": "y = 0\n"})
    repository.git("update-server-info")
    with FileServer(tmp_path) as server:
        settings = Settings(home=tmp_path / "home", clone_url=f"{server.url}/project/.git")
        clone = open_repo("acme/agent", settings).path
    task = store_task(settings.home, base, clone)
    if warehouse_is_lost:
        (settings.home / FILE_NAME).unlink()
    evict_all(settings.home)
    assert not clone.exists()
    kept = Tree(clone_for(task, settings), base)
    assert [kept.read(path) for path in kept.paths] == ["x = 0\n", "y = 0\n"]


def test_kept_commits_share_their_files_and_hold_no_history(repository, tmp_path):
    first = repository.tree({"large": os.urandom(200_000), "a.py": "x = 0\n"})
    skipped = repository.tree({"a.py": "x = 1\n"})
    last = repository.tree({"a.py": "x = 2\n"})
    for tree in (last, first, first):
        save_base(tmp_path, "acme/agent", tree)
    store = find_saved_base(tmp_path, "acme/agent", last.commit)
    git(store, "fsck", "--full")
    assert Tree(store, first.commit).read_bytes("large") == first.read_bytes("large")
    assert find_saved_base(tmp_path, "acme/agent", skipped.commit) is None
    assert sum(pack.stat().st_size for pack in store.rglob("*.pack")) < 210_000


def test_a_task_is_built_from_its_recorded_clone_whatever_clone_url_says(repository, settings):
    task = store_task(settings.home, repository.commit("Start", {"a.py": ""}), repository.path)
    assert clone_for(task, Settings(home=settings.home, clone_url="/nowhere")) == repository.path


@pytest.mark.parametrize("relocate", [shutil.move, shutil.copytree])
def test_clones_inside_a_home_go_with_it(tmp_path, relocate):
    def clones(home):
        return [row[0] for row in queries.ask(home, "SELECT clone FROM candidates").rows]

    def put(number, clone):
        spool.put(old, [Result(candidate=verified(number).candidate.but(clone=str(clone)))])

    old = tmp_path / "home"
    new = tmp_path / "new"
    (old / "samples/a").mkdir(parents=True)
    put(1, old / "samples/a")
    put(2, tmp_path / "home-made")
    load_spool(old)
    put(3, old / "clones/evicted.git")
    relocate(old, new)
    expected = [new / "samples/a", tmp_path / "home-made", new / "clones/evicted.git"]
    assert clones(new) == list(map(str, expected))


@pytest.fixture
def homes(shared_layers, tmp_path):
    """Two paths for homes, whose images are removed afterwards."""
    yield (paths := (tmp_path / "one", tmp_path / "two"))
    for home in (*paths, *paths):
        collect_garbage(DockerClient(Settings(home=home)), keep=set())


def build(home, script, tree=None):
    """Return the recipe and the tag of a small image, built by this home."""
    docker = DockerClient(Settings(home=home))
    folders = ["/testbed" if tree else "/opt"]
    layer = recipe.Layer(name="task", script=script, folders=folders, needs_checkout=bool(tree))
    made = base_recipe(docker).adding(layer)
    return made, ImageBuilder(docker, "a/b", tree, AttemptLog("")).build(made, "acme__agent-1")


def collect_all(home):
    free_images(Settings(home=home), everything=True)


@pytest.mark.docker
def test_an_image_stays_while_another_home_uses_it(homes, tmp_path):
    builder, user = homes
    _, image = build(builder, f"echo {tmp_path} >/opt/note")
    docker = DockerClient(Settings(home=user))
    docker.take_image(image)
    for free in (evict_all, collect_all):
        free(builder)
        assert docker.has_image(image)
    collect_all(user)
    evict_all(builder)
    assert not docker.has_image(image)


@pytest.mark.docker
def test_a_copy_spares_its_originals_images_and_a_moved_home_keeps_its_own(homes, tmp_path):
    first, second = homes
    _, image = build(first, f"echo {tmp_path} >/opt/note")
    docker = DockerClient(Settings(home=second))
    shutil.copytree(first, second)
    evict_all(second)
    assert docker.has_image(image)
    docker.take_image(image)
    collect_all(first)
    assert docker.has_image(image)
    shutil.rmtree(second)
    shutil.move(first, second)
    evict_all(second)
    assert not docker.has_image(image)


@pytest.mark.docker
def test_a_task_whose_image_was_its_last_copy_can_be_built_again(homes, repository, tmp_path):
    settings = Settings(home=homes[0], clone_url="/nowhere")
    tree = repository.tree({"note": str(tmp_path)})
    made, image = build(settings.home, checkout_script(tree.commit), tree)
    row = {"dockerfile": recipe.render(made), "image": image}
    docker = DockerClient(settings)
    shutil.rmtree(repository.path)

    store_task(settings.home, "f" * 40, repository.path, **row)  # Nothing holds this commit.
    evict_all(settings.home)
    assert docker.has_image(image)

    shutil.rmtree(settings.home / "releases")
    task = store_task(settings.home, tree.commit, repository.path, **row)
    collect_all(settings.home)
    assert not docker.has_image(image)
    assert ensure_image(docker, task, lambda: clone_for(task, settings)).state == "built"
    assert shell(docker, image, "cat note").strip() == str(tmp_path)


@pytest.mark.docker
@pytest.mark.system
def test_a_moved_home_from_before_places_were_noted_keeps_its_images(
    homes, bugquarry, repository, tmp_path
):
    first, second = homes
    repository.commit("Start", {"README.md": "x"})
    bugquarry("mine", repository.path, "--home", first)
    _, image = build(first, f"echo {tmp_path} >/opt/note")
    for name in ("places", FILE_NAME):
        (first / name).unlink()
    shutil.move(first, second)
    assert bugquarry.json("images", "gc", "--home", second)["images"] == [image]
