"""Many patches for one Python task in a warm container, in real Docker."""

import signal
from itertools import takewhile

import pytest

from envbuilder.docker.resident import close_parked
from envbuilder.runner.warm.container import WarmContainer
from flows.rewards import reward
from tests.support import Repository, attempt, grades_of, manifest
from warehouse import spool

pytestmark = pytest.mark.docker

CALC = "src/calc/__init__.py"
BROKEN = "def add(a, b):\n    return a - b\n"
FIXED = "def add(a, b):\n    return a + b\n"
OLD_TEST = "from calc import add\ndef test_zero(): assert add(1, 0) == 1\n"
NEW_TEST = "def test_sum(): assert add(1, 2) == 3\n"
LITTER = """
import os, pathlib, pytest, socket, subprocess
for folder in ("/tmp", "/var/tmp", "/root", "/testbed", "/opt/project", "/dev/shm"):
    pathlib.Path(folder, "litter").touch()
subprocess.Popen(["sleep", "987"], start_new_session=True)
pytest.litter = os.environ["LITTER"] = "1"
for pid in (1, os.getppid()):
    try:
        open(f"/proc/{pid}/mem", "r+b")
    except PermissionError:
        continue
    raise SystemExit("It reached the memory of a process that later runs come from.")
server = socket.socket()
server.bind(("127.0.0.1", 5432))
server.listen()
client = socket.create_connection(("127.0.0.1", 5432))
server.accept()[0].close()
"""
FINDS_NOTHING = """
import ctypes, glob, os, pytest, resource, socket
folders = ("/tmp", "/var/tmp", "/root", "/testbed", "/opt/*", "/dev", "/dev/shm")
assert not [path for folder in folders for path in glob.glob(f"{folder}/litter")]
assert not any(b"987" in open(file, "rb").read() for file in glob.glob("/proc/[0-9]*/cmdline")[1:])
assert not hasattr(pytest, "litter") and "LITTER" not in os.environ
assert resource.getrlimit(resource.RLIMIT_NOFILE)[1] > 99 and os.nice(0) == 0
assert ctypes.CDLL(None).shmget(7, 0, 0) == -1 and os.stat("/tmp").st_mode & 0o777 == 0o777
socket.socket().bind(("127.0.0.1", 5432))
""".replace('b"987"', 'b"sleep\\x00987"')
LASTING = {
    "a limit": "import os, resource\n"
    "resource.prlimit(os.getppid(), resource.RLIMIT_NOFILE, (99, 99))\n",
    "a priority": "import os\nos.setpriority(os.PRIO_PROCESS, os.getppid(), 5)\n",
    "shared memory": "import ctypes\nctypes.CDLL(None).shmget(7, 100, 0o1600)\n",
    "a device": "open('/dev/litter', 'w')\n",
    "a folder's mode": "import os\nos.chmod('/tmp', 0o700)\n",
    "a move between folders": "import os\nopen('x', 'w')\nos.replace('x', '/root/x')\n",
    "a file of the image": "open('/opt/env/litter', 'w')\n",
}


@pytest.fixture(scope="module")
def calc(docker, tmp_path_factory):
    """The task, and a function that makes a patch of the module's text."""
    repository = Repository(tmp_path_factory.mktemp("rewards") / "calc")
    files = {"pyproject.toml": manifest("calc"), CALC: BROKEN, "tests/test_calc.py": OLD_TEST}
    base = repository.commit("Start", files)
    result = attempt(
        repository.fix({CALC: FIXED, "tests/test_calc.py": OLD_TEST + NEW_TEST}), docker
    )
    spool.put(docker.settings.home, [result])
    return result.task, lambda text: repository.diff({CALC: text}, on=base)


@pytest.fixture
def ran_warm(monkeypatch):
    """The patches that a warm container has run to their end."""
    patches = []
    run = WarmContainer.run

    def note_and_run(container, test_spec, patch, *, learn):
        report = run(container, test_spec, patch, learn=learn)
        if report:
            patches.append(patch)
        return report

    monkeypatch.setattr(WarmContainer, "run", note_and_run)
    yield patches
    close_parked()


