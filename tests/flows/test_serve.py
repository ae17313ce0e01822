"""`serve`, from an archive hour to a release: real Prefect and Docker, and stand-ins outside."""

import re
from datetime import UTC, datetime, timedelta

import httpx
import pyarrow.parquet
import pytest

from bugquarry.home import work_in
from tests.stand_ins.archive import event, merge
from tests.stand_ins.github import TOKEN
from tests.stand_ins.model import KEY, failure
from tests.stand_ins.server import Response, StandIn
from tests.support import Repository, crate, manifest
from tests.ui import serving, until

pytestmark = [
    pytest.mark.docker,
    pytest.mark.system,
    pytest.mark.usefixtures("rust_layers", "clean_up"),
]

HOOK = "hooks/only-we-know"
LIB = "pub fn double(n: i32) -> i32 { n %s 2 }\n#[test]\nfn two() { assert_eq!(double(2), 4) }\n"


@pytest.fixture
def chat():
    with StandIn() as server:
        server.answer = lambda _: Response(200)
        yield server


def python_fix(hosted, number, module, text):
    test = f"from kit import {module}\n\ndef test_it():\n    assert {module}.SIZE == 1\n"
    files = {f"kit/{module}.py": "SIZE = 1\n", f"tests/test_{module}.py": test}
    hosted.fix(number, hosted.clone.commit("Fix", files), text)


def host_projects(github, folder):
    agent = Repository(folder / "acme/kit")
    library = Repository(folder / "acme/double")
    files = {f"kit/{name}.py": "SIZE = 0\n" for name in ("__init__", "memory", "banner", "tools")}
    files |= {"README.md": "An agent.\n", "tests/test_kit.py": "def test_kit():\n    import kit\n"}
    agent.commit("Start", files | {"pyproject.toml": manifest("kit")})
    kit = github.host("acme/kit", agent)
    python_fix(kit, 2, "memory", "The agent forgets.")
    python_fix(kit, 4, "banner", "The banner is ugly.")
    toolchain = '[toolchain]\nchannel = "1.85.1"\n'
    files = {"Cargo.toml": crate("double"), "rust-toolchain.toml": toolchain}
    library.commit("Start", files | {"src/lib.rs": LIB % "+"})
    three = "#[test]\nfn three() { assert_eq!(double(3), 6) }\n"
    fix = library.commit("Fix", {"src/lib.rs": LIB % "*" + three})
    github.host("acme/double", library, "Rust").fix(8, fix, "Three doubled is five.")
    return kit


