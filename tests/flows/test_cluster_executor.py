"""Placement, losses and calls on a real Dask cluster in this process. Docker is a stand-in."""

import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from queue import SimpleQueue

import pytest
from distributed import Client, LocalCluster, Worker, get_worker

from bugquarry.errors import DockerError, InputError, WorkerLost
from bugquarry.git import git
from bugquarry.llm.replies import CallContext
from bugquarry.progress import ProgressReporter, reporter
from bugquarry.settings import Settings
from flows.runtime.cluster import channel, commits, coordinator, fitness
from tests.stand_ins.image_store import ImageStore
from tests.stand_ins.model import calls
from tests.stand_ins.server import Response
from tests.support import verified
from tests.ui import until

AMD = "linux/amd64"
ARM = "linux/arm64"
CANDIDATE = verified(1).candidate
OTHER = verified(2).candidate
CONTEXT = CallContext("synthesis", CANDIDATE.instance_id)
TOOLS = [{"type": "function", "function": {"name": "run", "parameters": {}}}]
EVENTS = SimpleQueue()
"""Workers share this process, so work can tell a test what it does."""


class Engine(ImageStore):
    platform = AMD

    def answer(self, request):
        if request.path.endswith("/version"):
            arch = self.platform.removeprefix("linux/")
            return Response(200, {"ApiVersion": "1.52", "Os": "linux", "Arch": arch})
        return super().answer(request)


class Recorder(ProgressReporter):
    def __init__(self):
        super().__init__()
        self.lines = []

    def say(self, message):
        self.lines.append(message)

    def working(self, instance_id, activity):
        self.lines.append(activity)


