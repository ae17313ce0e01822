"""Which base a recipe names and is built on, where Docker can pull nothing."""

from types import SimpleNamespace

import pytest
from filelock import FileLock

from bugquarry.errors import EngineError
from bugquarry.progress import Watcher, watcher
from bugquarry.settings import Settings
from envbuilder import base

BOOKWORM = "bugquarry/bootstrap:debian-bookworm"
FIRST_RELEASES = "debian:bookworm-slim"


@pytest.fixture
def host(monkeypatch, tmp_path):
    """A Debian 12 host that has bootstrapped its base. No real registry is asked."""
    host = SimpleNamespace(images={BOOKWORM}, said=[], system={"ID": "debian"})
    host.system["VERSION_CODENAME"] = "bookworm"

    def engine(settings):
        return SimpleNamespace(
            settings=settings,
            has_image=host.images.__contains__,
            lock=lambda name: FileLock(tmp_path / "lock"),
            api=SimpleNamespace(pull=lambda *_, **__: [{"error": "toomanyrequests"}]),
        )

    host.ensure = lambda name, chosen: base.ensure_base(engine(Settings(base_image=chosen)), name)
    monkeypatch.setattr(base, "Engine", engine)
    monkeypatch.setattr(base, "_default_is_available", [])
    monkeypatch.setattr(base, "can_bootstrap", lambda: True)
    monkeypatch.setattr(base.platform, "freedesktop_os_release", lambda: host.system)
    listener = Watcher()
    listener.say = host.said.append
    token = watcher.set(listener)
    yield host
    watcher.reset(token)


def test_without_a_registry_the_cause_is_said_and_the_recipe_names_the_bootstrap(host):
    assert base.base_recipe(Settings(base_image=None)).base == BOOKWORM
    assert "toomanyrequests" in host.said[-1]


def test_the_default_is_used_where_it_can_be_had(host):
    host.images.add(base.DEFAULT_BASE)
    assert base.base_recipe(Settings(base_image=None)).base == base.DEFAULT_BASE


@pytest.mark.parametrize("name", ["ubuntu:24.04", "debian:bookworm-slim"])
def test_a_named_image_is_never_replaced_also_when_its_recipe_is_rebuilt(host, name):
    recipe = base.base_recipe(Settings(base_image=name))
    for chosen in (name, None, "bootstrap"):
        with pytest.raises(EngineError, match=rf"{name} cannot be pulled \(toomanyrequests\)"):
            host.ensure(recipe.base, chosen)


def test_another_systems_bootstrap_is_not_replaced_by_this_hosts(host):
    with pytest.raises(EngineError, match="only a host that runs ubuntu noble"):
        host.ensure("bugquarry/bootstrap:ubuntu-noble", "bootstrap")


def test_a_recipe_of_the_first_release_rebuilds_on_the_same_system_with_no_registry(host):
    assert host.ensure(FIRST_RELEASES, None) == BOOKWORM
    assert "toomanyrequests" in host.said[-1]
    host.system.update(ID="ubuntu", VERSION_CODENAME="noble")
    host.images.add("bugquarry/bootstrap:ubuntu-noble")
    with pytest.raises(EngineError, match="set base_image to bootstrap"):
        host.ensure(FIRST_RELEASES, None)
    assert host.ensure(FIRST_RELEASES, "bootstrap") == "bugquarry/bootstrap:ubuntu-noble"
