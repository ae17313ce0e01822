from types import SimpleNamespace

import pytest

from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import collect_garbage
from tests.faults.scenario import Author, project, tasks_in, with_prefect_of
from tests.support import Command


@pytest.fixture(scope="session")
def undisturbed(shared_layers, tmp_path_factory):
    """Its images are gone again, so that each other run builds its own."""
    folder = tmp_path_factory.mktemp("undisturbed")
    repository, bugquarry = project(folder), Command(folder / "cwd")
    with Author() as author:
        bugquarry("mine", repository.path, **author.variables)
    collect_garbage(DockerClient(Settings(home=bugquarry.home)), keep=set())
    tasks = tasks_in(bugquarry.home)
    assert [task["test_origin"] for task in tasks] == ["in_patch", "synthesized"]
    return SimpleNamespace(
        source=repository.path, home=bugquarry.home, tasks=tasks, calls=len(author.requests)
    )


@pytest.fixture
def author():
    with Author() as server:
        yield server


@pytest.fixture
def miner(bugquarry, undisturbed, clean_up):
    with_prefect_of(undisturbed.home, bugquarry.home)
    return bugquarry
