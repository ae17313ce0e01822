"""Repositories that misbehave. Each ends within its cap, with a reason."""

import threading

import pytest

from bugquarry.errors import DockerError, TransientError
from envbuilder.docker import sandbox
from envbuilder.docker.base import base_recipe, ensure_base
from tests.faults.scenario import CODE, TEST, assert_no_container
from tests.support import attempt_with, manifest

pytestmark = [pytest.mark.docker, pytest.mark.system]

CAPS = {"memory_mb": 300, "max_processes": 100, "install_timeout": 30, "run_timeout": 60}
VICES = {
    "memory": "hoard = [b'x' * (1 << 20) for _ in iter(int, 1)]",
    "forks": "import os, time\nwhile True:\n try: os.fork()\n except OSError: time.sleep(1)",
    "output": "import os\nwhile True: os.write(1, b'x' * (1 << 20))",
    "time": "import time\ntime.sleep(9999)",
}
START = {"pyproject.toml": manifest("calc"), "calc.py": CODE.format(*"--")}
START["test_old.py"] = "def test_old():\n    import calc\n"
FIX = {"calc.py": CODE.format(*"+-"), "test_a.py": TEST.format("add", 5)}


@pytest.fixture(autouse=True)
def nothing_is_left(docker):
    yield
    assert_no_container(docker.settings.home)


@pytest.mark.parametrize(
    ("vice", "reasons"),
    [
        ("memory", ["status -9", "memory limit"]),
        ("forks", ["time runs out", "limit of 100 processes", "memory limit"]),
        ("output", ["time runs out"]),
        ("time", ["time runs out"]),
    ],
)
def test_in_a_test(docker, repository, vice, reasons):
    repository.commit("Start", START)
    test = f"import calc\n\ndef test_it():\n    exec({VICES[vice]!r})\n"
    found = attempt_with(docker, None, repository.fix(FIX | {"test_a.py": test}), **CAPS).candidate
    assert found.outcome in ("timeout", "no_fail_to_pass")
    assert any(reason in found.reason for reason in reasons), found.reason


def shorten_the_wait_for(backend, monkeypatch):
    """Stop the step that runs this backend early. Honest steps keep their time to install."""
    run = sandbox.Sandbox.run

    def run_briefly(box, script, timeout, *more):
        if backend in script:
            assert timeout == CAPS["install_timeout"]
            timeout = 5
        return run(box, script, timeout, *more)

    monkeypatch.setattr(sandbox.Sandbox, "run", run_briefly)


@pytest.mark.parametrize("vice", VICES)
def test_in_an_install_script(docker, repository, vice, monkeypatch):
    backend = '[build-system]\nrequires = []\nbuild-backend = "rogue"\nbackend-path = ["."]\n'
    project = manifest("calc").partition("[build-system]")[0] + backend
    script = f"print('It has begun.', flush=True)\n{VICES[vice]}"
    repository.commit("Start", START | {"pyproject.toml": project, "rogue.py": script})
    waits_for_the_limit = vice in ("forks", "time")
    if waits_for_the_limit:
        shorten_the_wait_for("rogue", monkeypatch)
    candidate = repository.fix(FIX).but(repo=f"local/{vice}")  # So that no environment is reused.
    result = attempt_with(docker, None, candidate, **CAPS)
    if waits_for_the_limit:
        assert "It has begun." in result.model_dump_json()
    if result.task:  # The install was killed, and the checkout serves without it.
        assert vice in ("memory", "output")
    else:
        assert result.candidate.outcome == "env_failed"
        assert "stopped at the" in result.candidate.reason


def test_links_out_of_the_tree_and_odd_names(docker, repository, tmp_path):
    secret = tmp_path / "secret"
    secret.write_text("of the host")
    for name in ("requirements.txt", "LICENSE", "out"):
        (repository.path / name).symlink_to(tmp_path if name == "out" else secret)
    odd = ["-rf", "a b\tc", "line\nbreak", "$(touch x)", "'\"", "é\\*", ":(top)x", "caf\udce9"]
    odd += [f"tests/{name}" for name in odd]
    repository.commit("Start", START | dict.fromkeys(odd, "old\n"))
    (repository.path / "later").symlink_to("../secret")
    check = "\ndef test_alone():\n    assert not __import__('os').path.exists('out/secret')\n"
    changes = dict.fromkeys(odd, "new\n") | {"test_$(a) b.py": TEST.format("add", 5) + check}
    result = attempt_with(docker, None, repository.fix(FIX | changes))
    assert result.task, result.candidate.reason
    assert "test_$(a)%20b.py::test_it" in result.task.FAIL_TO_PASS
    assert "test_$(a)%20b.py::test_alone" in result.task.PASS_TO_PASS
    assert "of the host" not in result.model_dump_json()
    assert secret.read_text() == "of the host"


def test_a_full_disk_is_never_taken_for_a_failing_test(docker, repository, monkeypatch):
    repository.commit("Start", START)
    test = "import calc\n\ndef test_it():\n    open('/dev/full', 'wb', buffering=0).write(b'x')\n"
    fix = repository.fix(FIX | {"test_a.py": test})
    assert attempt_with(docker, None, fix).candidate.outcome == "no_fail_to_pass"
    monkeypatch.setattr(sandbox, "MIN_FREE_BYTES", 1 << 60)
    with pytest.raises(DockerError, match="disk is full"):
        attempt_with(docker, None, fix)


def test_a_container_that_docker_stops_is_no_failure_of_its_script(docker):
    image = ensure_base(docker, base_recipe(docker).base)
    with sandbox.offline(docker, image) as box:
        threading.Timer(2, docker.api.kill, [box.container]).start()
        with pytest.raises(TransientError), docker.translating_errors():
            box.run("sleep 60", 90)
