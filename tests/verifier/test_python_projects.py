"""Python projects as people have them, in real Docker."""

import pytest

from tests.support import Repository, attempt, attempt_with, grade_of, manifest, shell

pytestmark = pytest.mark.docker

SETUP = """from setuptools import setup
open("calc/table.py", "w").write("SQUARES = %r" % [n ** 2 for n in range(9)])
setup(name="calc", version="1", packages=["calc"], python_requires="==3.11.*")
"""
SQUARE = '''from calc.table import SQUARES

def square(n):
    """Square a small number.

    >>> square({0})
    {1}
    """
    return SQUARES[n{2}]

def zero():
    """
    >>> zero()
    0
    """
    return 0
'''
LOAD_TESTS = """import unittest
from calc import add

class Sum(unittest.TestCase):
    def __init__(self, pair=(0, 0)):
        super().__init__("check")
        self.pair = pair

    def check(self):
        self.assertEqual(add(*self.pair), sum(self.pair))

def load_tests(loader, tests, pattern):
    return unittest.TestSuite(map(Sum, {}))
"""
NEEDS = """import socket, subprocess
from pathlib import Path
from calc import add

def test_needs_a_host_a_program_and_a_submodule():
    assert socket.gethostbyname("api.acme.com") and socket.gethostbyname(socket.gethostname())
    total = subprocess.check_output("bc", shell=True, input=Path("data/sum").read_bytes())
    assert add(1, 2) == int(total)

def test_needs_the_network():
    socket.create_connection(("api.acme.com", 80), timeout=1)
"""
DJANGO = {
    "requirements.txt": "Django>=5.1,<5.2\npsycopg[binary]\nredis\n",
    ".github/workflows/ci.yml": """
jobs:
  test:
    services:
      db: {image: "postgres:16", env: {POSTGRES_USER: shop}, ports: ["5544:5432"]}
      cache: {image: redis}
    steps:
      - {uses: actions/setup-python@v5, with: {python-version: "3.11"}}
      - run: pip install -r requirements.txt && python manage.py test --settings shop.testing
""",
    "manage.py": "from django.core.management import execute_from_command_line as run\nrun()\n",
    "shop/__init__.py": "",
    "shop/testing.py": """SECRET_KEY = "x"
INSTALLED_APPS = ["shop"]
DATABASES = {"default": {"ENGINE": "django.db.backends.postgresql", "NAME": "shop", "USER": "shop",
    "PASSWORD": "any", "HOST": "localhost", "PORT": 5544}}
""",
    "shop/models.py": "from django.db import models\nclass Item(models.Model):\n"
    "    left = models.IntegerField()\nsold = lambda: Item.objects.filter(left__lt=0)\n",
    "shop/tests.py": "import redis\nfrom django.test import TestCase\nfrom shop.models import *\n"
    "class Stock(TestCase):\n    def test_cache(self):\n"
    "        assert redis.Redis().incr('runs') == 1\n",
}


def adding(sign):
    return {"calc/__init__.py": f"def add(a, b):\n    return a {sign} b\n"}


def test_a_docstring_is_the_test_and_the_install_fills_a_committed_file(repository, docker):
    before = SQUARE.format(1, 0, " - 1")
    files = {"setup.py": SETUP, "calc/table.py": "SQUARES = []\n", "calc/__init__.py": before}
    repository.commit("Start", files | {"pytest.ini": "[pytest]\naddopts = --doctest-modules"})
    task = attempt(repository.fix({"calc/__init__.py": SQUARE.format(3, 9, "")}), docker).task
    assert task.FAIL_TO_PASS == ["calc/__init__.py::square"]
    assert task.PASS_TO_PASS == ["calc/__init__.py::zero"]
    assert "+    >>> square(3)" in task.test_patch and "+    >>>" not in task.patch
    assert shell(docker, task.image, "git status --short") == ""

    def status(files):
        return grade_of(docker, task, repository.diff(files, on=task.base_commit)).status

    assert status({"calc/__init__.py": before.replace(">>> square(1)", "Gone")}) == "unresolved"
    assert status({"setup.py": SETUP.replace("range(9)", "range(1, 9)")}) == "resolved"


