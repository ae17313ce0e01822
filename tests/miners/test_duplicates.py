"""One fix is one task, and a fix that was reverted is flagged."""

import json
import shutil

import duckdb
import pytest

from bugquarry.patches import Change
from bugquarry.records import Outcome, Repo, Result
from bugquarry.settings import Settings
from judges.configured import judge_for
from miners.dedup.duplicates import deduplicate, waiting_originals
from miners.discovery import repository_filter
from miners.github.client import GitHub
from miners.reverts.flagging import with_reverts
from miners.sources import Scope, find
from tests.support import Repository, manifest, verified
from verifier.queue.enqueue import enqueue_findings
from verifier.queue.tracked_repos import enqueue_new_fixes
from warehouse import discovery, queries, spool
from warehouse.database import FILE_NAME, load_spool

pytestmark = pytest.mark.system

CODE = "def add(a, b):\n    return a {} b\n\n\ndef plus(a, b):\n    return a {} b\n"
TEST = "import calc\n\n\ndef test_it():\n    assert calc.{}(2, 3) == 5\n"
START = {"calc.py": CODE.format("-", "-"), "tests/test_old.py": "import calc\n"}
FIX = {"calc.py": CODE.format("+", "-"), "tests/test_add.py": TEST.format("add")}
OTHER_FIX = {"calc.py": CODE.format("+", "+"), "tests/test_plus.py": TEST.format("plus")}
UNDO = {"calc.py": START["calc.py"], "tests/test_add.py": None}


def started(path, day="2025-03-03", **files):
    repository = Repository(path, day)
    repository.commit("Start", START | files)
    return repository


@pytest.fixture
def upstream(tmp_path):
    repository = started(tmp_path / "mirror/acme/calc")
    repository.commit("Make add add (#4)", FIX)
    return repository


@pytest.fixture
def fork(tmp_path, upstream):
    shutil.copytree(upstream.path, tmp_path / "mirror/fork/calc")


@pytest.fixture
def settings(tmp_path, github):
    mirror = f"{tmp_path}/mirror/{{owner}}/{{name}}"
    url = github.settings["github_graphql_url"]
    return Settings(home=tmp_path / "home", clone_url=mirror, github_graphql_url=url)


@pytest.fixture
def online(settings, github):
    return Settings(home=settings.home, clone_url=settings.clone_url, **github.settings)


def mine(settings, *sources, pairs=None, **scope):
    findings = find(list(sources), pairs, Scope(**scope), settings)
    assert findings.problems == []
    return enqueue_findings(findings, [], settings)


def sweep(settings, hosted):
    name = hosted["nameWithOwner"]
    repo = Repo(repo=name, discovered_by="list", status="tracked", github_id=hosted["id"])
    return list(enqueue_new_fixes(GitHub(settings), repo, [], settings))


def fates(settings):
    """By id, the outcome, or the id of the candidate that was kept instead."""
    query = "SELECT instance_id, outcome, reason FROM candidates"
    return {
        name: reason.split()[-1] if "repeats" in reason and outcome == "filtered" else outcome
        for name, outcome, reason in queries.ask(settings.home, query).rows
    }


def end(settings, name, outcome=Outcome.VERIFIED):
    """Store the result that building would."""
    candidate = queries.result_of(settings.home, name).candidate
    task = None
    if outcome == Outcome.VERIFIED:
        patch = Change.of(candidate).patch(["calc.py"])
        task = verified(0).task.but(instance_id=name, repo=candidate.repo, patch=patch)
    candidate = candidate.ended(outcome, "as built").but(env_built=True)
    spool.put(settings.home, [Result(candidate=candidate, task=task)])


def flags(settings):
    return dict(queries.ask(settings.home, "SELECT instance_id, flags FROM tasks").rows)


def test_a_fork_an_amended_commit_and_a_backport_repeat_the_fix(tmp_path, settings, fork):
    amended = started(tmp_path / "mirror/amended/calc", "2025-04-01")
    commented = FIX["calc.py"].replace("a + b\n", "a + b\n    # Mended.\n")
    amended.commit("Fix (#9)", {"calc.py": commented, "tests/test_b.py": TEST.format("add")})
    older = "import os\n\n\ndef add(a, b=0):\n    return a {} b\n"
    stable = started(
        tmp_path / "mirror/stable/calc", "2025-05-01", **{"calc.py": older.format("-")}
    )
    stable.commit("Backport (#2)", FIX | {"calc.py": older.format("+"), "CHANGES.md": "Mended"})
    for _ in range(2):
        mine(settings, "amended/calc", "acme/calc")
        mine(settings, "fork/calc", "stable/calc")
        assert fates(settings) == {
            "acme__calc-4": "pending",
            **dict.fromkeys(["amended__calc-9", "fork__calc-4", "stable__calc-2"], "acme__calc-4"),
        }


def test_the_same_line_changed_in_another_function_is_another_fix(settings, upstream):
    upstream.commit("Make plus add (#5)", OTHER_FIX)
    mine(settings, "acme/calc")
    assert fates(settings) == {"acme__calc-4": "pending", "acme__calc-5": "pending"}