def statuses(docker, calc, texts):
    task, patch_of = calc
    return [
        grade.status for grade in grades_of(docker, task, list(map(patch_of, texts)), warm=True)
    ]


def test_no_patch_sees_what_another_has_left(docker, calc, ran_warm):
    # The last two are as long as each other and as the real fix, so stale bytecode would show.
    texts = [LITTER + FIXED, FINDS_NOTHING + FIXED, FIXED.replace("a + b", "b + a")]
    texts.append(FIXED.replace("a + b", "a * b"))
    assert statuses(docker, calc, texts) == ["resolved", "resolved", "resolved", "unresolved"]
    for mark in ("pathlib.Path(folder", "glob.glob", "b + a", "a * b"):
        assert any(mark in patch for patch in ran_warm)


@pytest.mark.parametrize("change", LASTING)
def test_a_lasting_change_harms_neither_its_patch_nor_the_next(docker, calc, ran_warm, change):
    texts = [BROKEN + "#\n", FIXED + "#\n", LASTING[change] + FIXED, FINDS_NOTHING + FIXED]
    assert statuses(docker, calc, texts) == ["unresolved", "resolved", "resolved", "resolved"]


def test_by_default_no_patch_is_graded_warm(docker, calc, ran_warm):
    task, patch_of = calc
    grades = grades_of(docker, task, [patch_of(FIXED + "#" * n + "\n") for n in range(1, 5)])
    assert [grade.status for grade in grades] == ["resolved"] * 4
    assert not ran_warm


def test_the_command_gives_each_file_its_reward_and_stores_nothing(docker, calc, bugquarry):
    task, patch_of = calc
    patches = {
        "right.diff": patch_of(FIXED + "#\n"),
        "same.diff": patch_of(FIXED + "#\n"),
        "windows.diff": "\ufeff" + patch_of(FIXED + "##\n").replace("\n", "\r\n"),
        "wrong.diff": patch_of(BROKEN + "#\n"),
        "prose.diff": "I could not fix it.",
        "empty.diff": "",
    }
    for name, patch in patches.items():
        (bugquarry.folder / name).write_bytes(patch.encode())
    home = ("--home", docker.settings.home)
    rows = bugquarry.json("reward", task.instance_id, *patches, *home)
    assert [row["file"] for row in rows] == list(patches)
    assert [row["reward"] for row in rows] == [1, 1, 1, 0, 0, 0]
    assert rows[3]["failed_tests"] == ["tests/test_calc.py::test_sum"]
    assert bugquarry.json("sql", "FROM grades", *home) == []
    assert "no task called" in bugquarry("reward", "x", "right.diff", *home, status=2).stderr


def test_a_missing_patch_is_an_empty_one(docker, calc):
    (grade,) = reward(calc[0].instance_id, [None], settings=docker.settings)
    assert grade.status == "empty"


def test_the_command_shows_logs_and_leaves_nothing_at_ctrl_c(docker, calc, bugquarry, tmp_path):
    task, patch_of = calc
    (bugquarry.folder / "wrong.diff").write_text(patch_of(BROKEN + "#\n"))
    (bugquarry.folder / "slow.diff").write_text(patch_of("import time\ntime.sleep(600)\n"))
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    arguments = (task.instance_id, "wrong.diff", "slow.diff", "-v", "--home", docker.settings.home)
    with bugquarry.start("reward", *arguments, TMPDIR=str(scratch)) as process:
        shown = "".join(takewhile(lambda line: "patch 2 of 2" not in line, process.stderr))
        assert "assert -1 == 3" in shown
        assert any("running the tests" in line for line in process.stderr)
        assert list(scratch.iterdir())
        process.send_signal(signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert process.returncode == 130
    assert not list(scratch.iterdir())