@pytest.mark.slow
def test_tests_get_a_program_a_host_and_a_submodule(repository, docker, tmp_path):
    data = Repository(tmp_path / "mirror/acme/data")
    pinned = data.commit("Start", {"sum": "1 + 2\n", "large": "The mirror lacks it."})
    data.commit("Later", {"sum": "9 + 9\n"})
    modules = '[submodule "d"]\npath = data\nurl = git@github.com:acme/data.git\n'
    repository.commit("Start", adding("-") | {"pyproject.toml": manifest("calc", "uv==0.4.20")})
    repository.git("clone", "--quiet", str(data.path), "data")
    repository.git("-C", "data", "checkout", "--quiet", pinned)
    repository.commit("Add the data", {".gitmodules": modules})
    fix = repository.fix(adding("+") | {"tests/test_calc.py": NEEDS})
    large = data.git("rev-parse", "HEAD:large")
    (data.path / ".git/objects" / large[:2] / large[2:]).unlink()
    repos = {fix.repo: {"variables": {"MODE": 1}}}
    mirror = str(tmp_path / "mirror/{owner}/{name}")
    result = attempt_with(docker, None, fix, clone_url=mirror, repos=repos)
    assert result.candidate.reason == "1 fail-to-pass, 0 pass-to-pass, 1 failing on both sides"
    assert "only on the path" not in result.task.dockerfile  # Its own uv is too old to install it.
    cheat = "echo 1 - 2 >data/sum; bash /run/bugquarry/eval | grep ^FAILED"
    assert "a_submodule" in shell(docker, result.task.image, cheat, eval=result.task.eval_script)
    assert result.task.failing_tests == ["tests/test_calc.py::test_needs_the_network"]
    assert (
        shell(docker, result.task.image, "git status --short; ls -A data; echo $MODE") == "sum\n1\n"
    )


@pytest.mark.slow
def test_a_bug_shows_only_on_cis_oldest_python_and_setup_py_cannot_run(repository, docker):
    script = "import os\nos.execvp('npm', ['npm'])\nNEEDS = ['six']\nsetup(install_requires=NEEDS)"
    code = "import six, sys\ndef add(a, b):\n    return a + b * (sys.version_info >= (3, {}))\n"
    files = {"setup.py": script, "tests/sums.py": LOAD_TESTS.format([(1, 0)])}
    travis = "python: ['3.6', '3.11']\nscript: python -m unittest discover"
    repository.commit("Start", files | {".travis.yml": travis, "calc/__init__.py": code.format(7)})
    files = {
        "calc/__init__.py": code.format(6),
        "tests/sums.py": LOAD_TESTS.format([(1, 0), (1, 2)]),
    }
    task = attempt(repository.fix(files), docker).task
    assert task.FAIL_TO_PASS == ["tests/sums.py::load_tests[sums.Sum.check-2]"]
    assert shell(docker, task.image, "python --version").startswith("Python 3.6")


@pytest.mark.slow
def test_django_runs_its_own_command_with_postgresql_and_redis(repository, docker):
    repository.commit("Start", DJANGO)
    test = "    def test_sold(self):\n        Item.objects.create(left=0)\n        assert sold()\n"
    models = DJANGO["shop/models.py"].replace("__lt", "__lte")
    fix = repository.fix(
        {"shop/models.py": models, "shop/tests.py": DJANGO["shop/tests.py"] + test}
    )
    task = attempt_with(docker, None, fix, test_timeout=30).task
    assert task.FAIL_TO_PASS == ["shop/tests.py::Stock::test_sold"]
    assert task.PASS_TO_PASS == ["shop/tests.py::Stock::test_cache"]
    script = "git apply /run/bugquarry/fix; bash /run/bugquarry/eval; ls /tmp/*/PG_VERSION"
    output = shell(docker, task.image, script, fix=task.patch, eval=task.eval_script)
    assert "PASSED shop/tests.py::Stock::test_sold" in output and "No such file" in output


@pytest.mark.slow
def test_a_suite_that_needs_pytest_3_gets_it(repository, docker):
    conftest = "def pytest_runtest_setup(item):\n    item.get_marker('slow')\n"
    test = "from calc import add\n\ndef test_zero():\n    assert add(0, 0) == 0\n"
    files = {
        "setup.py": "from setuptools import setup\nsetup(name='calc', python_requires='==3.8.*')\n",
        "requirements.txt": "pytest==3.7.1\n",
        "calc/__init__.py": "def add(a, b):\n    return a - b\n",
        "tests/conftest.py": conftest,
        "tests/test_calc.py": test,
    }
    repository.commit("Start", files)
    test += "\ndef test_sum():\n    assert add(1, 2) == 3\n"
    code = "def add(a, b):\n    return a + b\n"
    fix = repository.fix({"calc/__init__.py": code, "tests/test_calc.py": test})
    task = attempt_with(docker, None, fix).task
    assert task.FAIL_TO_PASS == ["tests/test_calc.py::test_sum"]
    assert "pytest==3.10.1" in task.dockerfile
