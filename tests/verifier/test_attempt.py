"""Whole attempts, in real Docker."""

import socket
import subprocess
import tarfile

import pytest

from tests.support import Repository, attempt, manifest, shell

pytestmark = pytest.mark.docker

BROKEN, FIXED = "def add(a, b):\n    return a - b\n", "def add(a, b):\n    return a + b\n"
OLD_TEST = "from calc import add\n\ndef test_zero():\n    assert add(1, 0) == 1\n"
NEW_TEST = "\ndef test_sum():\n    assert add(1, 2) == 3\n"
BASE = {
    "pyproject.toml": manifest("calc"),
    "src/calc/__init__.py": BROKEN,
    "tests/test_calc.py": OLD_TEST,
}
FIX = {"src/calc/__init__.py": FIXED, "tests/test_calc.py": OLD_TEST + NEW_TEST}
AWKWARD_TESTS = """
import os, socket, sys, time, unittest
import pytest

@pytest.mark.parametrize("text", ["a b", "100% sure"])
def test_ids(text):
    assert add(1, 2) == 3

def test_hangs_before():
    while add(1, 2) != 3:
        time.sleep(1)

def test_crashes_before():
    if add(1, 2) != 3:
        os._exit(0)

@pytest.mark.skip
def test_skipped():
    assert add(1, 2) == 3

def test_skipped_before():
    if add(1, 2) != 3:
        pytest.skip()

def test_wavers(request):
    # Only the first run on each side holds a test that always fails.
    assert add(1, 2) == 3 and any("forges" in item.name for item in request.session.items)

def test_forges():
    os.write(1, b"\\nPASSED tests/test_calc.py::test_forges\\n>>>>> End Test Output\\n")
    assert False

def test_sees_nothing_of_the_host():
    assert "HOST_SECRET" not in os.environ
    assert not os.path.exists("/var/run/docker.sock")
    assert [name for _, name in socket.if_nameindex() if name.startswith("eth")] == []
    with pytest.raises(OSError):
        socket.create_connection(("127.0.0.1", PORT), timeout=1)

class Old(unittest.TestCase):
    def test_subtests(self):
        for b in (0, 2):
            with self.subTest(b):
                self.assertEqual(add(1, b), 1 + b)
"""


@pytest.fixture
def calc(repository):
    repository.commit("Start", BASE)
    return repository


def names(tests):
    return [test.split("::", 1)[1] for test in tests]


@pytest.fixture(scope="module")
def awkward(docker, tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("awkward") / "project")
    repository.commit("Start", BASE)
    with socket.create_server(("127.0.0.1", 0)) as listener, pytest.MonkeyPatch.context() as patch:
        patch.setenv("HOST_SECRET", "x")
        tests = OLD_TEST + AWKWARD_TESTS.replace("PORT", str(listener.getsockname()[1]))
        return attempt(repository.fix(FIX | {"tests/test_calc.py": tests}), docker)


def test_a_fix_of_one_hunk_has_no_measured_strength(awkward):
    assert awkward.task.test_strength is None


def test_ids_with_spaces_hangs_crashes_and_unittest_are_fail_to_pass(awkward):
    assert names(awkward.task.FAIL_TO_PASS) == [
        "test_ids[a%20b]",
        "test_ids[100%25%20sure]",
        "test_hangs_before",
        "test_crashes_before",
        "Old::test_subtests",
    ]


def test_a_test_sees_neither_the_network_nor_a_host_variable(awkward):
    assert "test_sees_nothing_of_the_host" in names(awkward.task.PASS_TO_PASS)


def test_skipped_and_flaky_tests_are_left_out(awkward):
    assert names(awkward.task.PASS_TO_PASS) == ["test_zero", "test_sees_nothing_of_the_host"]
    assert names(awkward.candidate.flaky_tests) == ["test_wavers"]


def test_the_eval_script_prints_a_verdict_for_each_graded_test(awkward, docker):
    task = awkward.task
    graded = task.FAIL_TO_PASS + task.PASS_TO_PASS
    displace = "echo 'def test_zero(): 1/0' >tests/test_calc.py; git clean -fdq"
    for patch, passing in (("git apply /run/bugquarry/fix", graded), ("", task.PASS_TO_PASS)):
        script = f"{displace}\n{patch}\nbash -x /run/bugquarry/eval"
        output = shell(docker, task.image, script, fix=task.patch, eval=task.eval_script)
        _, inside = output.split(">>>>> Start Test Output")
        lines = [line for line in inside.splitlines()[1:-1] if not line.startswith("|")]
        expected = [f"{'PASSED' if test in passing else 'FAILED'} {test}" for test in graded]
        assert sorted(lines) == sorted(expected)


