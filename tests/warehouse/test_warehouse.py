import hashlib
import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime

import duckdb
import pyarrow.parquet
import pytest

from bugquarry.errors import BugquarryError, InputError, UsageError
from bugquarry.progress import reporter
from bugquarry.records import LogEntry, Outcome, Result, StageTime, Task
from tests.support import ROOT, verified
from warehouse import queries, spool
from warehouse.database import FILE_NAME, load_spool
from warehouse.dataset import Dataset
from warehouse.releases import release_store
from warehouse.releases.parquet import GROUP_ROWS

NOON = datetime(2025, 3, 3, 12, tzinfo=UTC)


@pytest.fixture
def home(tmp_path):
    return tmp_path / "it's [my] home"


def test_a_result_comes_back_as_it_went_in_however_often_it_is_loaded(home):
    result = verified(1).but(logs=[LogEntry(step="b", text="1"), LogEntry(step="a", text="2")])
    spool.put(home, [result])
    spool.put(home, [result])
    assert queries.result_of(home, "acme__agent-1") == queries.result_of(home, "1") == result
    assert queries.funnel(home).outcomes == {"verified": 1}
    assert spool.waiting(home) == []


def test_what_rules_left_joins_the_queue_once_for_a_model(home):
    endings = [("needs_test", None), ("env_failed", "m"), ("regression", None), ("pending", None)]
    for number, (outcome, model) in enumerate(endings):
        candidate = verified(number).candidate.but(clone="c", tried_by=model)
        spool.put(home, [Result(candidate=candidate.ended(Outcome(outcome), ""))])
    assert [each.pull_number for each in queries.queue(home, 9)] == [3]
    assert [each.pull_number for each in queries.queue(home, 9, has_agent=True)] == [3, 0]


def test_an_open_shell_delays_loading_and_loses_nothing(home):
    spool.put(home, [verified(1)])
    load_spool(home)
    hold = "import duckdb, sys; c = duckdb.connect(sys.argv[1]); print(flush=True); input()"
    command = [sys.executable, "-c", hold, home / FILE_NAME]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as shell:
        shell.stdout.readline()
        spool.put(home, [verified(2)])
        load_spool(home)
        assert release_store.publish(home).tasks == 2
        assert spool.waiting(home)
        shell.communicate(b"\n")
    assert queries.funnel(home).tasks == 2
    assert spool.waiting(home) == []
    spool.put(home, [verified(2, flags=["x"])])
    assert release_store.publish(home).new


def test_a_damaged_spool_file_is_kept_and_blocks_nothing(home):
    spool.put(home, [verified(1)])
    (home / "spool" / "0.json").write_text('{"format": 5, "resu')
    assert queries.funnel(home).tasks == 1
    assert (home / "spool" / "0.damaged").exists()


def test_a_newer_or_damaged_warehouse_is_refused(home):
    spool.put(home, [verified(1)])
    load_spool(home)
    with duckdb.connect(home / FILE_NAME) as database:
        database.execute("INSERT INTO store.migrations (name) VALUES ('999_future.sql')")
    with pytest.raises(BugquarryError, match="newer Bugquarry"):
        queries.funnel(home)
    (home / FILE_NAME).write_text("rubbish" * 1000)
    with pytest.raises(BugquarryError, match="cannot be opened"):
        queries.funnel(home)


def test_a_truncated_warehouse_is_named_wherever_it_was_cut(home):
    spool.put(home, [verified(n, patch=os.urandom(2000).hex()) for n in range(200)])
    load_spool(home)
    whole = (home / FILE_NAME).read_bytes()
    for share in (0, 0.001, 0.1, 0.3, 0.6, 0.9):
        (home / FILE_NAME).write_bytes(whole[: int(len(whole) * share)])
        for read in (
            release_store.publish,
            lambda home: queries.ask(home, "FROM tasks, candidates"),
        ):
            with pytest.raises(BugquarryError, match="bugquarry restore"):
                read(home)
    assert release_store.latest(home) is None


@pytest.mark.system
def test_a_slow_query_holds_up_neither_readers_nor_writers(bugquarry, tmp_path):
    spool.put(bugquarry.home, [verified(1)])
    os.mkfifo(pipe := tmp_path / "pipe")
    query = f"SELECT count(*) AS n FROM read_csv('{pipe}', header = false)"
    with bugquarry.start("sql", query, "--json") as slow:
        with pipe.open("w") as stream:  # It opens once the query runs, which ends when it closes.
            spool.put(bugquarry.home, [verified(2)])
            assert queries.funnel(bugquarry.home).tasks == 2
            assert queries.ask(bugquarry.home, "SELECT count(*) FROM tasks").rows == [(2,)]
            assert release_store.publish(bugquarry.home).tasks == 2
            stream.write("a\n")
        assert json.loads(slow.communicate()[0]) == [{"n": 1}]
    assert queries.funnel(bugquarry.home).tasks == 2
    assert spool.waiting(bugquarry.home) == []


def test_json_keeps_every_column_of_one_name(bugquarry):
    rows = bugquarry.json("sql", "SELECT 1 AS a, 2 AS a, 3 AS a_1, 4 AS a")
    assert rows == [{"a": 1, "a_2": 2, "a_1": 3, "a_3": 4}]


@pytest.mark.parametrize(
    "query",
    ["DELETE FROM store.tasks", "SELECT 1; DROP VIEW tasks", "COPY tasks TO 'x.csv'", "SELEC", ""],
)
def test_sql_only_reads(home, query):
    spool.put(home, [verified(1)])
    with pytest.raises(UsageError):
        queries.ask(home, query)
    assert queries.ask(home, "SELECT count(*) AS n FROM tasks") == (["n"], [(1,)])


