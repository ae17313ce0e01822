"""How Python projects and their dependencies are built, in real Docker."""

import pytest

from tests.support import attempt, attempt_with, grade_of, shell

pytestmark = [pytest.mark.docker, pytest.mark.slow]

PROJECT = """[project]
name = "calc"
version = "1"
requires-python = "==3.11.*"
"""
OPTIONAL_CMAKE = """[build-system]
requires = ["scikit-build-core>=0.10"]
build-backend = "scikit_build_core.build"
[tool.scikit-build]
wheel.cmake = false
[[tool.scikit-build.overrides]]
if.system-cmake = ">=3.15"
wheel.cmake = true
"""
CMAKE_LISTS = """cmake_minimum_required(VERSION 3.15)
project(calc NONE)
if(NOT "$ENV{CMAKE_BUILD_PARALLEL_LEVEL}" EQUAL 3)
  message(FATAL_ERROR "The number of compilers depends on the host.")
endif()
file(WRITE ${CMAKE_BINARY_DIR}/generated.py "SIZE = %d")
install(FILES ${CMAKE_BINARY_DIR}/generated.py DESTINATION .)
"""
MESON = """[build-system]
requires = ["meson-python"]
build-backend = "mesonpy"
"""
MESON_BUILD = """project('calc', 'c')
python = import('python').find_installation(pure: false)
python.extension_module('native', 'src/calc/native.c', install: true, subdir: 'calc')
python.install_sources('src/calc/__init__.py', subdir: 'calc')
run_check = [find_program('sh'), files('check_jobs.sh'), '@OUTPUT@']
custom_target(output: 'checked', command: run_check, build_by_default: true)
"""
CHECK_JOBS = """grep -qaP 'ninja\\x00-j3' /proc/[0-9]*/cmdline && touch "$1"\n"""
NATIVE = """#include <Python.h>
static struct PyModuleDef definition = {PyModuleDef_HEAD_INIT, "native"};
PyMODINIT_FUNC PyInit_native(void) {
    PyObject *module = PyModule_Create(&definition);
    PyModule_AddIntConstant(module, "SIZE", %s);
    return module;
}
"""
CODE = "from {} import SIZE\n\ndef size():\n    return SIZE * {}\n"
TEST = {"tests/test_calc.py": "import calc\n\ndef test_size():\n    assert calc.size() == 6\n"}


def test_a_part_that_is_built_only_where_cmake_is_found_gets_built(repository, docker):
    files = {"pyproject.toml": PROJECT + OPTIONAL_CMAKE, "CMakeLists.txt": CMAKE_LISTS % 1}
    repository.commit("Start", files | {"src/calc/__init__.py": CODE.format("generated", 1)})
    files = {"CMakeLists.txt": CMAKE_LISTS % 2, "src/calc/__init__.py": CODE.format("generated", 3)}
    task = attempt(repository.fix(files | TEST), docker).task
    assert task.FAIL_TO_PASS == ["tests/test_calc.py::test_size"]


def test_a_meson_extension_is_built_from_the_patched_source(repository, docker):
    files = {
        "pyproject.toml": PROJECT + MESON,
        "meson.build": MESON_BUILD,
        "check_jobs.sh": CHECK_JOBS,
        "src/calc/__init__.py": CODE.format("calc.native", 3),
        "src/calc/native.c": NATIVE % 1,
    }
    repository.commit("Start", files)
    result = attempt(repository.fix({"src/calc/native.c": NATIVE % 2} | TEST), docker)
    assert result.task, result.candidate.reason
    task = result.task
    assert task.FAIL_TO_PASS == ["tests/test_calc.py::test_size"]

    def grade(files):
        return grade_of(docker, task, repository.diff(files, on=task.base_commit))

    assert grade({"src/calc/__init__.py": CODE.format("calc.native", 6)}).status == "resolved"
    assert "does not build with this patch" in grade({"src/calc/native.c": NATIVE % "oops"}).log


def test_the_users_variables_hold_for_every_install(repository, docker):
    setup = """import os, setuptools
setuptools.setup(name="calc", version=os.environ["SETUPTOOLS_SCM_PRETEND_VERSION"],
    python_requires="==3.11.*", py_modules=["calc"], install_requires=[os.environ["NEEDS"]])
"""
    code = "import six\ndef size():\n    return {}\n"
    repository.commit("Start", {"setup.py": setup, "calc.py": code.format(1)})
    fix = repository.fix({"calc.py": code.format(6)} | TEST)
    variables = {
        "NEEDS": "six==1.15.0",
        "UV_NO_INSTALLER_METADATA": 1,
        "SETUPTOOLS_SCM_PRETEND_VERSION": "9.1",
        "CARGO_BUILD_JOBS": 1,
    }
    task = attempt_with(docker, None, fix, repos={fix.repo: {"variables": variables}}).task
    script = """echo $CARGO_BUILD_JOBS $CMAKE_BUILD_PARALLEL_LEVEL
ls -d /opt/project/lib/*/*/calc-*-info /opt/env/lib/*/*/six-*-info/*"""
    output = shell(docker, task.image, script)
    assert output.startswith("1 3\n") and "/calc-9.1.dist-info" in output
    assert "/six-1.15.0.dist-info/RECORD" in output and "INSTALLER" not in output