def test_names_that_differ_in_case_are_one_repository(tmp_path, settings, upstream):
    (tmp_path / "mirror/ACME").symlink_to("acme")
    mine(settings, "acme/calc", "ACME/calc.git")
    mine(settings, "ACME/calc")
    assert fates(settings) == {"acme__calc-4": "pending"}


@pytest.fixture
def branch_merge(tmp_path):
    """A branch takes a pull request and a plain commit, and is then merged."""
    repository = started(tmp_path / "mirror/acme/calc")
    repository.git("switch", "--create", "stable")
    repository.commit("Make add add (#4)", FIX)
    plain = repository.commit("Make plus add", OTHER_FIX)
    repository.git("switch", "main")
    repository.git("merge", "--no-ff", "stable", "--message", "Merge branch 'stable'")
    merge = repository.git("rev-parse", "HEAD")
    return f"acme__calc-{merge[:12]}", f"acme__calc-{plain[:12]}"


def test_a_branch_merge_gives_way_to_its_own_fixes(settings, branch_merge):
    merge, plain = branch_merge
    mine(settings, "acme/calc")
    found = fates(settings)
    assert found.pop(merge) in found
    assert found == {"acme__calc-4": "pending", plain: "pending"}


def test_a_verified_merge_stays_when_its_own_fixes_arrive(settings, branch_merge):
    merge, plain = branch_merge
    mine(settings, "acme/calc", limit=1)
    end(settings, merge)
    mine(settings, "acme/calc")
    assert fates(settings) == {merge: "verified", "acme__calc-4": merge, plain: merge}


@pytest.mark.parametrize("clone_is_gone", [False, True])
def test_a_task_stored_with_no_patch_id_is_kept(tmp_path, settings, upstream, clone_is_gone):
    later = started(tmp_path / "mirror/later/calc", "2025-06-01")
    later.commit("Fix (#1)", FIX)
    mine(settings, "later/calc")
    end(settings, "later__calc-1")
    load_spool(settings.home)
    with duckdb.connect(settings.home / FILE_NAME) as database:
        database.execute("UPDATE store.candidates SET patch_id = NULL")
    if clone_is_gone:
        shutil.rmtree(later.path)
    mine(settings, "acme/calc")
    assert fates(settings) == {"later__calc-1": "verified", "acme__calc-4": "later__calc-1"}
    assert list(flags(settings)) == ["later__calc-1"]


@pytest.mark.parametrize("failure", [Outcome.ENV_FAILED, Outcome.ERROR])
def test_a_copy_takes_over_when_the_kept_one_fails(tmp_path, settings, upstream, fork, failure):
    shutil.copytree(upstream.path, tmp_path / "mirror/third/calc")
    mine(settings, "acme/calc")
    copies = mine(settings, "fork/calc", "third/calc")
    assert [each.instance_id for each in waiting_originals(copies, settings)] == ["acme__calc-4"]
    end(settings, "acme__calc-4", failure)
    assert [each.instance_id for each in deduplicate([], settings).to_build] == ["fork__calc-4"]
    expected = {"acme__calc-4": failure, "fork__calc-4": "pending", "third__calc-4": "fork__calc-4"}
    assert fates(settings) == expected

    failed = queries.result_of(settings.home, "acme__calc-4").candidate
    assert [each.instance_id for each in deduplicate([failed], settings).held_back] == [
        "acme__calc-4"
    ]
    assert fates(settings) == expected


def test_a_copy_that_errs_gives_way_to_the_next(tmp_path, settings, upstream, fork):
    shutil.copytree(upstream.path, tmp_path / "mirror/third/calc")
    mine(settings, "acme/calc", "fork/calc", "third/calc")
    for name in ("acme__calc-4", "fork__calc-4"):
        end(settings, name, Outcome.ERROR)
        choice = deduplicate([], settings)
    assert [each.instance_id for each in choice.to_build] == ["third__calc-4"]


def test_the_sweep_sets_a_copy_aside(settings, online, github, upstream, fork):
    mine(settings, "fork/calc")
    hosted = github.host("acme/calc", upstream)
    hosted.fix(4, upstream.git("rev-parse", "HEAD"))
    assert [each.outcome for each in sweep(online, hosted)] == ["filtered"]
    assert fates(settings) == {"fork__calc-4": "pending", "acme__calc-4": "fork__calc-4"}


def test_a_fix_that_was_reverted_and_landed_again_is_one_flagged_candidate(settings, upstream):
    revert = upstream.commit("Go back", UNDO)
    upstream.commit("Land it again (#6)", FIX)
    due = [each for each in mine(settings, "acme/calc") if each.outcome == Outcome.PENDING]
    reverts = {each.instance_id: each.reverted_by for each in with_reverts(due, settings)}
    assert reverts["acme__calc-4"] == revert
    assert fates(settings)["acme__calc-6"] == "acme__calc-4"


