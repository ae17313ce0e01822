"""`discover` and `ingest` as an operator runs them, against stand-ins."""

import gzip
import sqlite3
from contextlib import closing
from datetime import UTC, datetime

import duckdb
import pytest

from bugquarry.errors import Paused
from bugquarry.records import ArchiveHour, Hint
from bugquarry.settings import Settings
from judges.configured import judge_for
from miners.discovery import repository_filter
from miners.discovery.inputs import waiting
from miners.github.client import GitHub
from tests.stand_ins.archive import lines, merge
from tests.stand_ins.github import TOKEN, ago, failing
from tests.stand_ins.model import says
from tests.stand_ins.server import Response
from tests.support import NO_DOCKER, NOWHERE, Repository, variables
from warehouse import discovery, queries, spool
from warehouse.database import FILE_NAME, load_spool

pytestmark = pytest.mark.system

AGENT = {
    "README.md": "# An agent\nIt calls a model.\n",
    "kit/agent.py": "import openai\n",
    "kit/tools.py": "",
    "tests/test_kit.py": "",
}
CRATE = {"src/lib.rs": "#[cfg(test)]\nmod tests {\n    #[test]\n    fn t() {}\n}\n"}


@pytest.fixture
def host(github, tmp_path):
    def host(name, files, language="Python", **fields):
        clone = Repository(tmp_path / "mirror" / name)
        clone.commit("Start", {path: text for path, text in files.items() if text is not None})
        return github.host(name, clone, language, **fields)

    return host


@pytest.fixture
def common(github, tmp_path):
    return github.settings | {"clone_url": f"{tmp_path}/mirror/{{owner}}/{{name}}"}


@pytest.fixture
def admit(common, tmp_path):
    home = tmp_path / "home"

    def admit(*names, **changes):
        settings = Settings(home=home, **common | changes)
        spool.put(home, repos=[waiting(name, "list") for name in names])
        found = repository_filter.filter_due_repositories(
            GitHub(settings), judge_for(settings), settings
        )
        return {repo.repo: repo.track or f"{repo.status}: {repo.reason}" for repo in found}

    def age(days):
        load_spool(home)
        with duckdb.connect(home / FILE_NAME) as database:
            database.execute("UPDATE store.repos SET checked_at = checked_at - to_days(?)", [days])

    admit.home, admit.age = home, age
    return admit


def test_each_gate_gives_its_reason(github, host, admit):
    host("a/kit", AGENT), host("a/crate", CRATE, "Rust")
    host("a/small", AGENT, stargazerCount=49), host("a/niche", CRATE, "Rust", stargazerCount=99)
    host("a/old", CRATE, "Rust", pushedAt=ago(days=999)), host("a/bare", {"a.rs": ""}, "Rust")
    host("a/mute", AGENT | {"README.md": None}), host("a/bold", AGENT | {"tests/test_kit.py": None})
    host("a/web", AGENT, "Go"), host("a/csv", AGENT | {"README.md": "Reads\ntables"})
    host("a/plain", AGENT | {"kit/agent.py": ""})
    github.host("a/unmirrored", None, "Rust")
    found = admit(*github.repos, "a/gone")
    assert found.pop("a/unmirrored").startswith("waiting: ")
    assert found.pop("a/gone").startswith("refused: GitHub says")
    assert found == {
        "a/kit": "harness",
        "a/crate": "rust",
        "a/small": "refused: it has 49 stars, and needs 50",
        "a/niche": "refused: it has 99 stars, and needs 500",
        "a/old": "refused: it has had no push for 180 days",
        "a/bare": "refused: it has no tests",
        "a/mute": "refused: it has no README",
        "a/bold": "refused: it has no tests",
        "a/web": "refused: its language is Go",
        "a/csv": "refused: its README and description mention no model or agent",
        "a/plain": "refused: its code imports no model SDK",
    }
    assert len(github.requests) == 1


