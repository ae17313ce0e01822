"""Ids and verdicts that last: on any day, under any seed, at any load. In real Docker."""

import threading
import time
from contextlib import suppress

import pytest
from docker.errors import APIError

from bugquarry.errors import TransientError
from bugquarry.progress import AttemptLog
from envbuilder.docker import overload
from envbuilder.docker.client import DockerClient
from envbuilder.languages.python.language import Python
from envbuilder.runner.host import TestRunner, run_tests
from envbuilder.runner.script import eval_script, spec_in
from tests.support import Repository, attempt_with, grade_of, manifest
from verifier.tasks.recheck import check_in_image

pytestmark = pytest.mark.docker

UNITS = "GRAMS = {%s}\n"
TESTS = """
import datetime, os, tempfile, threading, time
import pytest
from units import GRAMS

KNOWN = {"kg": 1000, "lb": 454}

@pytest.mark.parametrize("unit", GRAMS)
def test_weight(unit):
    assert GRAMS[unit] in KNOWN.values()

@pytest.mark.parametrize("day", ["1999-12-31", datetime.datetime.utcnow().strftime("%d %b")])
def test_dated(day):
    assert not threading.Event().wait(0.01)

@pytest.mark.parametrize("place", [tempfile.mkdtemp(), hex(id(object()))])
def test_placed(place):
    pass

def test_expires():
    assert time.time() < {soon}

def test_a_new_file_is_fresh(tmp_path):
    (tmp_path / "cache").touch()
    assert abs(time.time() - (tmp_path / "cache").stat().st_mtime) < 600
    os.utime(tmp_path / "cache", (0, time.time() - 3600))
    assert 3000 < time.time() - os.path.getmtime(tmp_path / "cache") < 4200

def test_in_a_hurry():
    started = time.monotonic()
    time.sleep(0.2)
    assert time.monotonic() - started < 4
"""
RELATED = "import units\n" + "".join(f"def test_{number}(): pass\n" for number in range(8))
FIXED = UNITS % "'kg': 1000, 'lb': 454, 'pfund': 454"


@pytest.fixture(scope="module")
def mined(docker, tmp_path_factory):
    repository = Repository(tmp_path_factory.mktemp("lasting") / "units")
    files = {"units.py": UNITS % "'kg': 1000", "tests/test_related.py": RELATED}
    base = repository.commit("Start", files | {"pyproject.toml": manifest("units")})
    tests = TESTS.replace("{soon}", str(time.time() + 30 * 86400))
    fix = repository.fix({"units.py": FIXED, "tests/test_units.py": tests})
    result = attempt_with(docker, None, fix, test_budget=1, test_timeout=3)
    return result, lambda code: repository.diff({"units.py": code}, on=base)


@pytest.fixture
def task(mined):
    return mined[0].task


def names(tests):
    return [test.split("::", 1)[1] for test in tests]


def test_cases_that_only_the_fix_brings_are_graded_by_name_where_the_tests_give_it(mined, docker):
    task, patch = mined[0].task, mined[1]
    assert names(task.FAIL_TO_PASS) == ["test_weight[lb]"]
    for table, status in {
        "'kg': 1000, 'lb': 454": "resolved",
        "'livre': 454, 'lb': 454, 'kg': 1000": "resolved",
        "'kg': 1000, 'lb': 454, 'pfund': 1": "unresolved",
        "'kg': 1000, 'lb': 1": "unresolved",
    }.items():
        assert grade_of(docker, task, patch(UNITS % table)).status == status


def test_ids_hold_no_date_address_or_temporary_path(task, docker):
    assert [name for name in names(task.PASS_TO_PASS) if "[" in name] == [
        "test_weight[kg]",
        "test_weight[*]",
        "test_dated[1999-12-31]",
        "test_dated[*]",
        "test_placed[*]",
    ]
    later = eval_script(spec_in(task.eval_script).but(clock_shift=9 * 86400), Python.driver)
    passed = run_tests(docker, task.image, later, task.patch).having("passed")
    assert sorted(passed) == sorted(task.FAIL_TO_PASS + task.PASS_TO_PASS)


