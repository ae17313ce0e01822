"""Reading how much CPU time a running container has used, with all its processes."""

from pathlib import Path

import requests
from docker.errors import DockerException

from envbuilder.docker.client import DockerClient

_PROCESSES = Path("/proc")
_CGROUPS = Path("/sys/fs/cgroup")
_REQUEST_SECONDS = 5


def cpu_seconds(docker: DockerClient, container_id: str) -> float:
    """Return a running container's CPU time, or 0 where the container engine cannot tell.

    The cgroup is read first, because older versions of Docker take up to a second for their stats.
    """
    try:
        state = _get(docker, f"containers/{container_id}/json").json()["State"]
        if not state["Running"]:
            return 0
        seconds = _from_cgroup(container_id, state["Pid"])
        if seconds is None:
            return _from_stats(docker, container_id)
        return seconds
    except (DockerException, requests.RequestException, LookupError, TypeError):
        return 0


def _from_cgroup(container_id: str, pid: int) -> float | None:
    """Return the cgroup's count, or `None` unless this machine shows the container's own cgroup."""
    try:
        folders = _cgroup_folders(container_id, pid)
        if "cpuacct" in folders:
            nanoseconds = (folders["cpuacct"] / "cpuacct.usage").read_text()
            return int(nanoseconds) / 1e9
        lines = (folders[""] / "cpu.stat").read_text().splitlines()
        counters = dict(line.split() for line in lines)
        return int(counters["usage_usec"]) / 1e6
    except (OSError, KeyError, ValueError):
        return None


def _cgroup_folders(container_id: str, pid: int) -> dict[str, Path]:
    """Return the container's cgroup for each controller. That of cgroups v2 has the name ""."""
    folders = {}
    for line in (_PROCESSES / str(pid) / "cgroup").read_text().splitlines():
        _, controllers, path = line.split(":", 2)
        # If the engine runs elsewhere, the same pid belongs to some other process here.
        if container_id in path:
            for controller in controllers.split(","):
                folders[controller] = _CGROUPS / controllers / path.lstrip("/")
    return folders


def _from_stats(docker: DockerClient, container_id: str) -> float:
    # Without caps a container may have no cgroup of its own, and the count would be its user's.
    if not docker.can_cap:
        return 0
    stats = _get(docker, f"containers/{container_id}/stats?stream=false&one-shot=true").json()
    return float(stats["cpu_stats"]["cpu_usage"]["total_usage"]) / 1e9


def _get(docker: DockerClient, path: str) -> requests.Response:
    """Ask the engine, with a short timeout: a container that broke a cap is waiting to be ended."""
    api = docker.api
    response = api.get(f"{api.base_url}/v{api.api_version}/{path}", timeout=_REQUEST_SECONDS)
    response.raise_for_status()
    return response