class Cluster(ExitStack):
    def __init__(self, settings, engine):
        super().__init__()
        self.engine = engine
        self.workers = {}
        options = {"protocol": "tcp://", "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
        self.dask = self.enter_context(LocalCluster(n_workers=0, processes=False, **options))
        self.enter_context(Client(self.dask))  # The workers share the default client.
        self.client = self.enter_context(Client(self.dask, set_as_default=False))
        self.executor = coordinator.ClusterExecutor(self.client, settings)
        self.run = self.executor.run
        self.reporter = Recorder()
        self.callback(reporter.reset, reporter.set(self.reporter))
        self._threads = ThreadPoolExecutor(initializer=reporter.set, initargs=[self.reporter])

    def add_worker(self, platform=AMD, caps=True):
        async def start():
            options = {"nthreads": 1, "memory_limit": 0, "dashboard_address": "127.0.0.1:0"}
            return await Worker(self.dask.scheduler_address, host="127.0.0.1", **options)

        self.engine.platform = platform
        self.engine.caps = caps
        worker = self.dask.sync(start)
        self.workers[worker.address] = worker
        self.callback(self.stop_worker, worker.address)
        return worker.address

    def stop_worker(self, address):
        self.dask.sync(self.workers[address].close, executor_wait=False)

    def start(self, item, work):
        return self._threads.submit(self.run, item, work)


@pytest.fixture
def cluster(tmp_path, monkeypatch, model):
    monkeypatch.setattr(channel, "POLL_SECONDS", 0.1)
    monkeypatch.setattr(fitness, "REFRESH_SECONDS", 0)
    monkeypatch.setitem(globals(), "EVENTS", SimpleQueue())
    monkeypatch.setenv("BUGQUARRY_HOME", str(tmp_path / "worker"))
    settings = Settings(home=tmp_path / "home", votes=5, **model.settings)
    with Engine() as engine, Cluster(settings, engine) as started:
        monkeypatch.setenv("DOCKER_HOST", engine.address)
        yield started


def where(context):
    return get_worker().address


def wait_for_release(context):
    """Tell the test where this runs, and end when the test says so."""
    released = threading.Event()
    EVENTS.put((where(context), released))
    assert released.wait(120)
    return where(context)


def next_event():
    return EVENTS.get(timeout=120)


def task_for(platform, number):
    return verified(number, platform=platform).task


def test_one_busy_repository_uses_two_workers_and_each_item_stays_on_its_own(cluster):
    workers = {cluster.add_worker(), cluster.add_worker()}
    assert cluster.executor.slots() == 2
    first = cluster.run(CANDIDATE, where)
    busy = cluster.start(CANDIDATE, wait_for_release)
    _, released = next_event()
    second = cluster.run(OTHER, where)
    released.set()
    assert busy.result() == first
    assert {first, second} == workers
    assert [cluster.run(item, where) for item in [CANDIDATE, OTHER] * 2] == [first, second] * 2


def test_a_new_item_avoids_a_worker_that_is_between_two_stages(cluster):
    workers = {cluster.add_worker(), cluster.add_worker()}
    assert {cluster.run(CANDIDATE, where), cluster.run(OTHER, where)} == workers


def test_a_task_waits_for_a_worker_of_its_platform_if_the_cluster_has_one(cluster):
    amd = cluster.add_worker(AMD)
    arm = cluster.add_worker(ARM)
    busy = cluster.start(task_for(ARM, 1), wait_for_release)
    _, released = next_event()
    waiting = cluster.start(task_for(ARM, 2), where)
    assert cluster.run(task_for(AMD, 3), where) == amd
    assert cluster.run(task_for("linux/s390x", 4), where) == amd
    released.set()
    assert busy.result() == waiting.result() == arm


def test_a_candidate_never_moves_to_another_platform(cluster, monkeypatch):
    first = cluster.add_worker(ARM)
    assert cluster.run(CANDIDATE, where) == first
    cluster.add_worker(AMD)
    cluster.stop_worker(first)
    moved = cluster.start(CANDIDATE, where)
    until(lambda: cluster.dask.scheduler.unrunnable)
    second = cluster.add_worker(ARM)
    assert moved.result() == second
    cluster.stop_worker(second)
    monkeypatch.setattr(coordinator, "PATIENCE_SECONDS", 0)
    with pytest.raises(WorkerLost, match="platform"):
        cluster.run(CANDIDATE, where)


def test_work_starts_again_until_it_has_lost_three_workers(cluster):
    for _ in range(4):
        cluster.add_worker()
    work = cluster.start(CANDIDATE, wait_for_release)
    for _ in range(3):
        address, released = next_event()
        cluster.callback(released.set)
        cluster.stop_worker(address)
    with pytest.raises(WorkerLost, match="lost 3 workers"):
        work.result()
    assert sum("was lost. It starts again" in line for line in cluster.reporter.lines) == 2


def take_a_turn(context):
    EVENTS.put(where(context))
    turn = context.judge.model.act(CONTEXT, [{"role": "user", "content": "Go."}], TOOLS)
    context.judge.model.save_transcript(CONTEXT, turn.tool_calls[0].function.name)
    return context.judge.model.load_transcript(CONTEXT)


def test_a_reply_on_its_way_to_a_lost_worker_is_not_paid_again(cluster, model, tmp_path):
    lost = cluster.add_worker()
    model.turns = [calls("run")]
    model.gate.clear()
    work = cluster.start(CANDIDATE, take_a_turn)
    until(lambda: model.requests)
    cluster.stop_worker(lost)
    cluster.add_worker()
    model.gate.set()
    assert work.result() == "run"
    assert next_event() != next_event()
    assert len(model.requests) == 1
    assert [file.parts[-4] for file in tmp_path.glob("*/transcripts/*/*.json")] == ["home"]


def lose_docker_on(address, context):
    if where(context) == address:
        raise DockerError("Docker is not reachable.")
    return where(context)


def test_a_worker_whose_docker_dies_is_left_out(cluster):
    broken = cluster.add_worker()
    cluster.run(CANDIDATE, where)
    sound = cluster.add_worker()
    assert cluster.run(CANDIDATE, partial(lose_docker_on, broken)) == sound
    assert cluster.executor.slots() == 1
    assert f"{broken} is left out: Docker is not reachable" in " ".join(cluster.reporter.lines)


def test_a_user_reads_once_why_the_only_worker_is_left_out(cluster):
    unfit = cluster.add_worker(caps=False)
    with pytest.raises(DockerError, match=f"{unfit} is left out: .*cannot cap memory"):
        cluster.executor.slots()
    assert not cluster.reporter.lines


def test_a_worker_with_another_version_is_left_out(cluster, monkeypatch):
    cluster.add_worker()
    monkeypatch.setattr(fitness, "VERSION", "9.9")
    with pytest.raises(DockerError, match=r"left out: It has Bugquarry .* Install 9\.9 there"):
        fitness.Resources(cluster.client).wait_for_workers()


def report_for_ever(context):
    try:
        while True:
            reporter.get().working(CANDIDATE.instance_id, "building")
    finally:
        EVENTS.put("stopped")


def test_work_stops_when_its_coordinator_has_gone(cluster):
    cluster.add_worker()
    work = cluster.start(CANDIDATE, report_for_ever)
    until(lambda: "building" in cluster.reporter.lines)
    cluster.client.close()
    assert next_event() == "stopped"
    with pytest.raises(DockerError, match="No Dask scheduler answers"):
        work.result()


def describe(commit, context):
    tag = git(context.clone(), "describe", "--tags", commit).decode()
    return context.clone(), tag, context.settings


def test_a_worker_gets_commits_tags_and_settings_but_no_key(cluster, repository, monkeypatch):
    monkeypatch.setattr(commits, "CHUNK_BYTES", 200)
    cluster.add_worker()
    repository.commit("Start", {"a.py": ""})
    repository.git("tag", "v1.2")
    for number in (1, 2):
        fix = repository.fix({"a.py": f"x = {number}\n"})
        clone, tag, settings = cluster.run(fix, partial(describe, fix.fix_commit))
        assert tag.startswith(f"v1.2-{number}-")
    assert settings.home.name == "worker" and clone.is_relative_to(settings.home)
    assert settings.votes == 5
    assert not settings.openai_api_key
    missing = fix.but(fix_commit="c" * 40)
    with pytest.raises(InputError, match="cccc"):
        cluster.run(missing, partial(describe, "HEAD"))
