"""What differs between engines, against a stand-in. The Docker tests run on any real one."""

from contextlib import ExitStack

import pytest

from bugquarry.errors import DockerError
from bugquarry.settings import Settings
from disk.budget import free_images, keep_budget
from envbuilder.docker import layers, recipe, sandbox
from envbuilder.docker.client import DockerClient
from envbuilder.docker.containers import Container
from envbuilder.docker.gc import collect_garbage
from envbuilder.docker.registry import PULLED
from flows.runtime.choose_executor import executor_for
from flows.runtime.cluster import worker
from tests.stand_ins.image_store import ImageStore
from tests.support import verified
from warehouse import spool

DIGEST = "0123456789abcdef"
PUBLISHED = f"docker.io/team/tasks:acme__agent-1-{DIGEST}"

on_both_engines = pytest.mark.parametrize("podman", [False, True], ids=["docker", "podman"])


@pytest.fixture
def serve(monkeypatch):
    def serve(**kind):
        server = stack.enter_context(ImageStore(**kind))
        monkeypatch.setenv("DOCKER_HOST", server.address)
        return server

    with ExitStack() as stack:
        yield serve


def evict_all(home):
    keep_budget(Settings(home=home, disk_gb=1e-9))


def collect_all(home):
    free_images(Settings(home=home), everything=True)


@on_both_engines
@pytest.mark.parametrize("free", [evict_all, collect_all])
def test_a_pulled_image_with_no_labels_goes_and_a_strangers_stays(serve, settings, podman, free):
    server = serve(podman=podman)
    server.add(PUBLISHED)
    server.add("someone/else:latest")
    DockerClient(settings).use_image(PUBLISHED, PULLED)
    free(settings.home)
    assert list(server.images) == ["docker.io/someone/else:latest"]


@pytest.mark.parametrize("free", [evict_all, collect_all])
@pytest.mark.parametrize("prefix", ["localhost", "docker.io"])
def test_an_image_that_podman_lists_under_a_longer_name_goes(serve, settings, prefix, free):
    server = serve(podman=True)
    server.add(f"{prefix}/bugquarry/python:{DIGEST}", DockerClient(settings).labels)
    free(settings.home)
    assert not server.images


@on_both_engines
def test_an_image_stays_however_its_user_spells_it(serve, settings, podman):
    server = serve(podman=podman)
    docker = DockerClient(settings)
    server.add(PUBLISHED, docker.labels)
    short = PUBLISHED.removeprefix("docker.io/")
    for name in (PUBLISHED, short):
        assert collect_garbage(docker, keep={name}) == ([], [])
    assert collect_garbage(docker, keep=set()) == ([short], [])


@on_both_engines
def test_an_engine_that_ignores_the_caps_runs_nothing_unless_the_user_accepts_it(serve, podman):
    server = serve(podman=podman, caps=False)
    refused = pytest.raises(DockerError, match=r"cannot cap memory.*run_without_caps")
    with refused, sandbox.offline(DockerClient(Settings()), "bugquarry/any:1"):
        pass
    assert not [request for request in server.requests if "containers" in request.path]
    assert "no caps" in DockerClient(Settings(run_without_caps=True)).check()


def test_an_engine_that_ignores_the_caps_is_given_no_work(serve, settings):
    serve(caps=False)
    with pytest.raises(DockerError, match="cannot cap memory"), executor_for(settings):
        pass
    with pytest.raises(DockerError, match="cannot cap memory"):
        worker.check_machine()


@pytest.mark.parametrize(
    ("version", "needed"),
    [("4.3.1", True), ("4.9.2", True), ("4.9.3", False), ("5.8.2", False)],
)
def test_only_a_podman_that_needs_instructions_gets_them_in_a_commit(
    serve, settings, version, needed
):
    """A later one would read them as a Dockerfile, and so lose a value's `$` and quotes."""
    server = serve(podman=True, version=version)
    server.add("bugquarry/base:1")
    box = sandbox.Sandbox(Container(DockerClient(settings), "container", "bugquarry/base:1"))
    layer = recipe.Layer(name="task", script="", variables={"PRICE": '"$5"'})
    layers.commit(box, box.image, layer, "bugquarry/task:1")
    assert ("changes=" in server.requests[-1].path) == needed


def test_collecting_garbage_keeps_what_was_built_for_another_platforms_task(serve, settings):
    server = serve()
    steps = [recipe.Layer(name=name, script="true\n") for name in ("base", "task")]
    theirs = recipe.Recipe(base="debian", layers=steps, platform="linux/arm64")
    stored = verified(1, dockerfile=recipe.render(theirs), platform=theirs.platform)
    spool.put(settings.home, [stored])
    ours = theirs.but(platform="linux/amd64")
    unused = f"bugquarry/unused:{DIGEST}"
    for name in (ours.prefixes()[0].tag(), ours.tag(stored.task.instance_id), unused):
        server.add(name, DockerClient(settings).labels)
    assert free_images(settings, everything=False) == ([unused], [])


@on_both_engines
def test_an_engine_with_caps_is_accepted_and_named(serve, podman):
    serve(podman=podman)
    name = "Podman" if podman else "Docker"
    line = f"{name} 29.0, linux/amd64, 2 CPUs, storage driver overlay"
    assert DockerClient(Settings()).check() == line