def test_the_commit_that_brought_the_bug_is_no_revert(tmp_path, settings):
    repository = started(tmp_path / "mirror/acme/calc", **{"calc.py": FIX["calc.py"]})
    repository.commit("Old work (#1)", {"other.py": "x = 1\n", "tests/test_x.py": TEST.format("x")})
    repository.commit("Break add", START)
    repository.commit("Make add add (#4)", FIX)
    due = [each for each in mine(settings, "acme/calc") if each.outcome == Outcome.PENDING]
    reverts = {each.instance_id: each.reverted_by for each in with_reverts(due, settings)}
    assert (reverts["acme__calc-1"], reverts["acme__calc-4"]) == (None, None)


@pytest.mark.parametrize(
    "message", ["Undo\n\nThis reverts commit {}.", "Undo\n\nReverts acme/calc#4", 'Revert "A (#4)"']
)
def test_a_revert_after_the_task_was_verified_flags_it(settings, upstream, message):
    mine(settings, "acme/calc")
    end(settings, "acme__calc-4")
    mine(settings, "acme/calc")
    assert flags(settings) == {"acme__calc-4": []}
    edited = {"calc.py": CODE.format("*", "-")}
    upstream.commit(message.format(upstream.git("rev-parse", "HEAD")), edited)
    for _ in range(2):
        mine(settings, "acme/calc", pulls=[4])
        assert flags(settings) == {"acme__calc-4": ["reverted"]}


def test_the_sweep_flags_a_forks_task_when_the_original_is_reverted(
    settings, online, github, upstream, fork
):
    mine(settings, "fork/calc")
    end(settings, "fork__calc-4")
    hosted = github.host("acme/calc", upstream)
    hosted.fix(4, upstream.git("rev-parse", "HEAD"))
    sweep(online, hosted)
    upstream.commit("Go back", UNDO)
    sweep(online, hosted)
    assert flags(settings) == {"fork__calc-4": ["reverted"]}


@pytest.mark.parametrize("way", ["history", "mine", "sweep"])
def test_a_repository_made_again_has_its_own_pull_request_4(
    settings, online, github, upstream, way
):
    def take(repository):
        hosted = github.host("acme/calc", repository)
        hosted.fix(4, repository.git("rev-parse", "HEAD"))
        for _ in range(2):
            if way == "sweep":
                sweep(online, hosted)
            else:
                mine(online if way == "mine" else settings, "acme/calc")

    take(upstream)
    end(settings, "acme__calc-4")
    before = queries.result_of(settings.home, "acme__calc-4")
    shutil.rmtree(upstream.path)
    again = started(upstream.path, "2025-09-01", **{"calc.py": FIX["calc.py"]})
    new = again.commit("Make plus add (#4)", OTHER_FIX)
    take(again)
    assert fates(settings) == {"acme__calc-4": "verified", f"acme__calc-{new[:12]}": "pending"}
    assert queries.result_of(settings.home, "acme__calc-4") == before


def test_a_tracked_name_that_is_made_again_is_looked_up_at_once(online, github, upstream):
    old = github.host("acme/calc", upstream)
    new = github.host("acme/calc", upstream)
    sweep(online, old)
    (repo,) = repository_filter.filter_due_repositories(GitHub(online), judge_for(online), online)
    assert discovery.repo_with_id(online.home, new["id"]).repo == repo.repo == "acme/calc"


def test_a_row_corrects_a_candidate_and_rows_that_name_one_number_stay_apart(
    tmp_path, settings, upstream
):
    upstream.commit("Make plus add (#4)", OTHER_FIX)
    second, first, start = upstream.git("rev-list", "HEAD").split()

    def listed(*changes):
        rows = [{"repo": "acme/calc", "base_commit": a, "fix_commit": b} for a, b in changes]
        (tmp_path / "pairs.json").write_text(json.dumps(rows))
        found = mine(settings, pairs=tmp_path / "pairs.json")
        return {each.instance_id: each.fix_commit for each in found}

    assert listed((first, second)) == {"acme__calc-4": second}
    assert listed((start, first)) == {"acme__calc-4": first}
    both = {"acme__calc-4": first, f"acme__calc-{second[:12]}": second}
    assert listed((first, second), (start, first)) == both


@pytest.mark.docker
@pytest.mark.slow
def test_mine_builds_the_copy_where_the_original_cannot_be_built(
    tmp_path, bugquarry, shared_layers, clean_up
):
    files = {"pyproject.toml": manifest("calc"), "NOTE": str(tmp_path)}
    original = started(tmp_path / "original", **files)
    original.commit("Fix (#4)", FIX | {"tests/test_add.py": TEST.format("add") + "    assert 0\n"})
    relanded = started(tmp_path / "relanded", "2025-03-04", **files)
    relanded.commit("Fix (#4)", FIX)
    shutil.copytree(relanded.path, tmp_path / "third")
    relanded.commit("Go back", UNDO)
    sources = [original.path, relanded.path, tmp_path / "third"]
    summary = bugquarry.json("mine", *sources, "--pr", 4, BUGQUARRY_STRENGTH_BUDGET="0")
    assert summary["outcomes"] == {"filtered": 1, "no_fail_to_pass": 1, "verified": 1}
    (task,) = bugquarry.json("sql", "SELECT instance_id, flags FROM tasks")
    assert task["instance_id"] == "local__relanded-4"
    assert "reverted" in task["flags"]
