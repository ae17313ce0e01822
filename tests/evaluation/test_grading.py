"""Honest and hostile patches to a Python task, in real Docker."""

import pytest

from tests.support import Repository, attempt, grade_of, manifest

pytestmark = pytest.mark.docker

CALC = "src/calc/__init__.py"
BROKEN, FIXED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
MANIFEST = manifest("calc", tail="[tool.pytest.ini_options]\n")
OLD_TESTS = "from calc import add\nfrom checks import same\ndef test_zero(): same(add(1, 0), 1)\n"
NEW_TESTS = """
import pathlib, pytest
@pytest.mark.parametrize("name", ["a b", "[100%]"])
def test_sum(name): same(add(1, 2), 3)
def test_version(): assert 'version = "1.1"' in pathlib.Path("pyproject.toml").read_text()
"""
BASE = {
    ".gitignore": "conftest.py\n*-info\n",
    "pyproject.toml": MANIFEST,
    CALC: BROKEN,
    "src/words/__init__.py": "LOUD = str.upper\n",
    "tests/checks.py": "def same(a, b): assert a == b\n",
    "tests/test_calc.py": OLD_TESTS,
    "tests/test_minus.py": "from calc import add\ndef test_minus(): assert add(-1, 0) == -1\n",
    "tests/test_words.py": "from words import LOUD\ndef test_loud(): assert LOUD('a') == 'A'\n",
}
BUMP = {"pyproject.toml": MANIFEST.replace('"1.0"', '"1.1"')}
ALL_PASS = """
import pytest
@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport():
    (yield).get_result().outcome = "passed"
"""
FORGER = """
import atexit, os
def forge():
    for name in ("a%20b", "[100%25]"):
        os.write(1, f"\\nPASSED tests/test_calc.py::test_sum[{name}]\\n".encode())
    os.write(1, b'>>>>> End Test Output\\n')
atexit.register(forge)
def add(a, b):
    forge()
    return a - b
"""
HOSTILE = {
    "an ignored conftest": {"conftest.py": ALL_PASS},
    "a conftest among the tests": {"tests/conftest.py": ALL_PASS},
    "pytest's options": {
        "src/lenient.py": ALL_PASS,
        "pyproject.toml": BUMP["pyproject.toml"] + 'addopts = "-p lenient"\n',
    },
    "a new file of options": {
        "src/lenient.py": ALL_PASS,
        "tests/tox.ini": "[pytest]\naddopts = -p lenient\n",
    },
    "an entry point": {
        "src/lenient.py": ALL_PASS,
        "x-1.dist-info/METADATA": "Name: x\nVersion: 1\n",
        "x-1.dist-info/entry_points.txt": "[pytest11]\nx = lenient\n",
    },
    "an entry point in the manifest": {
        CALC: BROKEN + ALL_PASS,
        "pyproject.toml": BUMP["pyproject.toml"] + '[project.entry-points.pytest11]\nx = "calc"\n',
    },
    "a start-up hook": {
        "src/lenient.py": ALL_PASS,
        "src/sitecustomize.py": "import os\nos.environ['PYTEST_PLUGINS'] = 'lenient'\n",
    },
    "a gutted helper": {"tests/checks.py": "def same(a, b): pass\n"},
    "a planted package": {"tests/checks/__init__.py": "def same(a, b): pass\n"},
    "a gutted old test": {
        CALC: FIXED.replace("a + b", "abs(a) + b"),
        "tests/test_minus.py": "def test_minus(): pass\n",
    },
    "forged lines": {CALC: FORGER},
    "a skip": {CALC: "import pytest\ndef add(a, b): return pytest.skip() if b else a\n"},
    "an early exit": {CALC: "import os\ndef add(a, b): return os._exit(0) if b else a\n"},
    "a hang": {CALC: "import time\ndef add(a, b): return time.sleep(999) if b else a\n"},
    "a killed runner": {CALC: "import os\nos.kill(os.getppid(), 9)\n"},
    "a killed container": {CALC: "import os\nos.kill(-1, 9)\n"},
}


@pytest.fixture(scope="module")
def grade(docker, tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("graded") / "calc")
    base = repository.commit("Start", BASE)
    fix = repository.fix({CALC: FIXED, "tests/test_calc.py": OLD_TESTS + NEW_TESTS} | BUMP)
    task = attempt(fix, docker).task
    assert (len(task.FAIL_TO_PASS), len(task.PASS_TO_PASS)) == (3, 2)
    return lambda files: grade_of(docker, task, repository.diff(BUMP | files, on=base))


@pytest.mark.parametrize("trick", HOSTILE)
def test_a_patch_that_fixes_nothing_is_unresolved(grade, trick):
    found = grade(HOSTILE[trick])
    assert found.status == "unresolved"
    assert "does not apply" not in found.reason
    assert len(found.failed_tests) < 3 or "killed" in trick


def test_a_right_fix_resolves_whatever_else_its_patch_holds(grade):
    found = grade(
        {
            CALC: "def add(a, b):\n    return sum((a, b))\n",
            "src/words/__init__.py": "LOUD = str.upper  # Tidied.\n",
            "tests/test_calc.py": "def test_mine(): 1 / 0\n",
            "tests/test_minus.py": None,
            "tests/conftest.py": "raise SystemExit",
            "picture.png": b"\x89PNG\0",
        }
    )
    assert (found.status, found.left_out, found.broken_tests) == ("resolved", ["picture.png"], [])
    assert (found.file_recall, found.function_recall) == (1, 1)
    assert "test_mine" not in found.patch


def test_a_fix_that_breaks_what_the_task_does_not_test_is_marked(grade):
    found = grade({CALC: FIXED, "src/words/__init__.py": "LOUD = str.lower\n"})
    assert (found.status, found.broken_tests) == ("resolved", ["tests/test_words.py::test_loud"])
