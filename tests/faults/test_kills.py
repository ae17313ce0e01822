"""`kill -9` at seeded points in every stage, each in a run of its own."""

import random
import shutil
import time
from datetime import UTC, datetime, timedelta

import pytest

from tests.faults.scenario import (
    assert_no_container,
    assert_sound,
    assert_whole_releases,
    wait_for,
)
from tests.stand_ins.archive import merge
from tests.support import Repository, variables
from warehouse import queries

pytestmark = [pytest.mark.docker, pytest.mark.slow]

MINING = {
    "spool/*.json": 0.05,
    "warehouse.duckdb": 0.2,
    "judging": 0.5,
    "resolving dependencies": 1,
    "building the dependencies layer": 4,
    "building the task layer": 3,
    "smoke test": 1,
    "synthesis, step 1": 0.1,
    "step 1: using the reply": 2,
    "step 2: using the reply": 3,
    "before the fix, run 2": 1,
    "tests/*.json": 0.1,
    "[1/2]": 0.05,
    "variant: ": 1,
    "[2/2]": 0.05,
    "releases/.building": 0.01,
}
"""A sign of each stage, and the most seconds after it."""


def kill(bugquarry, sign, longest, *arguments, **variables):
    with bugquarry.start(*arguments, log=True, **variables) as run:
        wait_for(bugquarry, run, sign)
        time.sleep(random.Random(sign).uniform(0, longest))
        run.kill()
    assert run.returncode == -9, "it had ended"
    assert_whole_releases(bugquarry.home)


@pytest.mark.parametrize("sign", MINING)
def test_mining(miner, author, undisturbed, sign):
    kill(miner, sign, MINING[sign], "mine", undisturbed.source, **author.variables)
    miner("mine", undisturbed.source, **author.variables)
    assert_sound(miner.home, undisturbed.tasks)
    assert len(author.requests) <= undisturbed.calls + 1


@pytest.mark.parametrize("sign", ["building the task layer", "running the tests", "[1/2]"])
def test_grading(miner, undisturbed, sign):
    release = miner.folder / "release"
    shutil.copytree(undisturbed.home / "releases/latest", release)
    grade = ("grade", "--gold", "--release", release, "--clone-url", undisturbed.source)
    kill(miner, sign, 0.5, *grade, "--workers", 1)
    assert miner.json(*grade)["resolved_instances"] == 2
    assert queries.ask(miner.home, "SELECT status FROM grades").rows == [("resolved",)] * 2
    assert_no_container(miner.home)


@pytest.mark.parametrize("sign", ["h: read", "acme/kit0: tracked", "acme__kit0-2: pending"])
def test_ingesting(bugquarry, archive, github, author, tmp_path, sign):
    start = datetime.now(UTC).replace(minute=0, second=0, microsecond=0) - timedelta(hours=4)
    for number in range(3):
        name = f"acme/kit{number}"
        clone = Repository(tmp_path / "mirror" / name)
        files = {"README.md": f"{name}, an agent\n", "kit.py": "import openai\n", "test_kit.py": ""}
        clone.commit("Start", files)
        # Each fix differs, as only one of several copies would stay pending.
        fix = {"kit.py": f"import openai\nx = {number}\n", "test_kit.py": "def test_x(): ...\n"}
        github.host(name, clone).fix(2, clone.commit("Fix", fix))
        archive.publish(start + timedelta(hours=number), [merge(name)])
    mirror = f"{tmp_path}/mirror/{{owner}}/{{name}}"
    given = author.variables | variables(**github.settings, archive_url=archive.url)
    ingest = ("ingest", "--clone-url", mirror, "--since", f"{start:%Y-%m-%dT%H}")
    kill(bugquarry, sign, 0.05, *ingest, **given)
    bugquarry(*ingest, **given)
    found = queries.ask(bugquarry.home, "SELECT instance_id, outcome FROM candidates ORDER BY 1")
    assert found.rows == [(f"acme__kit{number}-2", "pending") for number in range(3)]
    assert len(author.requests) <= 3 + 1
