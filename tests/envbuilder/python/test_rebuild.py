"""What a patch changes is built again, in one image with a C extension and a command."""

import pytest

from tests.support import Repository, attempt_with, grade_of, shell

pytestmark = pytest.mark.docker

PYPROJECT = """\
[build-system]
requires = ["setuptools"]
build-backend = "setuptools.build_meta"
[project]
name = "scales"
version = "1.0"
requires-python = "==3.11.*"
dependencies = ["six @ git+https://example.invalid/six.git"]
[project.scripts]
weigh = "scales:main"
[tool.setuptools.packages.find]
include = ["scales*"]
"""
SETUP = """\
from setuptools import Extension, setup
open("/tmp/builds", "a").write("built\\n")
setup(ext_modules=[Extension("scales._native", ["scales/native.c"])])
"""
NATIVE = """\
#include <Python.h>
#include "unit.h"
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "_native"};
PyMODINIT_FUNC PyInit__native(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "GRAMS", GRAMS);
    return module;
}
"""
CODE = "from scales._native import GRAMS\ndef main():\n    print(GRAMS)\n"
BASE = {
    "pyproject.toml": PYPROJECT,
    "setup.py": SETUP,
    "scales/__init__.py": CODE,
    "scales/native.c": NATIVE,
    "scales/unit.h": "#define GRAMS 100\n",
}
TEST = "import subprocess\ndef test_kilo():\n"
TEST += "    assert subprocess.check_output('weigh') == b'1000\\n'\n"
IN_C = {"scales/unit.h": "#define GRAMS 1000\n"}
IN_PYTHON = {"scales/__init__.py": CODE.replace("(GRAMS)", "(GRAMS * 10)")}
EVAL = "git apply /run/bugquarry/patch; bash /run/bugquarry/eval.sh || true\n"


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("rebuilding") / "scales")
    repository.commit("Start", BASE)
    return repository


@pytest.fixture(scope="module")
def task(docker, project):
    """Its fix is to a header alone, beside a file with an odd name."""
    odd = {"scales/new[file.py": "x = 1\n"}
    result = attempt_with(docker, None, project.fix(IN_C | odd | {"tests/test_kilo.py": TEST}))
    assert result.task, result.candidate.reason
    return result.task


def run(docker, project, task, files, before="", after=""):
    patch = project.diff(files, on=task.base_commit)
    script = f"rm -f /tmp/builds; {before}\n{EVAL}{after}"
    return shell(docker, task.image, script, **{"patch": patch, "eval.sh": task.eval_script})


def test_a_python_patch_builds_nothing_and_a_url_brings_no_package(docker, project, task):
    after = "cat /tmp/builds; python -c 'import six'"
    output = run(docker, project, task, IN_PYTHON, after=f"set +e; {after}")
    assert "PASSED" in output
    assert "/tmp/builds: No such file" in output
    assert "No module named 'six'" in output
    assert "from a URL: six" in task.dockerfile


def test_a_patch_that_breaks_the_build_fails(docker, project, task):
    broken = IN_PYTHON | {"scales/native.c": NATIVE + "oops"}
    grade = grade_of(docker, task, project.diff(broken, on=task.base_commit))
    assert grade.status == "unresolved"
    assert "does not build with this patch" in grade.log


def test_a_new_package_and_command_work_though_a_build_requirement_is_missing(
    docker, project, task
):
    files = {
        "pyproject.toml": PYPROJECT.replace('"setuptools"]', '"setuptools>=999", "absent"]')
        .replace("setuptools.build_meta", "absent")
        .replace("scales:main", "scales_kilo:main"),
        "scales_kilo/__init__.py": "def main():\n    print(1000)\n",
    }
    assert "PASSED" in run(docker, project, task, files)


@pytest.mark.system
def test_a_build_that_an_agent_left_is_not_trusted(docker, project, task):
    left = "echo '#define GRAMS 1000' >scales/unit.h; python setup.py -q build_ext -i; weigh"
    output = run(docker, project, task, {"NOTES.md": "x"}, f"{left}; git checkout -q scales")
    assert "1000" in output.splitlines()
    assert "FAILED tests/test_kilo.py" in output


@pytest.mark.system
def test_an_image_without_build_tools_builds_with_what_it_has(docker, project, task):
    older = "rm -rf /opt/build /opt/project/{tools.json,made.sha1}"
    assert "PASSED" in run(docker, project, task, IN_C, older)
    unbuildable = IN_PYTHON | {"setup.py": "import Cython\n" + SETUP}
    assert "PASSED" in run(docker, project, task, unbuildable, older)


@pytest.mark.system
def test_a_project_that_does_not_install_is_put_on_the_path_and_says_so(docker, repository):
    repository.commit("Start", BASE | {"setup.py": "raise SystemExit(1)", "plain.py": "x = 0\n"})
    test = "import plain\ndef test_x():\n    assert plain.x\n"
    fix = repository.fix({"plain.py": "x = 1\n", "tests/test_x.py": test})
    result = attempt_with(docker, None, fix)
    assert "Not installed, and only on the path: /testbed" in result.task.dockerfile
    assert "on the path with a .pth file" in result.model_dump_json()
