"""After each fault, the next run reaches the tasks of an undisturbed one."""

import os
import signal
import subprocess
import sys

import pytest

from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from tests.faults.scenario import assert_sound, wait_for
from tests.stand_ins.relay import DockerRelay
from tests.ui import until
from warehouse import queries
from warehouse.database import FILE_NAME, load_spool

pytestmark = [pytest.mark.docker, pytest.mark.slow]


def log_of(miner):
    log = (miner.folder / "stderr.log").read_text()
    assert "Traceback" not in log
    return log


def test_one_run_through_signals_and_a_docker_that_goes_away(miner, author, undisturbed, tmp_path):
    def interrupted(sign, fault, **more):
        with miner.start("mine", undisturbed.source, log=True, **author.variables | more) as run:
            wait_for(miner, run, sign)
            fault(run)
            run.communicate()
        until(lambda: not docker.api.containers(filters=docker.ours))
        return run.returncode, log_of(miner)

    def twice(run):
        run.send_signal(signal.SIGINT)
        wait_for(miner, run, "Ctrl-C again")
        run.send_signal(signal.SIGINT)

    relay, docker = DockerRelay(tmp_path / "docker"), DockerClient(Settings(home=miner.home))

    def cut(run):
        until(lambda: docker.api.containers(filters=docker.ours))
        relay.cut()

    status, log = interrupted("building the task layer", cut, **relay.variables)
    assert (status, queries.funnel(miner.home).outcomes) == (1, {"pending": 2})
    assert "Docker is not reachable" in log
    assert interrupted("smoke test", twice)[0] == 130
    assert interrupted("using the reply", subprocess.Popen.terminate)[0] == -signal.SIGTERM

    miner("mine", undisturbed.source, **author.variables)
    assert_sound(miner.home, undisturbed.tasks)
    assert len(author.requests) == undisturbed.calls


def test_two_runs_at_once_with_a_shell_open_and_status_asked(miner, author, undisturbed):
    load_spool(miner.home)
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", hold, miner.home / FILE_NAME]
    mine = ("mine", undisturbed.source)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        with miner.start(*mine, log=True, **author.variables) as first:
            wait_for(miner, first, "smoke test")
            with miner.start(*mine, **author.variables) as second:
                assert "Waiting for another run" in second.stderr.readline()
                assert miner.json("status")["candidates"] == 2
                assert "0 tried in this run" in second.communicate()[0]
            first.communicate()
        assert (first.returncode, second.returncode) == (0, 0)
        shell.communicate(b"\n")
    assert_sound(miner.home, undisturbed.tasks)
    assert len(author.requests) == undisturbed.calls


@pytest.fixture
def small_disk(bugquarry):
    """The home is on it."""
    bugquarry.home.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=64m", "none", bugquarry.home]
    if subprocess.run(mount, capture_output=True).returncode:
        pytest.skip("it needs the right to mount a tmpfs")
    yield
    subprocess.run(["umount", "--lazy", bugquarry.home], check=True)


def test_a_full_disk_stops_the_run_and_loses_nothing(small_disk, miner, author, undisturbed):
    def fill():
        with ballast.open("ab", buffering=0) as file, pytest.raises(OSError, match="No space"):
            while True:
                file.write(os.urandom(1 << 16))

    ballast, mine = miner.home / "ballast", ("mine", undisturbed.source)
    with miner.start(*mine, log=True, **author.variables) as run:
        wait_for(miner, run, "using the reply")
        fill()
        run.communicate()
    assert run.returncode == 1
    assert "The disk is full" in log_of(miner)
    fill()
    assert "The disk is full" in miner(*mine, status=1, **author.variables).stderr

    ballast.unlink()
    miner(*mine, **author.variables)
    assert_sound(miner.home, undisturbed.tasks)
    assert len(author.requests) <= undisturbed.calls + 1