def test_only_a_changed_row_makes_a_release(home):
    assert release_store.publish(home) is None
    spool.put(home, [verified(1), verified(2), verified(3)])
    first = release_store.publish(home)
    spool.put(home, [verified(1)])
    assert release_store.publish(home) == first.but(new=False)

    flaky = Result(candidate=verified(3).candidate.ended(Outcome.FLAKY, "it is flaky"))
    spool.put(home, [verified(2, flags=["x"]), flaky, verified(4)])
    second = release_store.publish(home)
    manifest = json.loads((home / "releases/latest/manifest.json").read_text())
    changes = [manifest[kind] for kind in ("added", "changed", "withdrawn")]
    assert changes == [["acme__agent-4"], ["acme__agent-2"], ["acme__agent-3"]]
    assert manifest["reasons"] == {"acme__agent-3": "flaky: it is flaky"}
    assert (manifest["previous"], manifest["version"]) == (first.version, second.version)
    for name in ("test.parquet", "README.md"):
        assert (
            manifest["sha256"][name]
            == hashlib.sha256((second.path / name).read_bytes()).hexdigest()
        )
    assert first.path.exists()
    release_store.publish(home, keep=1)
    assert not first.path.exists()


def test_a_test_that_changes_lists_makes_a_release(home):
    for split in (1, 2):
        spool.put(home, [verified(1, FAIL_TO_PASS=[*"abc"[:split]], PASS_TO_PASS=[*"abc"[split:]])])
        assert release_store.publish(home).new


def test_a_release_holds_the_documented_columns(home):
    spool.put(home, [verified(1)])
    folder = release_store.publish(home).path
    rows = pyarrow.parquet.read_table(folder / "test.parquet").to_pylist()
    assert rows == [verified(1).task.model_dump()]
    assert list(Dataset(home, folder).tasks()) == [verified(1).task]
    page = (ROOT / "docs/releases.md").read_text()
    assert [name for name in Task.model_fields if f"`{name}`" not in page] == []


def test_a_release_of_several_row_groups_is_whole_and_sorted_by_id(home):
    results = [verified(n, patch=f"patch {n}") for n in range(GROUP_ROWS + 20, 0, -1)]
    spool.put(home, results)
    file = pyarrow.parquet.ParquetFile(release_store.publish(home).path / "test.parquet")
    tasks = sorted((result.task for result in results), key=lambda task: task.instance_id)
    assert file.num_row_groups == 2
    assert file.read().to_pylist() == [task.model_dump() for task in tasks]


@pytest.mark.parametrize("cut", [slice(4, None), slice(4, 900), slice(-600, -100)])
def test_a_damaged_release_is_refused_and_replaced(home, cut):
    spool.put(home, [verified(1)])
    file = release_store.publish(home).path / "test.parquet"
    data = bytearray(file.read_bytes())
    data[cut] = b"\xfe" * len(data[cut])
    file.write_bytes(data)
    with pytest.raises(InputError, match="checksum"):
        Dataset(home, file.parent).ids()
    with pytest.raises(InputError, match="damaged"):
        list(Dataset(home, shutil.copy(file, home / "alone.parquet")).tasks())
    release = release_store.publish(home)
    assert list(Dataset(home, release.path).tasks()) == [verified(1).task]


def test_a_spool_file_of_an_unreleased_format_is_kept_and_blocks_nothing(home, monkeypatch):
    messages = []
    monkeypatch.setattr(type(reporter.get()), "say", lambda _, text: messages.append(text))
    spool.put(home, [verified(1)])
    text = spool.Batch(format=3, results=[verified(2)]).model_dump_json()
    (home / "spool/0.json").write_text(text)
    assert queries.funnel(home).tasks == 1
    assert (home / "spool/0.unsupported").read_text() == text
    (message,) = messages
    assert "format 3" in message
    assert "0.unsupported" in message


def test_a_failed_recheck_in_the_released_spool_format_had_withdrawn_its_task(home):
    recheck = {"instance_id": "a", "checked_at": str(NOON), "outcome": "flaky", "reason": ""}
    (home / "spool").mkdir(parents=True)
    (home / "spool/0.json").write_text(json.dumps({"format": 4, "rechecks": [recheck]}))
    assert queries.ask(home, "SELECT withdrawn FROM rechecks").rows == [(True,)]


def test_stage_times_are_stored_in_order_and_survive_being_stored_again(home):
    stages = [
        StageTime(stage=name, started_at=NOON, seconds=2.5, cpu_seconds=1.25)
        for name in ("triage", "build", "audit")
    ]
    spool.put(home, [verified(1).but(stages=stages), verified(2)])
    spool.put(home, [queries.result_of(home, "1")])
    assert queries.result_of(home, "1").stages == stages
    assert queries.result_of(home, "2").stages == []
    assert queries.ask(home, "FROM stages WHERE stage = 'build'") == (
        ["instance_id", "stage", "started_at", "seconds", "cpu_seconds"],
        [("acme__agent-1", "build", NOON, 2.5, 1.25)],
    )


def test_a_stored_year_1_is_cleared(settings):
    spool.put(settings.home, [verified(1)])
    load_spool(settings.home)
    with duckdb.connect(settings.home / FILE_NAME) as database:
        for table in ("candidates", "tasks"):
            database.execute(f"UPDATE store.{table} SET issue_opened_at = '0001-01-01 00:00:00+02'")
        database.execute("DELETE FROM store.migrations WHERE name LIKE '008%'")
    result = queries.result_of(settings.home, "acme__agent-1")
    assert (result.candidate.issue_opened_at, result.task.issue_opened_at) == (None, None)
