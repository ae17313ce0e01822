"""Which Prefect server a command uses, and what is left there when either of them is killed."""

import json
import sqlite3
import threading
from contextlib import ExitStack, closing
from datetime import UTC, datetime
from importlib.metadata import version

import pytest

from bugquarry.home import lock_home
from tests.stand_ins.archive import Archive, event
from tests.support import variables
from tests.ui import serving, until

pytestmark = pytest.mark.system

BUILD_LIMIT = "tag:bugquarry-builds"


class HeldArchive(Archive):
    """It answers only while its gate is open, so a test can stop an `ingest` in mid-run."""

    def __init__(self):
        super().__init__()
        self.gate = threading.Event()
        for hour in (1, 2, 3):
            self.publish(datetime(2025, 3, 3, hour, tzinfo=UTC), [event("acme/kit")])

    def answer(self, request):
        self.gate.wait()
        return super().answer(request)


@pytest.fixture
def archive():
    with HeldArchive() as server:
        yield server
        server.gate.set()


@pytest.fixture
def start_ingest(bugquarry, archive):
    def start_ingest(hour):
        span = ("--since", f"2025-03-03-{hour}", "--until", f"2025-03-03T0{hour}:30")
        return bugquarry.start("ingest", *span, "--json", **variables(archive_url=archive.url))

    return start_ingest


def assert_reads_its_hour(process):
    """Return the command's stderr, once it has ended well."""
    stdout, stderr = process.communicate()
    assert (process.returncode, "Traceback" in stderr) == (0, False), stderr
    assert [hour["events"] for hour in json.loads(stdout)["hours"]] == [1]
    return stderr


def query(home, server, sql):
    """Run SQL on the database of one of the home's servers."""
    file = home / f"prefect/{server}/prefect.db"
    with closing(sqlite3.connect(file, timeout=60)) as database, database:
        return database.execute(sql).fetchall()


def states(home, server, table):
    """Return the states of the commands' flow runs or task runs, oldest first."""
    of_commands = "deployment_id IS NULL" if table == "flow_run" else "name LIKE 'hour %'"
    sql = f"SELECT state_type FROM {table} WHERE {of_commands} ORDER BY created"
    return [state for (state,) in query(home, server, sql)]


def take_a_slot(home, server):
    """Leave a limit as a server does that is killed during a build."""
    columns = 'name, "limit", active_slots, denied_slots, active'
    columns += ", slot_decay_per_second, avg_slot_occupancy_seconds"
    values = f"'{BUILD_LIMIT}', 1, 1, 0, 1, 0, 2"
    query(home, server, f"INSERT INTO concurrency_limit_v2 ({columns}) VALUES ({values})")


def taken_slots(home, server):
    sql = f"SELECT active_slots FROM concurrency_limit_v2 WHERE name = '{BUILD_LIMIT}'"
    return query(home, server, sql)


def test_commands_use_serve_and_outlive_it(bugquarry, archive, start_ingest, repository):
    home = bugquarry.home
    address_file = home / "prefect/serve/address.json"
    repository.commit("Start", {"a.py": "x = 0\n"})
    private_url = archive.url.replace("://", "://me:hunter2hunter2@") + "/acme/kit.git"

    with ExitStack() as stack:
        with lock_home(home, "ingest"):  # The run that `serve` starts with is then skipped.
            serve, ui = stack.enter_context(serving(bugquarry))
            ui.take_over()
        assert address_file.stat().st_mode & 0o077 == 0

        # Only the command knows this password, so `serve` could not redact it from the error.
        archive.gate.set()
        mined = bugquarry("mine", repository.path, private_url, "--no-build", status=1)
        assert f"{ui.address}/v2/runs" in mined.stderr
        (run,) = (run for run in ui.all("flow_runs") if not run["deployment_id"])
        assert (run["state_type"], len(run["parameters"]["sources"])) == ("COMPLETED", 2)
        assert "funnel" in [artifact["key"] for artifact in ui.all("artifacts")]
        assert not (home / "prefect/run").exists()

        archive.gate.clear()
        with start_ingest(1) as killed:
            until(lambda: states(home, "serve", "task_run") == ["RUNNING"])
            killed.kill()
        until(lambda: states(home, "serve", "flow_run") == ["COMPLETED", "CRASHED"])
        assert states(home, "serve", "task_run") == ["CRASHED"]

        with start_ingest(2) as orphan:
            until(lambda: states(home, "serve", "task_run") == ["CRASHED", "RUNNING"])
            take_a_slot(home, "serve")
            serve.kill()
            serve.wait()
            archive.gate.set()
            assert "a server of its own" in assert_reads_its_hour(orphan)
    assert states(home, "serve", "flow_run") == ["COMPLETED", "CRASHED", "COMPLETED"]
    assert states(home, "serve", "task_run") == ["CRASHED", "COMPLETED"]
    assert taken_slots(home, "serve") == [(0,)]

    # The dead server's port may be another program's by now, which must not get the login.
    with Archive() as stranger:
        address_file.write_text(address_file.read_text().replace(ui.address, stranger.url))
        assert "UI" not in assert_reads_its_hour(start_ingest(3))
        assert stranger.requests == []
    assert states(home, "ingest", "flow_run") == ["COMPLETED"]

    files = [file for file in home.rglob("*") if file.is_file()]
    assert [file for file in files if b"hunter2" in file.read_bytes()] == []


@pytest.mark.slow
def test_a_command_closes_the_runs_and_frees_the_slots_of_a_killed_one(
    bugquarry, archive, start_ingest
):
    home = bugquarry.home
    with start_ingest(1) as killed:
        until(lambda: archive.requests)
        until(lambda: states(home, "ingest", "task_run") == ["RUNNING"])
        killed.kill()
    take_a_slot(home, "ingest")
    archive.gate.set()
    assert_reads_its_hour(start_ingest(1))
    assert states(home, "ingest", "flow_run") == ["CRASHED", "COMPLETED"]
    assert states(home, "ingest", "task_run")[0] == "CRASHED"
    assert taken_slots(home, "ingest") == [(0,)]


def test_a_damaged_template_is_made_again_and_holds_no_run(bugquarry, repository, tmp_path):
    template = tmp_path / f"cache/bugquarry/prefect-{version('prefect')}.db"
    template.parent.mkdir(parents=True)
    template.write_bytes(b"no database" * 1000)
    repository.commit("Start", {"a.py": "x = 0\n"})
    bugquarry("mine", repository.path, "--no-build", XDG_CACHE_HOME=str(tmp_path / "cache"))
    assert states(bugquarry.home, "run", "flow_run") == ["COMPLETED"]
    with closing(sqlite3.connect(template)) as database:
        assert database.execute("SELECT count(*) FROM flow_run").fetchall() == [(0,)]


def test_a_damaged_database_is_named(bugquarry, repository):
    database = bugquarry.home / "prefect/run/prefect.db"
    database.parent.mkdir(parents=True)
    database.write_bytes(b"no database" * 1000)
    assert "delete it, and run again" in bugquarry("mine", repository.path, status=1).stderr
