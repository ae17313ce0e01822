"""A container's CPU time is charged, once, to the work that started it."""

import threading
from pathlib import Path

import pytest

from bugquarry.cpu_time import measuring_cpu
from envbuilder.docker import containers, cpu_usage, sandbox
from envbuilder.docker.base import base_recipe
from envbuilder.docker.client import DockerClient
from tests.stand_ins.image_store import ImageStore
from tests.stand_ins.server import Response

BURN = "python3 -I -c 'import time\nwhile time.process_time() < {seconds}: pass'"
CONTAINER = "c0ffee"
PID = 7


@pytest.fixture
def image(docker):
    return base_recipe(docker).tag()


@pytest.fixture
def charges(monkeypatch):
    """The seconds that each container has been charged with."""
    charges = []
    charge_cpu = containers.charge_cpu

    def note_and_charge(seconds):
        charges.append(seconds)
        charge_cpu(seconds)

    monkeypatch.setattr(containers, "charge_cpu", note_and_charge)
    return charges


@pytest.mark.docker
@pytest.mark.parametrize("engine_is_remote", [False, True])
def test_every_process_of_a_container_counts(docker, image, charges, monkeypatch, engine_is_remote):
    if not docker.can_cap:
        pytest.skip("This engine cannot tell a container's CPU time.")
    if engine_is_remote:
        monkeypatch.setattr(cpu_usage, "_PROCESSES", Path("/nonexistent"))
    half = BURN.format(seconds=0.5)
    with measuring_cpu() as meter, sandbox.offline(docker, image) as box:
        box.run(half, 120)
        box.run(f"({half} &) | cat", 120)  # No parent waits for this one.
    (seconds,) = charges
    assert 1 <= seconds < 2
    assert meter.seconds >= seconds


@pytest.mark.docker
@pytest.mark.parametrize("cap", ["time", "output"])
def test_a_container_that_a_cap_ends_is_charged_once(docker, image, charges, cap):
    if not docker.can_cap:
        pytest.skip("This engine cannot tell a container's CPU time.")
    with measuring_cpu() as meter, sandbox.offline(docker, image) as box:
        box.run(BURN.format(seconds=1), 120)
        done = box.run("sleep 600", 0.2) if cap == "time" else box.run("yes", 120)
        charged_at_the_cap = meter.seconds
    assert f"{cap} limit" in done.output[-100:]
    assert charged_at_the_cap >= 1
    assert charges == [charged_at_the_cap]


@pytest.mark.docker
def test_a_relay_is_charged_with_its_installer(docker, image, charges, monkeypatch):
    if not docker.can_cap:
        pytest.skip("This engine cannot tell a container's CPU time.")
    monkeypatch.setenv("https_proxy", "http://me:pa55w0rd@127.0.0.1:9")
    with sandbox.installer(docker, image):
        pass
    assert len(charges) == 2
    assert min(charges) > 0


class EngineWithAContainer(ImageStore):
    stats = Response(200, {"cpu_stats": {"cpu_usage": {"total_usage": 30 * 10**9}}})

    def answer(self, request):
        if request.method == "DELETE":
            return Response(200, {})
        if f"/containers/{CONTAINER}/json" in request.path:
            return Response(200, {"State": {"Running": True, "Pid": PID}})
        if f"/containers/{CONTAINER}/stats" in request.path:
            return self.stats
        return super().answer(request)


@pytest.fixture
def engine(monkeypatch, tmp_path):
    monkeypatch.setattr(cpu_usage, "_PROCESSES", tmp_path / "proc")
    monkeypatch.setattr(cpu_usage, "_CGROUPS", tmp_path / "cgroup")
    with EngineWithAContainer() as server:
        monkeypatch.setenv("DOCKER_HOST", server.address)
        yield server


def write(file, text):
    file.parent.mkdir(parents=True)
    file.write_text(text)


@pytest.mark.parametrize(
    ("listed", "file", "text", "expected"),
    [
        (f"0::/a/{CONTAINER}.scope", f"a/{CONTAINER}.scope/cpu.stat", "usage_usec 2500000", 2.5),
        (f"2:cpu,cpuacct:/{CONTAINER}", f"cpu,cpuacct/{CONTAINER}/cpuacct.usage", "4000000000", 4),
        ("0::/user.slice", "user.slice/cpu.stat", "usage_usec 2500000", 30),
    ],
    ids=["v2", "v1", "not the container's"],
)
def test_the_containers_own_cgroup_is_read_and_else_its_stats(
    engine, settings, tmp_path, listed, file, text, expected
):
    write(tmp_path / f"proc/{PID}/cgroup", listed)
    write(tmp_path / "cgroup" / file, text)
    assert cpu_usage.cpu_seconds(DockerClient(settings), CONTAINER) == expected


@pytest.mark.parametrize("stats", [Response(500, {"message": "no cgroup"}), Response(200, {})])
def test_an_engine_that_cannot_tell_gives_nothing(engine, settings, stats):
    engine.stats = stats
    assert cpu_usage.cpu_seconds(DockerClient(settings), CONTAINER) == 0


def test_the_count_of_an_engine_with_no_cgroups_for_its_containers_is_not_believed(
    engine, settings
):
    engine.podman = True
    engine.caps = False
    assert cpu_usage.cpu_seconds(DockerClient(settings), CONTAINER) == 0


def test_the_thread_that_started_a_container_pays_whichever_removes_it(engine, settings):
    docker = DockerClient(settings)
    with measuring_cpu() as starter:
        container = containers.Container(docker, CONTAINER, "image")
        watchdog = threading.Thread(target=container.remove)
        watchdog.start()
        watchdog.join()
        container.remove()
        assert starter.seconds == 30
