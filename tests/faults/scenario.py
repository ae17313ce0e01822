"""A small run that passes through every stage, and what must hold after a fault in it."""

import shutil
import time

from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from envbuilder.docker.resident import close_parked
from tests.stand_ins.model import ModelServer, calls
from tests.support import Repository, manifest, variables
from tests.ui import until
from warehouse import queries
from warehouse.dataset import Dataset
from warehouse.releases.files import read_manifest, versions

CODE = "def add(a, b):\n    return a {} b\n" + "\n" * 9 + "def times(a, b):\n    return a {} b\n"
TEST = "import calc\n\ndef test_it():\n    assert calc.{}(2, 3) == {}\n"


def project(folder):
    """One fix ships its test, and the model must write the other's."""
    # A day of its own gives it a layer of dependencies that no other test leaves built.
    repository = Repository(folder / "calc", day="2025-03-05")
    start = {"pyproject.toml": manifest("calc"), "calc.py": CODE.format(*"--")}
    start["NOTE"] = str(folder)  # So that tests which run side by side share no task image.
    repository.commit("Start", start | {"test_old.py": "def test_old():\n    import calc\n"})
    repository.git("tag", "v1.2")
    tested = {"calc.py": CODE.format(*"+-") + "X = 1\n" * 9, "test_a.py": TEST.format("add", 5)}
    repository.commit("Make add add (#1)", tested)
    repository.commit("Make times multiply (#2)", {"calc.py": CODE.format(*"+*") + "X = 1\n" * 9})
    return repository


class Author(ModelServer):
    """It answers by where the conversation stands, so a lost reply is given again."""

    def answer(self, request):
        turns = [m for m in (request.body or {}).get("messages", []) if m["role"] == "assistant"]
        if "tools" not in (request.body or {}):
            return super().answer(request)
        if not turns:
            return calls("run", command="sleep 2; cat calc.py")
        return calls("submit", test=TEST.format("times", 6))

    @property
    def variables(self):
        return variables(**self.settings, workers=1)


def tasks_in(home, release=None):
    """All but the image's name and the commit that its dependencies were reused from."""
    varying = {"image", "image_name", "environment_setup_commit"}
    return [task.model_dump(exclude=varying) for task in Dataset(home, release).tasks()]


def assert_sound(home, expected):
    assert tasks_in(home) == expected
    ids = queries.ask(home, "SELECT instance_id FROM candidates ORDER BY 1").rows
    assert ids == [(task["instance_id"],) for task in expected]
    assert tasks_in(home, home / "releases/latest") == expected
    assert_whole_releases(home)
    assert_no_container(home)


def assert_whole_releases(home):
    for folder in versions(home):
        assert len(Dataset(home, folder).ids()) == read_manifest(folder).tasks


def assert_no_container(home):
    close_parked()  # A flow does this when it ends, but some tests call the stages themselves.
    docker = DockerClient(Settings(home=home))
    until(lambda: not docker.api.containers(all=True, filters=docker.ours))


def with_prefect_of(source, home):
    """Spares a new home the migrations of Prefect's database."""
    shutil.copytree(source / "prefect", home / "prefect")


def wait_for(bugquarry, process, sign):
    """Until stderr holds these words, or else the home has a file that matches them."""
    log = bugquarry.folder / "stderr.log"
    while sign not in log.read_text() and not any(bugquarry.home.glob(sign)):
        assert process.poll() is None, f"{sign} never came:\n{log.read_text()}"
        time.sleep(0.002)
