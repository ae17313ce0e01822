"""Tasks that were proved under Docker, graded under the real Apptainer by the docs' commands.

Their pass-to-pass tests hold what must be the same in both, so a difference shows as a verdict.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.apptainer.cluster import Cluster
from tests.support import Repository, attempt_with, crate, program

pytestmark = [pytest.mark.docker, pytest.mark.slow]

PYPROJECT = """[project]
name = "sums"
version = "1.0"
requires-python = "==3.11.*"
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
"""
SETUP = """from setuptools import Extension, setup
setup(packages=["sums"], ext_modules=[Extension("sums.fast", ["sums/fast.c"])])
"""
EXTENSION = """#include <Python.h>
static struct PyModuleDef module = {PyModuleDef_HEAD_INIT, "fast", NULL, -1, NULL};
PyMODINIT_FUNC PyInit_fast(void) {
    PyObject *made = PyModule_Create(&module);
    PyModule_AddIntConstant(made, "FIVE", %s);
    return made;
}
"""
PYTHON_TESTS = """import os, pathlib, shutil, socket, time, urllib.request
from sums import fast

def test_five():
    assert fast.FIVE == 5

def test_root(tmp_path):
    assert os.getuid() == 0
    (tmp_path / "locked").touch(0o400)
    (tmp_path / "locked").write_text("root may")
    assert pathlib.Path("~/.profile").expanduser().samefile("/root/.profile")
    assert os.umask(0o022) == 0o022

def test_a_folder_of_the_image_can_go():
    shutil.rmtree("/usr/share/base-files")

def test_more_room_than_a_tmpfs(tmp_path):
    for folder in (tmp_path, pathlib.Path("/opt")):
        (folder / "large").write_bytes(bytes(80 << 20))

def test_loopback_alone():
    assert [name for _, name in socket.if_nameindex()] == ["lo"]
    with socket.create_server(("localhost", 80)):
        socket.create_connection(("localhost", 80)).close()

def test_the_provider(model_provider):
    model_provider.reply("Paris")
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    assert b"Paris" in urllib.request.urlopen(url, b'{"model": "m", "messages": []}').read()

def test_nothing_of_the_host():
    assert b"of-the-host" not in pathlib.Path(f"/proc/{os.getppid()}/environ").read_bytes()
    assert os.listdir("/srv") == os.listdir("/home") == []
    assert not list(pathlib.Path("/tmp").glob("cluster-*"))
    assert time.tzname == ("UTC", "UTC")
"""
LIBRARY = "pub fn five() -> String {\n    itoa::Buffer::new().format(%s).to_string()\n}\n"
RUST_TESTS = """#[test]
fn five() {
    assert_eq!(digits::five(), "5");
}

#[test]
fn no_dependency_was_compiled_again() {
    let checked_out = std::fs::metadata("Cargo.toml").unwrap().modified().unwrap();
    let built: Vec<_> = std::fs::read_dir("/opt/target/debug/deps").unwrap().flatten()
        .filter(|file| file.file_name().to_string_lossy().starts_with("libitoa"))
        .map(|file| file.metadata().unwrap().modified().unwrap())
        .collect();
    assert!(!built.is_empty() && built.iter().all(|moment| *moment <= checked_out));
}
"""
PROJECTS = {
    "sums": {
        "files": {"pyproject.toml": PYPROJECT, "setup.py": SETUP, "sums/__init__.py": ""},
        "source": ("sums/fast.c", EXTENSION),
        "tests": {"tests/test_sums.py": PYTHON_TESTS},
        "passing": 6,
    },
    "digits": {
        "files": {"Cargo.toml": crate("digits", '[dependencies]\nitoa = "1"\n')},
        "source": ("src/lib.rs", LIBRARY),
        "tests": {"tests/digits.rs": RUST_TESTS},
        "passing": 1,
    },
}


@pytest.fixture(scope="module", params=PROJECTS)
def mined(request, tmp_path_factory):
    """A task, and a patch that applies and builds but is wrong."""
    program("apptainer")
    project = PROJECTS[request.param]
    name, text = project["source"]
    repository = Repository(tmp_path_factory.mktemp("clone") / request.param)
    repository.commit("Start", project["files"] | {name: text % 4})
    wrong = repository.diff({name: text % 6})
    candidate = repository.fix({name: text % 5} | project["tests"])
    result = attempt_with(request.getfixturevalue("docker"), None, candidate, test_timeout=30)
    assert result.task, result.reason
    assert len(result.task.PASS_TO_PASS) == project["passing"]
    return result.task, wrong


@pytest.fixture(scope="module")
def cluster(mined):
    """Its folder is not under pytest's, which no other user may enter."""
    row = mined[0].model_dump(include={"instance_id", "image", "eval_script", "patch"})
    with TemporaryDirectory(prefix="cluster-") as folder:
        cluster = Cluster(Path(folder), [row])
        cluster.convert_images()
        yield cluster


def test_the_real_fix_resolves_and_leaves_nothing_behind(mined, cluster):
    task, _ = mined
    before = cluster.run("cksum tasks/*/image.sif")
    verdicts = cluster.grade({task.instance_id: task.patch.rstrip("\n")})
    assert verdicts == {task.instance_id: "resolved"}, cluster.log(task.instance_id)
    assert cluster.run("cksum tasks/*/image.sif") == before
    assert not list(cluster.scratch.iterdir())


@pytest.mark.parametrize("is_empty", [True, False], ids=["no patch", "a wrong patch"])
def test_another_patch_fails_just_the_tests_of_the_fix(mined, cluster, is_empty):
    task, wrong = mined
    patches = {} if is_empty else {task.instance_id: wrong}
    assert cluster.grade(patches) == {task.instance_id: "unresolved"}
    lines = cluster.log(task.instance_id).splitlines()
    failed = [line.removeprefix("FAILED ") for line in lines if line.startswith("FAILED ")]
    assert failed == task.FAIL_TO_PASS


def test_a_missing_image_blames_no_patch(mined, cluster):
    task, wrong = mined
    cluster.run(f"mv tasks/{task.instance_id}/image.sif aside")
    verdicts = cluster.grade({task.instance_id: wrong})
    cluster.run(f"mv aside tasks/{task.instance_id}/image.sif")
    assert verdicts == {task.instance_id: "error"}


def test_no_patch_is_blamed_where_the_real_fix_fails_too(mined, cluster):
    folder = f"tasks/{mined[0].instance_id}"
    spoiled = f"echo nonsense | tee {folder}/gold.patch >{folder}/model.patch"
    assert cluster.run(f"{spoiled}; bash grade.sh {folder}").split()[1] == "error"
