"""What Prefect's server sees of one run: states, tags, edges, retries and limits."""

import json
import os
import subprocess
import sys

import pytest

from tests.support import NO_DOCKER, ROOT
from warehouse import queries


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("scripted")


@pytest.fixture(scope="module")
def seen(folder):
    command = [sys.executable, "-m", "tests.flows.scripted_run", folder]
    return json.loads(subprocess.check_output(command, cwd=ROOT, env=os.environ | NO_DOCKER))


def state(run):
    return run["state_type"], run["state_name"]


def test_each_stage_has_an_edge_from_the_one_before(seen):
    names = ["triage", "judge", "build", "verify", "audit"]
    runs = [seen["runs"][f"{name} acme/good#1"] for name in names]
    upstream = [[edge["id"] for edge in run["task_inputs"].get("wait_for", [])] for run in runs]
    assert upstream == [[], *([run["id"]] for run in runs[:-1])]


def test_success_rejection_and_failure_look_different(seen):
    runs = seen["runs"]
    assert state(runs["candidate acme/good#1"]) == ("COMPLETED", "Verified")
    for name in ("candidate", "verify"):
        rejected = runs[f"{name} acme/weak#1"]
        assert state(rejected) == ("CANCELLED", "No fail to pass")
        assert "fails before it" in rejected["state"]["message"]
        assert {"repo:acme/weak", "outcome:no_fail_to_pass"} <= set(rejected["tags"])
        failed = runs[f"{name} acme/down#1"]
        assert state(failed) == ("FAILED", "Error")
        assert "The container was stopped" in failed["state"]["message"]
    assert "outcome:error" in runs["candidate acme/down#1"]["tags"]
    assert "audit acme/weak#1" not in runs


def test_only_the_stage_that_failed_is_tried_again(seen):
    assert seen["outcomes"] == {"verified": 2, "no_fail_to_pass": 1, "error": 1}
    tries = {
        name: seen["runs"][f"{name} acme/shaky#1"]["run_count"] for name in ("build", "verify")
    }
    assert tries == {"build": 1, "verify": 2}


def test_each_limit_holds_with_more_workers_than_slots(seen):
    assert seen["most_at_once"] == {"builds": 1, "test runs": 1, "model calls": 1}


def test_the_stages_view_has_the_way_of_each_candidate(seen, folder):
    query = "SELECT instance_id, list(stage ORDER BY started_at) FROM stages GROUP BY 1"
    ways = dict(queries.ask(folder / "home", query).rows)
    assert ways["acme__good-1"] == ["triage", "judge", "build", "verify", "audit"]
    assert ways["acme__weak-1"] == ["triage", "judge", "build", "verify"]