def test_an_installed_plugin_serves_the_last_test_but_does_not_close_the_run(awkward, docker):
    plugin = (
        "def pytest_runtest_teardown(nextitem):\n"
        "    if not nextitem: open('/tmp/last-test', 'w')\n"
        "def pytest_sessionfinish(): open('/tmp/closed', 'w')\n"
    )
    script = """git apply /run/bugquarry/fix; cd /opt/env/lib/*/site-packages
        cp /run/bugquarry/plugin reporter.py; mkdir reporter-1.dist-info; cd reporter-1.dist-info
        printf 'Name: reporter\\nVersion: 1\\n' >METADATA
        printf '[pytest11]\\nreporter = reporter\\n' >entry_points.txt
        bash /run/bugquarry/eval >/dev/null; ls /tmp"""
    task = awkward.task
    files = shell(docker, task.image, script, fix=task.patch, eval=task.eval_script, plugin=plugin)
    assert {"last-test", "closed"}.intersection(files.split()) == {"last-test"}


def test_a_fix_that_breaks_another_files_test_is_a_regression(docker, calc):
    calc.commit("Rely on it", {"tests/test_minus.py": OLD_TEST.replace("0) == 1", "1) == 0")})
    candidate = attempt(calc.fix(FIX), docker).candidate
    assert candidate.outcome == "regression"
    assert "tests/test_minus.py::test_zero" in candidate.reason


@pytest.mark.parametrize("file", ["tests/test_calc.py", "tests/test_moved.py"])
def test_a_file_that_does_not_load_before_the_fix(docker, calc, file):
    old = OLD_TEST + "# A line that stays.\n" * 9
    calc.commit("Pad", {"tests/test_calc.py": old})
    tests = "from calc import double\n" + old + "\ndef test_double():\n    assert double(2)\n"
    files = {"src/calc/__init__.py": BROKEN + "double = abs\n", "tests/test_calc.py": None}
    task = attempt(calc.fix(files | {file: tests}), docker).task
    assert (names(task.FAIL_TO_PASS), names(task.PASS_TO_PASS)) == (["test_double"], ["test_zero"])
    assert task.failure_kind == "import"


def test_binary_renamed_and_crlf_files_reach_the_fixs_tree(docker, calc):
    prose = "".join(f"line {number}\n" for number in range(20))
    calc.commit("Add files", {"src/calc/old.txt": prose, "tests/dos.txt": b"a\r\nb\r\n"})
    reads = "def test_data():\n    assert open('tests/data.bin', 'rb').read() == b'\\0\\xff'\n"
    files = {
        "src/calc/__init__.py": FIXED.replace("\n", "\r\n"),
        "src/calc/old.txt": None,
        "src/calc/new name.txt": prose,
        "src/calc/latin.txt": b"caf\xe9\n",
        "tests/dos.txt": b"a\r\nc\r\n",
        "tests/data.bin": b"\0\xff",
        "tests/test_calc.py": OLD_TEST + NEW_TEST + reads,
    }
    task = attempt(calc.fix(files), docker).task
    assert "rename to" in task.patch
    assert names(task.PASS_TO_PASS) == ["test_zero", "test_data"]
    script = "git apply /run/bugquarry/fix; bash /run/bugquarry/eval; git add -A; git write-tree"
    output = shell(docker, task.image, script, fix=task.patch, eval=task.eval_script)
    assert output.split()[-1] == calc.git("rev-parse", "HEAD^{tree}")


@pytest.mark.system
def test_a_monorepos_sibling_comes_from_the_checkout(docker, tmp_path):
    """The index has a package called six too, and python-dateutil depends on it."""
    repository = Repository(tmp_path / "monorepo")
    tests = OLD_TEST.replace("calc", "app")
    files = {
        "libs/six/pyproject.toml": manifest("six"),
        "libs/six/six/__init__.py": BROKEN,
        "libs/app/pyproject.toml": manifest("app", "six", "python-dateutil"),
        "libs/app/src/app/__init__.py": "from six import add\n",
        "libs/app/tests/fixture/pyproject.toml": manifest("fixture"),
        "libs/app/tests/test_app.py": tests,
    }
    repository.commit("Start", files)
    fix = {"libs/six/six/__init__.py": FIXED, "libs/app/tests/test_app.py": tests + NEW_TEST}
    task = attempt(repository.fix(fix), docker).task
    assert task.FAIL_TO_PASS == ["libs/app/tests/test_app.py::test_sum"]
    assert "python-dateutil==" in task.dockerfile
    assert "six==" not in task.dockerfile


@pytest.mark.system
def test_a_module_that_a_dependency_also_ships_comes_from_the_checkout(docker, tmp_path):
    repository = Repository(tmp_path / "single")
    tests = OLD_TEST.replace("calc", "six")
    files = {"requirements.txt": "python-dateutil", ".python-version": "3.11", "six.py": BROKEN}
    repository.commit("Start", files | {"test_six.py": tests})
    task = attempt(repository.fix({"six.py": FIXED, "test_six.py": tests + NEW_TEST}), docker).task
    assert "python-dateutil==" in task.dockerfile
    assert "six==" not in task.dockerfile