def test_lookups_keep_to_the_hours_budget_and_refusals_last_a_while(admit):
    hour = datetime(2026, 1, 1, tzinfo=UTC)
    hints = [Hint(hour=hour, repo=f"hint/r{n}", score=n) for n in range(3)]
    spool.put(admit.home, hours=[ArchiveHour(hour=hour, status="read")], hints=hints)
    listed = [f"list/r{n}" for n in range(4)]
    assert list(admit(*listed, lookups_per_hour=4)) == [*listed[:3], "hint/r2"]
    admit.age(1)
    assert list(admit(lookups_per_hour=2)) == [listed[3], "hint/r1"]
    assert admit(lookups_per_hour=2) == {}
    admit.age(1)
    assert list(admit()) == ["hint/r0"]
    admit.age(31)
    assert len(admit()) == 7


def test_a_paused_or_undecided_judge_refuses_nobody(host, admit, model):
    host("a/agent", AGENT), host("b/crate", CRATE, "Rust")
    with pytest.raises(Paused, match="daily_cap"):
        admit("a/agent", "b/crate", daily_cap=0, **model.settings)
    assert discovery.pool_sizes(admit.home) == {"tracked": 1, "waiting": 1}
    admit.age(2)
    model.script = [says("Perhaps.")] * 2
    assert admit(**model.settings)["a/agent"].startswith("waiting: 2 replies were unusable")
    assert admit(**model.settings) == {}
    admit.age(2)
    assert admit(**model.settings) == {"a/agent": "harness"}
    assert queries.ask(admit.home, "SELECT count(*) FROM llm_calls").rows == [(3,)]


def test_a_tracked_repository_is_checked_again_in_time(host, admit):
    crate = host("a/crate", CRATE, "Rust")
    assert admit("a/crate") == {"a/crate": "rust"}
    crate["isArchived"] = True
    admit.age(31)
    assert admit() == {"a/crate": "refused: it is archived"}


def test_reading_a_file_twice_changes_nothing(bugquarry, tmp_path):
    file = tmp_path / "2026-03-04-5.json.gz"
    file.write_bytes(gzip.compress(lines([merge("a/b")] * 3) + b"{oops\n"))
    views = []
    for size in (None, None, 30):
        file.write_bytes(file.read_bytes()[:size])
        bugquarry("ingest", "--file", file)
        views.append(bugquarry.json("sql", "FROM archive_hours"))
    assert views[0] == views[1] == views[2]
    assert [(v["events"], v["merged_prs"], v["bad_lines"]) for v in views[0]] == [(3, 3, 1)]
    assert "cannot be read" in bugquarry("ingest", "--file", "2026-01-01-1.gz", status=1).stderr


def test_no_fix_is_lost_to_an_outage_a_rename_or_a_lagging_mirror(
    bugquarry, archive, github, host, common, tmp_path
):
    def fix(hosted, number):
        files = {
            "kit/tools.py": f"x = {number}\n",
            "tests/test_kit.py": f"def test_{number}(): ...\n",
        }
        hosted.fix(number, hosted.clone.commit("Fix", files))

    def ingest(status=0, **changes):
        settings = common | {"archive_url": archive.url} | changes
        return bugquarry.json("ingest", status=status, **variables(**settings))

    kit, doomed = host("a/kit", AGENT), host("a/doomed", CRATE, "Rust")
    github.searchable = [doomed]
    fix(kit, 2)
    (tmp_path / "list.txt").write_text("a/kit\nA/KIT\n")
    assert bugquarry.json("discover", tmp_path / "list.txt")["new"] == 1
    first = ingest(1, archive_url=NOWHERE)
    assert (first["admitted"], first["pending"], len(first["problems"])) == (2, 1, 1)

    github.rename("a/kit", "b/kit")
    github.searchable = []
    github.blocked.add("a/doomed")
    fix(kit, 4), fix(kit, 6)
    kit.pulls[6]["body"] = failing
    second = ingest()
    assert (second["candidates"], second["pending"]) == (2, 0)
    kit.pulls[6]["body"] = ""
    assert second["hours"][-1]["status"] == "late"
    assert bugquarry.json("sql", "SELECT repo, status FROM repos ORDER BY 1") == [
        {"repo": "a/doomed", "status": "refused"},
        {"repo": "b/kit", "status": "tracked"},
    ]

    (tmp_path / "mirror/b").symlink_to("a")
    archive.publish(datetime.fromisoformat(second["hours"][-1]["hour"]), [merge("a/kit")])
    with duckdb.connect(bugquarry.home / FILE_NAME) as database:
        database.execute("UPDATE store.candidates SET stored_at = stored_at - INTERVAL 1 HOUR")
    assert ingest()["hours"][0]["status"] == "read"
    query = "SELECT instance_id, outcome, statement_source FROM candidates ORDER BY 1"
    expected = [
        {"instance_id": name, "outcome": "pending", "statement_source": "issue"}
        for name in ("a__kit-2", "b__kit-4", "b__kit-6")
    ]
    bugquarry("mine", "b/kit", "--no-build", **variables(**common))
    assert bugquarry.json("sql", query) == expected
    files = (file for file in bugquarry.home.rglob("*") if file.is_file())
    assert [file for file in files if TOKEN.encode() in file.read_bytes()] == []


