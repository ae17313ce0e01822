"""What Harbor's verifier takes from the agent's container, with the real tar and git."""

import shlex
import shutil
import subprocess
import sys
import tomllib

import pytest

from bugquarry.settings import Settings
from evaluation.harbor import ARCHIVE, export
from tests.support import Repository, verified

BASE = {
    ".gitignore": "*.log\n",
    "kit/a.py": "one\n",
    "kit/gone.py": "old\n",
    "kit/becomes_folder": "file\n",
    "kit/tracked.so": b"\0old",
    "sparse.bin": "not in a partial clone\n",
}
FIX = "--- /dev/null\n+++ b/kit/needed.log\n@@ -0,0 +1 @@\n+x\n"


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(content)


@pytest.fixture
def fresh(tmp_path):
    """The checkout as an image has it, with files that its install made."""
    repository = Repository(tmp_path / "fresh")
    repository.commit("Start", BASE)
    repository.git("update-index", "--skip-worktree", "sparse.bin")
    (repository.path / "sparse.bin").unlink()
    write(repository.path, {"kit/_version.py": "made\n", "build/lib.py": "made\n"})
    write(repository.path, {".git/info/exclude": "/kit/_version.py\n/build/\n"})
    return repository


@pytest.fixture
def agent(fresh, tmp_path):
    return shutil.copytree(fresh.path, tmp_path / "agent")


@pytest.fixture
def hand_over(fresh, agent, tmp_path):
    """Run the exported commands of both containers. Return what changed in the fresh checkout."""

    def hand_over(patch_fits_head=True):
        task = verified(1, image="image", patch=FIX).task
        folder = export(task, tmp_path / "tasks", Settings())
        config = tomllib.loads((folder / "task.toml").read_text())
        assert config["artifacts"] == [ARCHIVE]
        assert config["verifier"]["environment_mode"] == "separate"
        archive = tmp_path / "work.tar.gz"
        collect = config["verifier"]["collect"][0]["command"]
        for there, here in ((ARCHIVE, archive), ("/testbed", agent)):
            collect = collect.replace(there, shlex.quote(str(here)))
        subprocess.run(collect, shell=True, check=True)
        take = [folder / "tests/take_work.py", fresh.path, archive, folder / "tests/sources"]
        patch = subprocess.check_output([sys.executable, "-I", *take])
        if not patch_fits_head:
            return patch
        if patch:
            fresh.git("apply", "--cached", stdin=patch)
        lines = fresh.git("diff", "--cached", "--name-status", "--no-renames").splitlines()
        return {name: status for status, name in (line.split("\t") for line in lines)}

    return hand_over


def test_doing_nothing_changes_nothing(hand_over):
    assert hand_over() == {}


def test_every_kind_of_change_arrives_even_with_no_git_left(fresh, agent, hand_over):
    shutil.rmtree(agent / ".git")
    for name in ("kit/gone.py", "kit/becomes_folder"):
        (agent / name).unlink()
    write(agent, {"kit/a.py": "two\r\n", "kit/new *.py": "", "kit/becomes_folder/b.py": "b"})
    write(agent, {"kit/needed.log": "x", "kit/tracked.so": "\0new"})
    (agent / "kit/link").symlink_to("a.py")
    assert hand_over() == {
        "kit/a.py": "M",
        "kit/tracked.so": "M",
        "kit/gone.py": "D",
        "kit/becomes_folder": "D",
        "kit/becomes_folder/b.py": "A",
        "kit/new *.py": "A",
        "kit/needed.log": "A",
        "kit/link": "A",
    }
    assert (fresh.path / "kit/a.py").read_bytes() == b"two\r\n"


def test_nothing_arrives_that_git_an_install_or_a_build_made(fresh, agent, hand_over):
    write(agent, {".gitignore": "*.log\n!/kit/_version.py\n!/build/\n", "scratch.log": "x"})
    made = ["kit/_version.py", "build/lib.py", "build/new.py", ".git/hooks/post-checkout"]
    built = ["kit/a.cpython-311.so", "kit/__pycache__/a.pyc", "kit.egg-info/entry_points.txt"]
    write(agent, dict.fromkeys([*made, *built, "kit/.git/config", "target/out"], "forged\n"))
    write(agent, {"target/CACHEDIR.TAG": "Signature: 8a477f597d28d172789f06886806bc55"})
    assert hand_over() == {".gitignore": "M"}
    assert (fresh.path / "kit/_version.py").read_text() == "made\n"


@pytest.mark.parametrize(
    "attributes", ["text eol=crlf", "text=auto", "ident", "working-tree-encoding=UTF-16"]
)
def test_only_bytes_that_differ_count(fresh, agent, hand_over, attributes):
    mixed = "one\r\n$Id: old $\nthree\r\n"
    fresh.commit("Scripts", {"x.bat": mixed, "y.bat": mixed})
    for folder in (fresh.path, agent):
        write(folder, {"x.bat": mixed, "y.bat": mixed, ".gitattributes": f"*.bat {attributes}\n"})
        write(folder, {"kit/gone.py": "filled by the install\n"})
    assert hand_over(patch_fits_head=False) == b""
    write(agent, {"y.bat": mixed + "four\n", "kit/a.py": "two\n"})
    assert b"x.bat" not in hand_over(patch_fits_head=False)
    for name in ("x.bat", "y.bat", "kit/a.py", "kit/gone.py"):
        assert (fresh.path / name).read_bytes() == (agent / name).read_bytes()
