"""deploy/worker.sh, with a Prefect server that is not ours."""

import os
import signal
import socket
import subprocess
import sys
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest

from bugquarry.home import lock_home
from tests.support import NOWHERE, ROOT, Command, free_port, variables
from tests.ui import Ui, answers, until

pytestmark = pytest.mark.slow

LOGIN = "admin:open-sesame"
WORKER = ("sh", ROOT / "deploy/worker.sh")


@pytest.fixture
def given(tmp_path):
    return {
        "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
        "PREFECT_HOME": str(tmp_path / "prefect"),
        "PREFECT_API_URL": "",
        "PREFECT_API_AUTH_STRING": LOGIN,
        "PREFECT_RUNNER_POLL_FREQUENCY": "1",
        "PREFECT_SERVER_API_AUTH_STRING": LOGIN,
        "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
        "PREFECT_SERVER_UI_ENABLED": "false",
        "PREFECT_SERVER_SERVICES_SCHEDULER_ENABLED": "false",
    }


@contextmanager
def killed_at_the_end(command, given, log):
    """Run a command, and end it and its children as a power cut would."""
    with log.open("w") as output:
        options = {"cwd": log.parent, "stdout": output, "stderr": output, "start_new_session": True}
        with subprocess.Popen(command, env=os.environ | given, **options) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)


@contextmanager
def server_and_worker(given, folder):
    port = free_port()
    ui = Ui(port, LOGIN)
    given = given | {"PREFECT_API_URL": ui.api}
    start = ["prefect", "server", "start", "--host", "127.0.0.1", "--port", str(port)]
    log = folder / "worker.log"
    with killed_at_the_end(start, given, folder / "server.log") as server:
        until(lambda: server.poll() is not None or answers(f"{ui.api}/health"))
        with killed_at_the_end(WORKER, given, log) as worker:
            until(lambda: worker.poll() is not None or "Ctrl-C" in log.read_text())
            assert worker.poll() is None, log.read_text()
            yield ui


def test_runs_need_no_pool_and_take_turns_and_outlive_a_power_cut(given, tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        archive = variables(archive_url=f"http://127.0.0.1:{silent.getsockname()[1]}")
        with server_and_worker(given | archive, tmp_path) as ui:
            assert len(ui.all("deployments")) == 4
            assert ui.all("work_pools") == []
            with lock_home(tmp_path / ".bugquarry", "release"):  # As a command would.
                assert ui.run("release")["name"] == "Skipped"
            stuck = ui.start("ingest")
            assert ui.wait(stuck, "RUNNING")["type"] == "RUNNING"
            assert ui.run("ingest")["message"] == "Deployment concurrency limit reached."
            assert f"View at {ui.address}/v2/runs/" in (tmp_path / "worker.log").read_text()

    with server_and_worker(given | variables(archive_url=NOWHERE), tmp_path) as ui:
        assert ui.wait(stuck)["type"] == "CRASHED"
        assert "archive_url" in ui.run("ingest")["message"]


@pytest.mark.parametrize(("url", "status"), [("", 2), (f"{NOWHERE}/api", 1)])
def test_with_no_server_it_names_the_setting(given, tmp_path, url, status):
    worker = Command(tmp_path, WORKER)
    assert "PREFECT_API_URL" in worker(status=status, **given | {"PREFECT_API_URL": url}).stderr
