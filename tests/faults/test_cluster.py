"""A real Dask scheduler and two worker processes, each with a home of its own."""

import os
import subprocess
import sys
from contextlib import ExitStack

import pytest
from distributed import Client

from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import collect_garbage
from tests.faults.scenario import assert_no_container, assert_sound, project, wait_for
from tests.stand_ins.model import KEY
from tests.support import NO_DOCKER, free_port, variables
from tests.ui import until
from warehouse import queries

pytestmark = [pytest.mark.docker, pytest.mark.system]


class ProcessCluster(ExitStack):
    def __init__(self, folder):
        super().__init__()
        port = free_port()
        self.folder = folder
        self.address = f"tcp://127.0.0.1:{port}"
        self._start("scheduler", "--port", port, "--dashboard-address", "127.0.0.1:0")
        self.variables = variables(dask_scheduler=self.address) | NO_DOCKER

    def worker(self, name, **more):
        home = self.folder / name
        self.callback(collect_garbage, DockerClient(Settings(home=home)), set())
        options = ("--no-nanny", "--nthreads", 1, "--dashboard-address", "127.0.0.1:0")
        return home, self._start("worker", self.address, *options, **variables(home=home), **more)

    def wait_for(self, workers):
        with Client(self.address, timeout=120, set_as_default=False) as client:
            client.wait_for_workers(workers, timeout=120)

    def _start(self, *arguments, **more):
        local = ("--host", "127.0.0.1", "--no-dashboard")
        command = [sys.executable, "-m", "dask", *map(str, arguments), *local]
        process = subprocess.Popen(command, cwd=self.folder, env=os.environ | more)
        self.enter_context(process)
        self.callback(process.kill)
        return process


@pytest.fixture
def cluster(tmp_path):
    with ProcessCluster(tmp_path) as started:
        yield started


@pytest.mark.slow
def test_mining_and_grading_outlast_a_killed_worker(cluster, miner, author, undisturbed):
    """The coordinator has no Docker, and the workers have neither a clone nor the key."""
    workers = dict(map(cluster.worker, ("one", "two")))
    cluster.worker("unfit", **NO_DOCKER)
    (cluster.folder / "bare/flows").mkdir(parents=True)
    (cluster.folder / "bare/flows/__init__.py").write_text("raise ImportError")
    cluster.worker("bare", PYTHONPATH=str(cluster.folder / "bare"))
    cluster.wait_for(4)
    given = author.variables | cluster.variables
    with miner.start("mine", undisturbed.source, log=True, **given) as run:
        wait_for(miner, run, "step 1: using the reply")
        # One repository uses both workers.
        until(lambda: all((home / "clones").exists() for home in workers), seconds=120)
        received = f"clones/*/refs/bugquarry/received/{undisturbed.tasks[1]['fix_commit']}"
        (lost,) = (home for home in workers if any(home.glob(received)))
        workers.pop(lost).kill()
        run.communicate()
    log = (miner.folder / "stderr.log").read_text()
    assert run.returncode == 0, log
    assert "was lost. It starts again" in log and "left out: Docker is not reachable" in log
    assert "left out: Install bugquarry[cluster]" in log
    assert_sound(miner.home, undisturbed.tasks)
    assert len(author.requests) == len(queries.ask(miner.home, "FROM llm_calls").rows)
    assert len(author.requests) == undisturbed.calls
    assert list(miner.home.glob("tests/*.json"))

    (survivor,) = workers
    for home in (lost, survivor):
        assert_no_container(home)
        assert not list(home.glob("warehouse.duckdb*")) + list(home.glob("spool/*"))
        assert not any(KEY in file.read_text() for file in home.rglob("*.json"))
        collect_garbage(DockerClient(Settings(home=home)), set())

    newcomer, _ = cluster.worker("three")
    cluster.wait_for(4)
    assert "has a fit worker" in miner("doctor", **cluster.variables).stdout
    done = miner("grade", "--gold", **cluster.variables)
    assert "2 resolved" in done.stdout and "building the task layer" in done.stderr
    # The worker that joined has taken a task, after which it keeps its disk budget.
    until((newcomer / "eviction.lock").exists, seconds=120)


def test_a_missing_scheduler_is_named(bugquarry, tmp_path):
    given = variables(dask_scheduler=f"127.0.0.1:{free_port()}")
    done = bugquarry("mine", project(tmp_path).path, status=1, **given)
    assert "No Dask scheduler answers" in done.stderr
    assert "No Dask scheduler answers" in bugquarry("doctor", status=1, **given).stdout