def test_from_an_archive_hour_to_a_release(bugquarry, archive, github, model, chat, tmp_path):
    kit = host_projects(github, tmp_path / "mirror")
    model.exceptions = {("Harness", "banner"): {"category": "utility", "is_harness_bug": False}}
    now = datetime.now(UTC)
    hours = [now - timedelta(hours=age) for age in (3, 2)]
    archive.publish(hours[0], [merge("acme/kit"), event("acme/double"), event("acme/gone")])
    settings = github.settings | model.settings | {"archive_url": archive.url, "recheck_sample": 1}
    settings["clone_url"] = f"{tmp_path}/mirror/{{owner}}/{{name}}"
    settings["webhook_url"] = f"{chat.url}/{HOOK}"

    def released():
        rows = pyarrow.parquet.read_table(bugquarry.home / "releases/latest/test.parquet")
        return {row["instance_id"]: row for row in rows.to_pylist()}

    with serving(bugquarry, **settings) as (serve, ui):
        assert httpx.post(f"{ui.api}/deployments/filter").status_code == 401
        assert "admin:" in ui.login and (bugquarry.home / "login").stat().st_mode & 0o077 == 0
        assert "Another serve" in bugquarry("serve", status=1).stderr
        assert ui.take_over() == {"ingest", "reproduce", "recheck", "release"}
        assert ui.run("ingest", since=hours[0].isoformat())["name"] == "Completed"

        model.script = [failure(429, "No credit", "insufficient_quota")] * 20
        assert ui.run("reproduce")["name"] == "Waiting"
        model.script = []
        assert bugquarry.json("status")["outcomes"] == {"pending": 3}

        # While a build holds its turn, ingestion goes on, and a second build does not queue.
        model.gate.clear()
        building = ui.start("reproduce")
        ui.wait(building, "RUNNING")
        assert ui.run("reproduce")["message"] == "Deployment concurrency limit reached."
        python_fix(kit, 6, "tools", "A tool is lost.")
        archive.publish(hours[1], [event("acme/kit")])
        assert ui.run("ingest")["message"].endswith("1 new candidate, 1 to build")
        model.gate.set()
        assert ui.wait(building)["message"] == "2 of 3 candidates verified"

        assert ui.run("release")["name"] == "Completed"
        first = released()
        columns = ("track", "category", "judged_by", "problem_statement")
        assert {name: tuple(map(row.get, columns)) for name, row in first.items()} == {
            "acme__kit-2": ("harness", "memory", "scripted", "Issue 1\n\nThe agent forgets."),
            "acme__double-8": ("rust", None, "scripted", "Issue 7\n\nThree doubled is five."),
        }

        assert ui.run("reproduce")["message"] == "1 of 1 candidate verified"
        ui.run("release")
        assert released() == first | {"acme__kit-6": released()["acme__kit-6"]}

        assert ui.run("recheck")["message"] == "0 of 1 task withdrawn"

        tasks = {(run["name"], run["state_name"]) for run in ui.all("task_runs")}
        assert {
            ("candidate acme/kit#2", "Verified"),
            ("build acme/kit#2", "Completed"),
            ("candidate acme/kit#4", "Not relevant"),
            ("judge acme/kit#4", "Not relevant"),
        } <= tasks
        assert {run["state_type"] for run in ui.all("task_runs")} == {"COMPLETED", "CANCELLED"}
        artifacts = {each["key"]: each["data"] for each in ui.all("artifacts/latest")}
        assert "| verified | 3 |" in artifacts["funnel"]
        assert "| harness | 3 |" in artifacts["spend"]
        assert "`acme__kit-6`" in artifacts["release"]
        assert any("acme__kit-2: stage judge" in line["message"] for line in ui.all("logs"))

        # Each link that a run logs opens the current UI, as the address of the UI itself does.
        links = re.findall(r"View at (\S+)", (bugquarry.folder / "stderr.log").read_text())
        current = httpx.get(ui.address, headers={"Accept": "text/html"}, follow_redirects=True)
        assert "/v2/assets/" in current.text
        assert httpx.get(links[0], headers={"Accept": "text/html"}).text == current.text

        github.script = [Response(401, {"message": f"Bad credentials: {TOKEN}"})] * 99
        failed = ui.run("ingest")
        assert (failed["type"], "GITHUB_TOKEN" in failed["message"]) == ("FAILED", True)
        until(lambda: len(chat.requests) == 2)
        status = bugquarry.json("status")
        assert [each["kind"] for each in status["health"]] == ["refused_token"]
        assert "serve" in [each["work"] for each in status["running"]]
        metrics = httpx.get(f"{ui.address}/metrics").text
        assert 'bugquarry_problems{kind="refused_token"} 1.0' in metrics
        assert 'bugquarry_released_tasks{split="test"} 3.0' in metrics
        github.script = []
        assert ui.run("ingest")["type"] == "COMPLETED"
        assert bugquarry.json("status")["health"] == []

    assert [each.body["kind"] for each in chat.requests] == ["spent_credit", "refused_token"]
    assert work_in(bugquarry.home) == []
    assert serve.returncode == 0
    fetched = [request.path for request in archive.requests]
    assert fetched.count(f"/{hours[0]:%Y-%m-%d}-{hours[0].hour}.json.gz") == 1
    costs = bugquarry.json("sql", "SELECT cost_usd FROM candidates WHERE pull_number = 4")
    assert costs == [{"cost_usd": 0.0045}]
    for file in bugquarry.folder.rglob("*"):
        if file.is_file():
            data = file.read_bytes()
            assert not any(secret.encode() in data for secret in (TOKEN, KEY, HOOK))
    assert "Traceback" not in (bugquarry.folder / "stderr.log").read_text()
