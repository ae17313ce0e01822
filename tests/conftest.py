import os
import re
from collections import Counter
from pathlib import Path
from tempfile import gettempdir

import pytest
from hypothesis import settings as hypothesis_settings

from bugquarry.errors import DockerError
from bugquarry.progress import AttemptLog
from bugquarry.settings import Settings
from envbuilder.docker import overload
from envbuilder.docker.base import base_recipe
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import collect_garbage
from envbuilder.docker.images import ImageBuilder
from envbuilder.languages.python import layers
from envbuilder.languages.python.spec import PythonSpec
from envbuilder.languages.rust import layers as rust
from tests.stand_ins.archive import Archive
from tests.stand_ins.github import GitHubServer
from tests.stand_ins.model import ModelServer
from tests.support import NOWHERE, Command, Repository

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")

os.environ.setdefault("BUGQUARRY_BASE_IMAGE", "bootstrap")
MACHINE_SETTINGS = "BASE_IMAGE|RUN_WITHOUT_CAPS|.*_(INDEX|MIRROR)"
for name in list(os.environ):
    if re.match(
        f"GITHUB_TOKEN|OPENAI_|AWS_(?!CA_)|HF_TOKEN|BUGQUARRY_(?!{MACHINE_SETTINGS})", name
    ):
        del os.environ[name]
# No test reaches a real service: one that forgets its stand-in meets a closed port.
for name in ("ARCHIVE_URL", "GITHUB_GRAPHQL_URL", "HUB_ENDPOINT"):
    os.environ[f"BUGQUARRY_{name}"] = NOWHERE
os.environ["OPENAI_BASE_URL"] = NOWHERE
os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
# Variants take as long as a proof, so only the tests of the audit and the demo run them.
os.environ["BUGQUARRY_STRENGTH_BUDGET"] = "0"


def pytest_collection_modifyitems(items):
    """Start with the files that take longest, so that no worker is left with one at the end."""
    ranks = Counter()
    for item in items:
        rank = sum(bool(item.get_closest_marker(name)) for name in ("docker", "system"))
        ranks[item.path] = max(ranks[item.path], rank)
    items.sort(key=lambda item: -ranks[item.path])


def pytest_runtest_setup(item):
    if item.get_closest_marker("docker"):
        try:
            DockerClient(Settings())
        except DockerError as error:
            (pytest.fail if os.getenv("CI") else pytest.skip)(str(error))


@pytest.fixture(autouse=True, scope="session")
def no_overload():
    """The tests run side by side and keep the machine busy, which must not change an outcome."""
    overload.MAX_SLOWDOWN = 60


@pytest.fixture
def repository(tmp_path):
    return Repository(tmp_path / "project")


@pytest.fixture
def settings(tmp_path):
    return Settings(home=tmp_path / "home")


@pytest.fixture
def bugquarry(tmp_path):
    return Command(tmp_path / "cwd")


@pytest.fixture
def archive():
    with Archive() as server:
        yield server


@pytest.fixture
def github():
    with GitHubServer() as server:
        yield server


@pytest.fixture
def model():
    with ModelServer() as server:
        yield server


@pytest.fixture
def clean_up(tmp_path):
    yield
    for prefect in tmp_path.rglob("prefect/*/prefect.db"):
        collect_garbage(DockerClient(Settings(home=prefect.parents[2])), keep=set())


def keeper_of_layers():
    """What this home uses belongs to no test's home, so no test's clean-up removes it."""
    return DockerClient(Settings(home=Path(gettempdir(), "bugquarry-tests")))


def build_for_everyone(stack):
    keeper = keeper_of_layers()
    ImageBuilder(keeper, "", None, AttemptLog("")).build(base_recipe(keeper).adding(*stack))


@pytest.fixture(scope="session")
def shared_layers():
    spec = PythonSpec(python="3.11", pythons=["3.11"], day="2025-03-03", roots=[], local={})
    build_for_everyone(layers.tools(spec))


@pytest.fixture(scope="session")
def rust_layers(shared_layers):
    build_for_everyone([rust.tools(), rust.toolchain("1.85.1")])


@pytest.fixture(scope="module")
def docker(shared_layers, tmp_path_factory):
    docker = DockerClient(Settings(home=tmp_path_factory.mktemp("home"), test_timeout=4))
    yield docker
    # Most test projects need only pytest, so a later module can use the same small layer.
    keeper = keeper_of_layers()
    for name in (name for image in docker.images() for name in image.names):
        if name.startswith("bugquarry/dependencies:") and docker.usage.has_used(name):
            keeper.take_image(name)
    collect_garbage(docker, keep=set())
