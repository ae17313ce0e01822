"""Published names, and pulls that fail after the engine has answered with status 200."""

import pytest

from bugquarry.errors import DockerError, InputError
from bugquarry.progress import ProgressReporter, reporter
from envbuilder.docker import registry
from envbuilder.docker.base import ensure_base
from envbuilder.docker.client import DockerClient
from envbuilder.docker.recipe import Layer, Recipe, render
from tests.stand_ins.engine import PullingEngine
from tests.support import verified
from verifier.tasks.images import ensure_image

RECIPE = Recipe(base="debian", layers=[Layer(name="task", script="true\n")])
REPOSITORY = "registry.example:5000/tasks"
PLATFORMS = ("linux/amd64", "linux/arm64")
BEGUN = {"status": "Downloading", "id": "abc"}


@pytest.fixture
def daemon(monkeypatch):
    with PullingEngine() as server:
        monkeypatch.setenv("DOCKER_HOST", server.url.replace("http", "tcp"))
        yield server


@pytest.mark.parametrize("name", ["acme__agent-1", "a" * 200])
def test_no_two_platforms_share_a_published_name(name):
    pairs = [(RECIPE.tag(name), None)]
    for platform in PLATFORMS:
        pairs += [(RECIPE.tag(name), platform), (RECIPE.but(platform=platform).tag(name), platform)]
    names = {registry.published_name(REPOSITORY, *pair): pair[0] for pair in pairs}
    assert len(names) == len(pairs)
    for published, local in names.items():
        assert len(published.rpartition(":")[2]) <= 128
        assert {each for each in names.values() if registry.is_name_of(published, each)} == {local}


@pytest.mark.parametrize(
    ("last", "cause"),
    [
        ({"error": "unexpected EOF", "errorDetail": {"message": "unexpected EOF"}}, "EOF"),
        ({"errorDetail": {"message": "layer verification failed"}}, "verification failed"),
        ({"error": "write /var/lib/docker: no space left on device"}, "The disk is full"),
        (None, "broke off"),
    ],
)
def test_a_base_images_late_error_is_told(daemon, settings, last, cause):
    daemon.messages = [BEGUN, last] if last else [BEGUN]
    daemon.cut = last is None
    with pytest.raises(DockerError, match=cause):
        ensure_base(DockerClient(settings), "registry.example/base:1")


def test_a_task_images_late_error_is_told_before_it_is_built_instead(daemon, settings):
    daemon.messages = [BEGUN, {"errorDetail": {"message": "unexpected EOF"}}]
    image = registry.published_name(REPOSITORY, RECIPE.tag("acme__agent-1"))
    task = verified(1, dockerfile=render(RECIPE), image=image).task
    messages_shown = []
    listener = ProgressReporter()
    listener.say = messages_shown.append

    def no_clone():
        raise InputError("there is no clone to build from")

    token = reporter.set(listener)
    with pytest.raises(InputError, match="no clone"):
        ensure_image(DockerClient(settings), task, no_clone)
    reporter.reset(token)
    assert messages_shown == [f"{image} cannot be pulled (unexpected EOF), so it is built."]
