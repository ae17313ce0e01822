import pytest

from envbuilder.languages.python.layout import is_test
from tests.support import manifest
from verifier.triage.prefilter import prefilter
from verifier.triage.rules import read_fix, triage_candidate

TEST = "def test_a():\n    assert f()\n"
CODE = "def f():\n    return 0\n"
SHIPPED = {
    "pyproject.toml": manifest("test-kit"),
    "test_kit/__init__.py": CODE,
    "app/__init__.py": "from .tests.runner import run\n",
    "benchmarks/speed.py": "from app.tests import helpers\n",
    "app/test/__init__.py": "",
    "app/test/client.py": CODE,
    "app/test/cases.py": "import unittest\nclass Case(unittest.TestCase): ...\n",
    "app/test/page.html": "",
    "app/testing/asserts.py": CODE,
    "app/test_utils.py": "import unittest\nclass TestServer: ...\n",
    "app/tests/runner.py": CODE,
    "app/db/test/probe.py": CODE,
    "src/space/test/__init__.py": CODE,
}
TESTS = {
    "app/tests/__init__.py": "",
    "app/tests/helpers.py": CODE,
    "app/tests/data/a.json": "1",
    "app/tests/test_a.py": "from app.tests.helpers import f\n" + TEST,
    "app/test/tests/test_client.py": TEST,
    "app/testing/tests/test_asserts.py": TEST,
    "app/db/test/test_db.py": "from app.db.test import common\n" + TEST,
    "app/db/test/common.py": CODE,
    "app/io/test/sample.csv": "1",
    "app/old/test/reading.py": "class A(TestCase):\n    def testIt(self): ...\n",
    "app/old/test/support.py": CODE,
    "app/test_inline.py": TEST,
    "test/helpers.py": CODE,
    "tests/test_b.py": "from app.db.test.probe import f\nimport app.test_utils\n"
    "import app.tests.helpers\n" + TEST,
}


def test_shipped_code_is_told_from_tests(repository):
    tree = repository.tree(SHIPPED | TESTS)
    assert {path for path in tree.paths if is_test(path, tree)} == set(TESTS)


@pytest.mark.parametrize(
    "files",
    [
        {"setup.py": "setup(packages=find_packages(exclude=['docs', '*.test']))"},
        {"pyproject.toml": "[tool.hatch.build]\nexclude = ['/app/test']"},
    ],
)
def test_a_folder_that_no_wheel_holds_is_tests(repository, files):
    assert is_test("app/test/client.py", repository.tree(SHIPPED | files))


def test_a_patch_may_change_shipped_code_and_no_test(repository, settings):
    repository.commit("Start", SHIPPED | TESTS)
    changes = {"app/test/client.py": CODE + "x = 1\n", "app/tests/test_a.py": TEST}
    fix = read_fix(repository.fix(changes), settings)
    assert (fix.split.source_paths, fix.split.test_paths) == tuple([path] for path in changes)
    hidden = tuple(f"{place}/" for place in fix.test_spec.hidden)
    assert {path for path in SHIPPED | TESTS if f"{path}/".startswith(hidden)} == set(TESTS)


def test_a_fix_in_shipped_test_tools_alone_is_a_candidate(repository, settings):
    repository.commit("Start", SHIPPED | TESTS)
    fix = repository.fix({"app/test/client.py": CODE + "x = 1\n", "tests/test_b.py": TEST})
    assert triage_candidate(fix, settings).outcome == "pending"
    assert [each.outcome for each in prefilter([fix], settings)] == ["pending"]


MIXIN = "class Checks:\n    def test_a(self): ...\n"
CASE = "class Base(unittest.TestCase):\n    def test_contract(self): ...\n"
SUITE = {"app/tests/test_a.py": TEST, "app/tests/utils.py": CODE}
USE = "from app.tests.utils import f\n"


@pytest.mark.parametrize(
    ("files", "code"),
    [
        ({"app/tests/utils.py": CODE, "app/tests/unit_tests/test_x.py": TEST}, []),
        ({"app/test/utils.py": CODE, "app/test/unit_tests/test_x.py": TEST}, []),
        ({"app/test/utils.py": CODE, "app/test/tests/test_x.py": TEST}, []),
        (
            {
                "app/tests/__init__.py": "# Copyright Acme\n",
                "app/tests/unit_tests/test_x.py": TEST,
                "app/tests/data/x.json": "1",
            },
            [],
        ),
        ({"app/test/__init__.py": "# Copyright Acme\n", "app/test/x.json": "1"}, []),
        ({"app/test/base.py": MIXIN, "app/test/test_a.py": "class TestA(Checks): ...\n"}, []),
        (
            {
                "app/test/base.py": MIXIN,
                "app/test/common.py": CODE,
                "app/test/test_a.py": "from .common import f\n" + TEST,
                "tests/test_b.py": "from app.test import base, common\n" + TEST,
            },
            [],
        ),
        (SUITE | {"CONTRIBUTING.md": USE, "docs/development/tests.rst": USE}, []),
        (SUITE | {"docs/usage.md": USE}, ["app/tests/utils.py"]),
        (SUITE | {"README.rst": USE}, ["app/tests/utils.py"]),
        (
            {"app/test/client.py": CODE, "app/test/testcases.py": CASE, "tests/test_a.py": TEST},
            ["app/test/client.py", "app/test/testcases.py"],
        ),
    ],
)
def test_a_suite_keeps_its_helpers_and_data(repository, files, code):
    tree = repository.tree({"app/__init__.py": CODE} | files)
    inside = [path for path in files if path.startswith("app/")]
    assert [path for path in inside if not is_test(path, tree)] == code
