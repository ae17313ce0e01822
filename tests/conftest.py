import os

import pytest
from filelock import FileLock
from hypothesis import settings as hypothesis_settings

from bugquarry.errors import EngineError
from bugquarry.progress import Journal
from bugquarry.settings import Settings
from envbuilder.base import base_recipe
from envbuilder.engine import Engine
from envbuilder.housekeeping import collect_garbage
from envbuilder.images import ImageBuilder
from envbuilder.python import layers
from envbuilder.python.plan import Plan
from tests.support import Command, Repository

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

os.environ.setdefault("BUGQUARRY_BASE_IMAGE", "bootstrap")
for name in ("BUGQUARRY_HOME", "BUGQUARRY_CLONE_URL", "BUGQUARRY_WORKERS"):
    os.environ.pop(name, None)


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker"):
        try:
            Engine(Settings())
        except EngineError as error:
            (pytest.fail if os.getenv("CI") else pytest.skip)(str(error))


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "project")


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home")


@pytest.fixture
def bugquarry(tmp_path):
    return Command(tmp_path / "cwd")


@pytest.fixture(scope="session")
def shared_layers(tmp_path_factory):
    """The base and Python layers belong to no test's home, so no test's clean-up removes them."""
    plan = Plan(python="3.11", pythons=["3.11"], day="2025-03-03", roots=[], local={})
    keeper = Engine(Settings(home="/nonexistent/bugquarry-tests"))
    with FileLock(tmp_path_factory.getbasetemp().parent / "layers.lock"):
        recipe = base_recipe(keeper.settings).adding(*layers.tools(plan))
        ImageBuilder(keeper, "", None, Journal("")).build(recipe)


@pytest.fixture(scope="module")
def engine(shared_layers, tmp_path_factory):
    engine = Engine(Settings(home=tmp_path_factory.mktemp("home"), test_timeout=4))
    yield engine
    collect_garbage(engine, keep=set())