def test_a_failing_hour_or_repository_holds_up_no_other(bugquarry, archive, host, common):
    host("a/broken", CRATE, "Rust", pullRequests=failing)
    crate = host("b/crate", CRATE, "Rust")
    crate.add_pull(1, crate.clone.commit("Fix", {"src/lib.rs": "// #[test]"}))
    hour = datetime(2026, 3, 4, 6, tzinfo=UTC)
    archive.publish(hour, [merge("a/broken"), merge("b/crate")])
    archive.script = [Response(500)] * 3
    backfill = ("ingest", "--since", "2026-03-04-5", "--until", "2026-03-04T07")
    done = bugquarry.json(*backfill, status=1, **variables(archive_url=archive.url, **common))
    assert (len(done["problems"]), done["swept"], done["candidates"]) == (2, 1, 1)
    assert [each.status for each in discovery.hours(bugquarry.home)] == ["late", "read"]


def test_a_paused_step_is_grey_and_a_failed_one_is_red(bugquarry, host, common, model):
    host("a/agent", AGENT)
    spool.put(bugquarry.home, repos=[waiting("a/agent", "list")])
    given = variables(archive_url=NOWHERE, daily_cap=0, **common | model.settings)
    outage, pause = bugquarry.json("ingest", status=1, **given)["problems"]
    assert "archive_url" in outage
    assert "daily_cap" in pause
    (history,) = bugquarry.home.rglob("prefect.db")
    with closing(sqlite3.connect(history)) as database:
        runs = database.execute("SELECT name, state_type, state_name FROM task_run").fetchall()
    assert {(name.split()[0], kind, state) for name, kind, state in runs} == {
        ("hour", "FAILED", "Failed"),
        ("search", "COMPLETED", "Completed"),
        ("look", "CANCELLED", "Waiting"),
    }


def test_mine_says_what_it_does_without_a_token(bugquarry, host, common):
    kit = host("a/kit", AGENT)
    files = {"kit/tools.py": "x = 1\n", "tests/test_kit.py": "def test_a(): ...\n"}
    kit.fix(2, kit.clone.commit("Fix", files))
    query = "SELECT statement_source FROM candidates"
    mine = ("mine", "a/kit", "--no-build", "--clone-url", common["clone_url"])
    assert "commit messages stand in for issues" in bugquarry(*mine, **NO_DOCKER).stderr
    assert bugquarry.json("sql", query) == [{"statement_source": "commit_message"}]
    assert bugquarry(*mine, **variables(**common)).stderr == ""
    bugquarry(*mine)
    assert bugquarry.json("sql", query) == [{"statement_source": "issue"}]


def test_doctor_tries_the_token_and_the_model(bugquarry, github, model):
    def checks(**changes):
        given = variables(**github.settings | model.settings | changes)
        found = bugquarry.json("doctor", status=1, **NO_DOCKER, **given)
        return [check["ok"] or check["detail"] for check in found[-2:]]

    assert checks() == [True, True]
    token, named = checks(github_token="wrong-token", model="scriptde")
    assert ("Correct GITHUB_TOKEN" in token, "such as scripted" in named) == (True, True)
