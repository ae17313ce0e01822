"""What an operator does in the Prefect UI, through the API behind it."""

import signal
import time
from contextlib import contextmanager

import httpx

from tests.support import free_port, variables

ENDED = ("COMPLETED", "FAILED", "CRASHED", "CANCELLED")


def until(probe, seconds=900, describe=str):
    """Return the probe's first true result. The limit only ends a test that would hang."""
    deadline = time.monotonic() + seconds
    while True:
        found = probe()
        if found:
            return found
        assert time.monotonic() < deadline, describe()
        time.sleep(0.5)


def answers(url):
    """Return whether a server is up at the URL."""
    try:
        return httpx.get(url).status_code < 500
    except httpx.TransportError:
        return False


@contextmanager
def serving(bugquarry, **settings):
    """Run `bugquarry serve`, and yield its process and its UI."""
    port = free_port()
    with bugquarry.start("serve", "--port", port, log=True, **variables(**settings)) as process:
        try:
            assert f"127.0.0.1:{port}" in process.stdout.readline()
            yield process, Ui(port, (bugquarry.home / "login").read_text().strip())
        finally:
            process.send_signal(signal.SIGTERM)
            process.wait(timeout=120)


class Ui:
    """The API of a Prefect server."""

    def __init__(self, port, login):
        self.address = f"http://127.0.0.1:{port}"
        self.api = f"{self.address}/api"
        self.login = login

    def call(self, method, path, body=None):
        """Send a request. It is repeated at a 503, which Prefect gives when SQLite is busy."""
        auth = tuple(self.login.split(":", 1))

        def send():
            sent = httpx.request(method, f"{self.api}/{path}", json=body, auth=auth, timeout=120)
            return sent.status_code != 503 and sent

        response = until(send)
        return response.raise_for_status().json() if response.content else None

    def all(self, kind):
        return self.call("POST", f"{kind}/filter", {})

    def pause(self, deployment):
        path = f"deployments/{deployment['id']}/schedules/{deployment['schedules'][0]['id']}"
        self.call("PATCH", path, {"active": False})

    def take_over(self):
        """Pause the schedules, let what they started end, and return their names."""
        deployments = [each for each in self.all("deployments") if each["schedules"]]
        for each in deployments:
            assert [schedule["active"] for schedule in each["schedules"]] == [True]
            self.pause(each)

        def is_quiet():
            # Pausing removes the future runs, but not those that the scheduler is just writing.
            runs = self.all("flow_runs")
            planned = [r for r in runs if r["auto_scheduled"] and r["state_type"] == "SCHEDULED"]
            for each in deployments:
                if any(run["deployment_id"] == each["id"] for run in planned):
                    self.pause(each)
            return all(run["state_type"] in ENDED for run in runs)

        until(is_quiet, describe=lambda: [(r["name"], r["state"]) for r in self.all("flow_runs")])
        return {each["name"] for each in deployments}

    def start(self, name, **parameters):
        (deployment,) = (each["id"] for each in self.all("deployments") if each["name"] == name)
        path = f"deployments/{deployment}/create_flow_run"
        return self.call("POST", path, {"parameters": parameters})["id"]

    def wait(self, run, *types):
        def state():
            found = self.call("GET", f"flow_runs/{run}")["state"]
            return found["type"] in (*types, *ENDED) and found

        return until(state)

    def run(self, name, **parameters):
        return self.wait(self.start(name, **parameters))