def test_a_test_that_will_expire_is_left_out(mined):
    assert names(mined[0].candidate.flaky_tests) == ["test_expires"]


def test_the_budget_counts_tests(task):
    related = [test for test in task.PASS_TO_PASS if "related" in test]
    assert names(related) == [f"test_{number}" for number in range(5)]


def test_grading_pins_the_seeds(mined, docker):
    task, patch = mined[0].task, mined[1]
    telling = patch(
        "import random\nraise ImportError(f'drew {hash(__name__)} {random.random()}')\n"
    )
    runs = [run_tests(docker, task.image, task.eval_script, telling) for _ in range(2)]
    first, second = (run.collection_errors["tests/test_units.py"].message for run in runs)
    assert first == second and "ImportError: drew" in first


def pause_once_inside(docker, marker, seconds):
    """Pause the first container in which a process has `marker` on its command line."""

    def pause():
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline:
            for container in docker.api.containers(filters=docker.ours):
                with suppress(APIError):  # It may be ending.
                    if marker in str(docker.api.top(container["Id"])):
                        docker.api.pause(container["Id"])
                        time.sleep(seconds)
                        docker.api.unpause(container["Id"])
                        return
            time.sleep(0.1)

    thread = threading.Thread(target=pause, daemon=True)
    thread.start()
    return thread


@pytest.mark.parametrize("reads_the_clock", [False, True])
def test_a_stall_of_the_machine_decides_no_grade(mined, docker, reads_the_clock):
    task, patch = mined[0].task, mined[1]
    nap = "import subprocess, time\n"
    nap += "time.sleep = lambda _: subprocess.run(['sleep', '1.5'])\n"
    if not reads_the_clock:
        nap += "time.monotonic = lambda: 0\n"
    pausing = pause_once_inside(docker, "sleep 1.5", seconds=5)
    assert grade_of(docker, task, patch(FIXED + nap)).status == "resolved"
    pausing.join(1)
    assert not pausing.is_alive()


def test_a_patch_is_not_blamed_for_a_test_that_the_real_fix_fails_too(mined, docker):
    task, patch = mined[0].task, mined[1]
    rotten = task.but(PASS_TO_PASS=[*task.PASS_TO_PASS, "tests/test_units.py::test_gone"])
    with pytest.raises(TransientError, match="the real fix fails here too"):
        grade_of(docker, rotten, patch(FIXED + "# Tidied.\n"))


def test_a_time_limit_on_an_overloaded_machine_is_no_outcome(task, docker, monkeypatch):
    hasty = DockerClient(docker.settings.model_copy(update={"run_timeout": 0.2}))
    benches, test_spec = TestRunner(hasty, Python.driver, keep=False), spec_in(task.eval_script)
    assert benches.run(task.image, test_spec, task.patch).overran
    monkeypatch.setattr(overload, "MAX_SLOWDOWN", 0.5)
    with pytest.raises(TransientError, match="overloaded"):
        benches.run(task.image, test_spec, task.patch)


def test_a_recheck_updates_a_task_that_an_older_proof_let_through(task, docker):
    file = "tests/test_units.py"
    old = [f"{file}::test_weight[lb]"], [f"{file}::test_dated[01%20Foo]", f"{file}::test_expires"]
    test_spec = spec_in(task.eval_script).but(grouped={}).narrowed(old[0] + old[1])
    stored = task.but(
        FAIL_TO_PASS=old[0], PASS_TO_PASS=old[1], eval_script=eval_script(test_spec, Python.driver)
    )
    updated = check_in_image(docker, stored, task.image, AttemptLog("")).task
    assert updated.FAIL_TO_PASS == task.FAIL_TO_PASS
    assert names(updated.PASS_TO_PASS) == [
        "test_weight[kg]",
        "test_weight[*]",
        "test_dated[1999-12-31]",
        "test_dated[*]",
    ]
    assert check_in_image(docker, updated, task.image, AttemptLog("")) == (
        "verified",
        "it holds",
        None,
    )
