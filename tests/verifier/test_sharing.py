"""What one repository's fixes share, in real Docker: a warm container, and layers."""

import pytest

from disk.leftovers import remove_leftovers
from envbuilder.docker import recipe
from tests.support import Repository, attempt, manifest, shell

pytestmark = pytest.mark.docker

DEV_TOOLS = '[dependency-groups]\ndev = ["codespell", "nodeenv"]\n'
TEST = """import kit, pathlib, six, sys
def test_value(): assert kit.VALUE == {}
def test_starts_clean():
    assert not pathlib.Path("/tmp/seen").exists()
    pathlib.Path("/tmp/seen").touch()
"""


class Kit:
    def __init__(self, folder):
        self.repository = Repository(folder / "kit")
        self.value = 0
        self.repository.commit("Start", self._files() | self._requiring("six==1.16.0", "mdurl"))

    def fix(self, *requires, more_tests="", proves=True):
        if requires:
            self.repository.commit("Change the requirements", self._requiring(*requires))
        if not proves:
            return self.repository.fix(self._files("OTHER = 1\n", "def test_nothing(): pass\n"))
        self.value += 1
        return self.repository.fix(self._files("", more_tests))

    def _files(self, more_code="", more_tests=""):
        code = f'VALUE = {self.value}\nCOMMAND = "nodeenv"\n{more_code}'
        return {"kit.py": code, "test_kit.py": TEST.format(self.value) + more_tests}

    def _requiring(self, *requires):
        return {"pyproject.toml": manifest("kit", *requires, tail=DEV_TOOLS)}


@pytest.fixture(scope="module")
def kit(docker, tmp_path_factory):
    kit = Kit(tmp_path_factory.mktemp("sharing"))
    kit.first = attempt(kit.fix(), docker).task
    return kit


def steps(result):
    return [entry.step for entry in result.logs]


def dependencies(docker):
    names = [name for image in docker.images() for name in image.names]
    ours = [name for name in names if docker.usage.has_used(name)]
    return {name for name in ours if name.startswith("bugquarry/dependencies:")}


def test_a_tool_is_installed_only_if_the_code_uses_it(docker, kit):
    installed = shell(docker, kit.first.image, "ls /opt/env/bin").split()
    assert "nodeenv" in installed
    assert "codespell" not in installed


def test_a_later_fix_runs_in_the_first_ones_warm_container(docker, kit):
    (before,) = docker.api.containers(filters=docker.ours, quiet=True)
    result = attempt(kit.fix(), docker)
    assert result.task.PASS_TO_PASS == ["test_kit.py::test_starts_clean"]
    assert "warm runs" not in steps(result)
    assert docker.api.containers(filters=docker.ours, quiet=True) == [before]


def test_a_test_that_fails_only_when_warm_is_still_graded(docker, kit):
    writing = "def test_writes(): pathlib.Path('/opt/env/mark').touch()\n"
    result = attempt(kit.fix(more_tests=writing), docker)
    assert "test_kit.py::test_writes" in result.task.PASS_TO_PASS
    assert "warm runs" in steps(result)


def test_only_an_imported_package_causes_a_rebuild_and_a_rejection_leaves_no_layer(docker, kit):
    before = dependencies(docker)
    result = attempt(kit.fix("six==1.16.0", "mdurl==0.1.1", proves=False), docker)
    assert result.candidate.outcome == "no_fail_to_pass"
    assert dependencies(docker) == before

    kit.fix()
    attempt(kit.fix("six==1.15.0", "mdurl", proves=False), docker)
    assert len(dependencies(docker) - before) == 1
    remove_leftovers(docker.settings)
    assert dependencies(docker) == before
    volumes = docker.api.volumes(filters=docker.ours)["Volumes"]
    assert not volumes


def test_other_pins_are_a_small_layer_that_also_removes(docker, kit):
    needing = "def test_version(): assert six.__version__ == '1.14.0' and kit.VALUE\n"
    task = attempt(kit.fix("six==1.14.0", more_tests=needing), docker).task
    *lower, top, _ = recipe.parse(task.dockerfile).prefixes()
    assert lower[-1].tag() == recipe.parse(kit.first.dockerfile).prefixes()[-2].tag()
    sizes = [docker.api.inspect_image(each.tag())["Size"] for each in (lower[-1], top)]
    assert sizes[1] - sizes[0] < 1e6
    listing = shell(docker, task.image, "ls /opt/env/lib/*/site-packages").split()
    assert [name for name in listing if name.startswith(("six-", "mdurl"))] == [
        "six-1.14.0.dist-info"
    ]


def test_nothing_is_stacked_on_a_package_that_holds_a_later_copy_of_the_project(docker, tmp_path):
    repository = Repository(tmp_path / "bundle")
    test = "import {}\ndef test_it(): assert {}.VALUE == {}\n"
    only = '[tool.hatch.build.targets.wheel]\ninclude = ["*.py"]\n'
    files = {"pyproject.toml": manifest("bundle", tail=only), "six.py": "VALUE = 0\n"}
    repository.commit("Start", files | {"test_it.py": test.format("six", "six", 0)})
    older = repository.fix({"six.py": "VALUE = 1\n", "test_it.py": test.format("six", "six", 1)})
    files = {"pyproject.toml": manifest("bundle", "six", tail=only), "rest.py": "VALUE = 1\n"}
    repository.commit("Publish a module apart", files | {"six.py": None})
    newer = repository.fix({"rest.py": "VALUE = 2\n", "test_it.py": test.format("rest", "rest", 2)})
    assert "six==" in attempt(newer, docker).task.dockerfile
    assert "six==" not in attempt(older, docker).task.dockerfile
