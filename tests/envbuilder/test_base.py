"""Which base a recipe names and is built on, where Docker can pull nothing."""

from types import SimpleNamespace

import pytest
from filelock import FileLock

from bugquarry.errors import DockerError
from bugquarry.progress import ProgressReporter, reporter
from bugquarry.settings import Settings
from envbuilder.docker import base

BOOKWORM = "bugquarry/bootstrap:debian-bookworm"
FIRST_RELEASES = "debian:bookworm-slim"
HERE = "linux/amd64"


@pytest.fixture
def host(monkeypatch, tmp_path):
    """A Debian 12 host that has bootstrapped its base. No real registry is asked."""
    host = SimpleNamespace(images={BOOKWORM: HERE}, messages=[], system={"ID": "debian"})
    host.system["VERSION_CODENAME"] = "bookworm"

    def docker(base_image):
        return SimpleNamespace(
            settings=Settings(base_image=base_image),
            platform=HERE,
            platform_of=host.images.__getitem__,
            has_image=host.images.__contains__,
            lock=lambda name: FileLock(tmp_path / "lock"),
            api=SimpleNamespace(pull=lambda *_, **__: [{"error": "toomanyrequests"}]),
        )

    host.ensure = lambda name, chosen: base.ensure_base(docker(chosen), name)
    host.recipe = lambda chosen: base.base_recipe(docker(chosen))
    monkeypatch.setattr(base, "_default_is_available", None)
    monkeypatch.setattr(base, "can_bootstrap", lambda: True)
    monkeypatch.setattr(base.platform, "freedesktop_os_release", lambda: host.system)
    listener = ProgressReporter()
    listener.say = host.messages.append
    token = reporter.set(listener)
    yield host
    reporter.reset(token)


def test_without_a_registry_the_cause_is_reported_and_the_recipe_names_the_bootstrap(host):
    assert host.recipe(None).base == BOOKWORM
    assert "toomanyrequests" in host.messages[-1]


def test_the_default_is_used_where_it_can_be_had(host):
    host.images[base.DEFAULT_BASE] = HERE
    assert host.recipe(None).base == base.DEFAULT_BASE


@pytest.mark.parametrize("name", ["ubuntu:24.04", "debian:bookworm-slim"])
def test_a_named_image_is_never_replaced_also_when_its_recipe_is_rebuilt(host, name):
    recipe = host.recipe(name)
    for chosen in (name, None, "bootstrap"):
        with pytest.raises(DockerError, match=rf"{name} cannot be pulled \(toomanyrequests\)"):
            host.ensure(recipe.base, chosen)


def test_a_base_of_another_platform_is_never_built_on(host):
    host.images["ubuntu:24.04"] = "linux/arm64"
    with pytest.raises(DockerError, match=r"is for linux/arm64.* linux/amd64 \(toomanyrequests"):
        host.ensure("ubuntu:24.04", None)


def test_a_host_does_not_bootstrap_for_an_engine_of_another_architecture(host, monkeypatch):
    host.images[BOOKWORM] = "linux/arm64"
    monkeypatch.setattr(base.platform, "machine", lambda: "aarch64")
    with pytest.raises(DockerError, match="only for arm64, and its Docker engine runs linux/amd64"):
        host.ensure(BOOKWORM, "bootstrap")


def test_another_systems_bootstrap_is_not_replaced_by_this_hosts(host):
    with pytest.raises(DockerError, match="only a host that runs ubuntu noble"):
        host.ensure("bugquarry/bootstrap:ubuntu-noble", "bootstrap")


def test_a_recipe_of_the_first_release_rebuilds_on_the_same_system_with_no_registry(host):
    assert host.ensure(FIRST_RELEASES, None) == BOOKWORM
    assert "toomanyrequests" in host.messages[-1]
    host.system.update(ID="ubuntu", VERSION_CODENAME="noble")
    host.images["bugquarry/bootstrap:ubuntu-noble"] = HERE
    with pytest.raises(DockerError, match="set base_image to bootstrap"):
        host.ensure(FIRST_RELEASES, None)
    assert host.ensure(FIRST_RELEASES, "bootstrap") == "bugquarry/bootstrap:ubuntu-noble"
