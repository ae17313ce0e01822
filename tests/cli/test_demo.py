"""The product as a user meets it, in real Docker."""

import json
import shutil
import signal
import subprocess
from pathlib import Path

import pyarrow.parquet
import pytest

from bugquarry.settings import Settings
from envbuilder.docker.client import OWNER_LABEL, DockerClient
from tests.browser import browsing, listed
from tests.support import ROOT, Command, copy_of_the_project

pytestmark = [pytest.mark.docker, pytest.mark.system, pytest.mark.usefixtures("rust_layers")]

FUNNEL = {"filtered": 2, "needs_test": 1, "no_fail_to_pass": 1, "regression": 1, "verified": 6}


def stop_after_a_result(process, number):
    with process:
        next(line for line in process.stderr if line.startswith("[1/"))
        process.send_signal(number)
        output, _ = process.communicate()
    return process.returncode, output


def test_from_a_killed_demo_to_a_task_restored_from_its_release(bugquarry, tmp_path, clean_up):
    home = bugquarry.home / "demo"
    at_home = ("--home", home)
    docker = DockerClient(Settings(home=home))

    stop_after_a_result(bugquarry.start("demo"), signal.SIGKILL)
    after_kill = bugquarry.json("status", *at_home)["outcomes"]["pending"]
    assert 0 < after_kill < 8

    status, output = stop_after_a_result(bugquarry.start("demo", "--workers", 1), signal.SIGINT)
    assert status == 1 and "The same command goes on" in output
    after_drain = bugquarry.json("status", *at_home)["outcomes"]["pending"]
    assert 0 < after_drain < after_kill

    last = bugquarry("demo", "--verbose", "--json")
    assert ": stage verify" in last.stderr and "\n    | " in last.stderr
    summary = json.loads(last.stdout)
    assert (summary["outcomes"], summary["attempted"]) == (FUNNEL, after_drain)
    assert docker.api.containers(all=True, filters={"label": f"{OWNER_LABEL}={docker.owner}"}) == []

    again = bugquarry("demo")
    assert again.stderr == ""
    assert "0 tried in this run" in again.stdout
    assert f"Release {summary['release']['version']}+" in again.stdout
    assert f" with 6 tasks: {home}" in again.stdout

    rows = pyarrow.parquet.read_table(home / "releases/latest/test.parquet").to_pylist()
    row = next(row for row in rows if row["pull_number"] == 6)
    assert (row["issue_numbers"], row["license"]) == ([5], "MIT")
    audit = ("audit", *at_home, "local__pocketagent-6", "local__pocketagent-15")
    repaired, sound = bugquarry.json(*audit, BUGQUARRY_STRENGTH_BUDGET="120")
    assert (sound["split"], sound["repairs"]) == ("audited", [])
    assert (repaired["split"], len(repaired["repairs"])) == ("audited", 2)
    assert "2 of them audited" in bugquarry("status", *at_home).stdout
    assert "`MAX_RESULT` is 2000" in bugquarry("show", "15", *at_home).stdout
    assert "after the fix, run 3" in bugquarry("show", "6", "--logs", *at_home).stdout
    with browsing(Path(bugquarry.json("report", *at_home)["path"])) as tab:
        tab.select_option("[name=split]", "audited")
        assert sorted(listed(tab)) == ["local__pocketagent-15", "local__pocketagent-6"]
        tab.click("text=local__pocketagent-6")
        assert tab.locator(".added").first.inner_text() in row["patch"]
    command = (*at_home, "-c", "git rev-parse HEAD; exit 7")
    head = bugquarry("shell", "6", "--release", home / "releases/latest", *command, status=7).stdout
    assert head.strip() == row["base_commit"]

    bugquarry("images", "gc", *at_home)
    assert docker.has_image(row["image"])
    bugquarry("images", "gc", "--all", *at_home)
    assert not docker.has_image(row["image"])

    release = shutil.copytree(home / "releases/latest", tmp_path / "release")
    clone = shutil.move(home / "samples/pocketagent", tmp_path / "clone")
    shutil.rmtree(home / "samples")
    retried = bugquarry.json("mine", "--retry", "verified", "--limit", 1, *at_home)
    assert (retried["outcomes"], retried["release"]["new"]) == ({"error": 1}, False)

    shutil.rmtree(bugquarry.home)
    build = ("images", "build", row["instance_id"], "--release", release, "--clone-url", clone)
    (restored,) = bugquarry.json(*build, "--verify")
    assert (restored["state"], restored["image"]) == ("verified", row["image"])


@pytest.mark.slow
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_the_demo_runs_when_installed_elsewhere(tmp_path, clean_up, origin):
    uv = [shutil.which("uv") or ROOT / ".tools/bin/uv", "--quiet", "--system-certs"]
    copy = copy_of_the_project(tmp_path)
    source = f"git+file://{copy.path}"
    if origin == "wheel":
        subprocess.run([*uv, "build", "--wheel"], cwd=copy.path, check=True)
        (source,) = copy.path.glob("dist/*.whl")
    subprocess.run([*uv, "venv", tmp_path / "env"], cwd=tmp_path, check=True)
    install = ["pip", "install", "--python", tmp_path / "env/bin/python", source]
    subprocess.run([*uv, *install], cwd=tmp_path, check=True)
    shutil.rmtree(copy.path)
    installed = Command(tmp_path / "cwd", [tmp_path / "env/bin/bugquarry"])
    summary = installed.json("demo", BUGQUARRY_STRENGTH_BUDGET="120")
    assert (summary["outcomes"], summary["release"]["splits"]["audited"]) == (FUNNEL, 3)


def test_a_long_history_is_prefiltered_first_and_triaged_when_it_is_built(bugquarry, repository):
    repository.commit("Start", {"a.py": "x = 0\n"})
    repository.commit("Comment", {"a.py": "x = 0  # Why.\n"})
    repository.commit("Fix", {"a.py": "x = 1\n"})
    for number in range(200):
        repository.commit("Explain", {"README.md": str(number)})
    prefiltered = bugquarry.json("mine", repository.path, "--no-build")["outcomes"]
    assert prefiltered == {"pending": 1, "filtered": 200, "needs_test": 1}
    assert bugquarry.json("mine", repository.path)["outcomes"] == {"filtered": 201, "needs_test": 1}