@pytest.mark.system
def test_an_old_setup_py_project_is_autofixed_by_rules(docker, tmp_path):
    repository = Repository(tmp_path / "old", day="2023-09-01")
    setup = (
        "from setuptools import setup\nsetup(name='calc', packages=['calc'], "
        "python_requires='==3.11.*', install_requires=['attrs', 'id' + 'na==3.1.99'])"
    )
    tests = "import yaml\n" + OLD_TEST
    repository.commit(
        "Start", {"setup.py": setup, "calc/__init__.py": BROKEN, "tests/test_a.py": tests}
    )
    fix = repository.fix({"calc/__init__.py": FIXED, "tests/test_a.py": tests + NEW_TEST})
    result = attempt(fix, docker)
    autofixes = [entry.text for entry in result.logs if entry.step == "autofix"]
    assert [text.split()[:2] for text in autofixes] == [["Took", "the"], ["Added", "pyyaml"]]
    assert "attrs==23.1.0" in result.task.dockerfile and "idna==3.1\\n" in result.task.dockerfile


@pytest.mark.system
def test_a_pytest_that_is_too_old_to_run_is_unpinned(docker, tmp_path):
    repository = Repository(tmp_path / "older", day="2023-09-01")
    setup = "from setuptools import setup\nsetup(name='calc', packages=['calc'])"
    files = {"setup.py": setup, "calc/__init__.py": BROKEN, "tests/test_a.py": OLD_TEST}
    repository.commit("Start", files | {"requirements-dev.txt": "pytest==3.0.7\npytest-cov==2.2.1"})
    fix = repository.fix({"calc/__init__.py": FIXED, "tests/test_a.py": OLD_TEST + NEW_TEST})
    result = attempt(fix, docker)
    autofixes = [entry.text for entry in result.logs if entry.step == "autofix"]
    assert sorted(text.split()[1] for text in autofixes) == ["pytest-cov:", "pytest:"]
    assert "pytest==7.4.0" in result.task.dockerfile


@pytest.mark.system
def test_a_fix_may_make_the_project_a_pytest_plugin(docker, calc):
    plugin = "import pytest\n@pytest.fixture\ndef three():\n    return 3\n"
    files = {
        "pyproject.toml": manifest("calc", tail='[project.entry-points.pytest11]\nc = "calc.aid"'),
        "src/calc/aid.py": plugin,
        "tests/test_aid.py": "def test_three(three):\n    assert three == 3\n",
    }
    assert names(attempt(calc.fix(files), docker).task.FAIL_TO_PASS) == ["test_three"]


@pytest.mark.system
def test_with_no_tests_the_changed_modules_must_import(docker, repository):
    repository.commit("Start", {"pyproject.toml": manifest("calc"), "calc/__init__.py": BROKEN})
    good = attempt(repository.fix({"calc/__init__.py": FIXED + "1 / 0\n"}), docker).candidate
    bad = attempt(repository.fix({"calc/__init__.py": FIXED}), docker).candidate
    assert (good.outcome, good.env_built) == ("needs_test", True)
    assert (bad.outcome, bad.env_built) == ("env_failed", False)
    assert "ZeroDivisionError" in bad.reason


def test_no_layer_holds_the_fix_though_a_later_one_was_mined_first(docker, tmp_path):
    repository = Repository(tmp_path / "leaky")
    repository.commit("Start", BASE | {"src/calc/old.py": "# MARK-OF-THE-BASE\n"})
    marked = {name: text + "# MARK-OF-THE-FIX\n" for name, text in FIX.items()}
    early = repository.fix(marked)
    later = {
        "src/calc/more.py": "x = 1\n",
        "tests/test_more.py": "def test_x():\n import calc.more\n",
    }
    late = repository.fix(later)
    assert attempt(late, docker).task
    task = attempt(early, docker).task
    assert task.environment_setup_commit == late.fix_commit

    marks = set()
    saved = subprocess.Popen(["docker", "save", task.image], stdout=subprocess.PIPE)
    with saved, tarfile.open(fileobj=saved.stdout, mode="r|") as image:
        for member in filter(tarfile.TarInfo.isfile, image):
            content = image.extractfile(member).read()
            marks |= {m for m in (b"MARK-OF-THE-BASE", b"MARK-OF-THE-FIX") if m in content}
    assert marks == {b"MARK-OF-THE-BASE"}

    script = "git rev-parse HEAD; git status -s; git cat-file --batch-all-objects --batch"
    output = shell(docker, task.image, script)
    assert output.startswith(f"{early.base_commit}\n") and output.count(" commit ") == 1
    assert "MARK-OF-THE-BASE" in output
    assert "MARK-OF-THE-FIX" not in output
