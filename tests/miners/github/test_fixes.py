from datetime import UTC, datetime, timedelta

import pytest

from bugquarry.records import Repo
from bugquarry.settings import Settings
from miners.github.client import GitHub
from miners.github.sweep import sweep
from miners.sources import Scope, find
from tests.stand_ins.github import ago, close, connection


@pytest.fixture
def settings(github, tmp_path):
    return Settings(home=tmp_path / "home", clone_url=f"{tmp_path}/{{name}}", **github.settings)


@pytest.fixture
def hosted(github, repository):
    repository.commit("Start", {"a.py": "".join(f"x{n} = 0\n" for n in range(9))})
    return github.host("acme/project", repository)


def mined(settings, source="acme/project", **scope):
    findings = find([source], None, Scope(**scope), settings)
    assert findings.problems == []
    return {candidate.pull_number: candidate for candidate in findings.candidates}


def branch(repository):
    """Two commits on a branch, while the main line changes the line beside theirs."""
    fork, text = repository.git("rev-parse", "HEAD"), (repository.path / "a.py").read_text()
    repository.git("switch", "-qc", "topic")
    commits = [
        repository.commit("First", {"a.py": text.replace("x4 = 0", "x4 = 1")}),
        repository.commit("Second", {"b.py": "y = 1\n"}),
    ]
    repository.git("switch", "-q", "main")
    before = repository.commit("Other", {"a.py": text.replace("x2 = 0", "x2 = 5")})
    return fork, commits, before


@pytest.mark.parametrize("has_head", [True, False])
@pytest.mark.parametrize("way", ["merge", "squash", "rebase"])
def test_the_base_is_right_for_each_way_to_merge(hosted, repository, settings, way, has_head):
    _, commits, before = branch(repository)
    if way == "rebase":
        repository.git("cherry-pick", *commits)
    else:
        repository.git("merge", "--no-commit", f"--{way.replace('merge', 'no-ff')}", "topic")
        repository.commit("Land it", {})
    merge = repository.git("rev-parse", "HEAD")
    # With the head at hand, the patches must decide: no size is given.
    facts = {"head": commits[-1]} if has_head else {"headRefOid": "f" * 40, "additions": 3}
    hosted.fix(2, merge, commits=commits, **facts)
    candidate = mined(settings)[2]
    assert (candidate.base_commit, candidate.fix_commit) == (before, merge)


def test_where_no_patch_matches_the_branch_itself_is_the_fix(hosted, repository, settings):
    fork, commits, _ = branch(repository)
    merge = repository.commit("Land something else", {"c.py": "z = 1\n"})
    hosted.fix(2, merge, commits=commits, head=commits[-1], additions=99)
    hosted.fix(4, merge, commits=commits, headRefOid="f" * 40, additions=99)
    found = mined(settings)
    assert (found[2].base_commit, found[2].fix_commit) == (fork, commits[-1])
    assert (found[4].outcome, found[4].clone) == ("filtered", "")


def test_a_branch_that_merged_the_main_line_and_was_pushed(hosted, repository, settings):
    _, commits, before = branch(repository)
    repository.git("switch", "-q", "topic")
    repository.git("merge", "-q", "--no-edit", "main")
    tip = repository.git("rev-parse", "HEAD")
    hosted.fix(2, tip, commits=[*commits, tip])
    assert mined(settings)[2].base_commit == before


def test_a_release_does_not_take_the_issue_of_a_fix_that_it_carries(hosted, repository, settings):
    fix = repository.commit("Fixes #1", {"b.py": ""})
    first = hosted.add_pull(2, fix, baseRefName="dev", at=ago(days=3))
    release = hosted.add_pull(3, repository.commit("Release", {"c.py": ""}), commits=[fix])
    closer = hosted.commit(fix) | {"associatedPullRequests": connection([release, first])}
    close(hosted.open_issue(1, "Title", "Body"), closer)
    assert [each.outcome for each in mined(settings).values()] == ["filtered"] * 2


def test_only_a_confirmed_one_to_one_pair_goes_on(github, hosted, repository, settings):
    merge = repository.commit("Fix", {"b.py": "y = 1\n"})
    issue = {n: hosted.open_issue(n, "Title", "Body") for n in range(101, 110)}
    foreign = github.host("other/project").open_issue(101, "Title", "Body")
    close(issue[101], hosted.add_pull(1, merge, [issue[101]]))
    hosted.add_pull(2, merge, [foreign])
    hosted.add_pull(3, merge, [issue[102]])
    close(issue[102], None)
    close(issue[103], hosted.add_pull(4, merge, [issue[103]]), "NOT_PLANNED")
    both = hosted.add_pull(5, merge, [issue[104], issue[105]])
    for number in (104, 105):
        close(issue[number], both)
    hosted.add_pull(6, merge, [issue[106]])
    close(issue[106], hosted.add_pull(7, merge, [issue[106]]))
    hosted.add_pull(8, merge, baseRefName="v1")
    hosted.fix(10, merge, " ")
    by_keyword = repository.commit("Fix. Fixes #107, #999", {"c.py": "z = 1\n"})
    rebased = hosted.commit(merge) | {"oid": "e" * 40}
    rebased["associatedPullRequests"] = connection([hosted.add_pull(11, by_keyword)])
    close(issue[107], rebased)
    assert {n: each.reason for n, each in mined(settings).items()} == {
        1: "waiting to be built",
        2: "it closes no issue",
        3: "it did not close #102",
        4: "issue #103 was not closed as completed",
        5: "it closes 2 issues, so no one statement asks for all of it",
        6: "it did not close #106",
        7: "#6 fixes issue #106 too",
        8: "it was merged into v1, not the default branch",
        10: "issue #9 has no text from before the fix",
        11: "waiting to be built",
    }
    chosen = mined(settings, "https://github.com/acme/project/pull/2")[2]
    assert (chosen.outcome, chosen.statement_source) == ("pending", "pull_request")


@pytest.mark.parametrize(
    ("edits", "body"),
    [
        ([], "Now"),
        ([(20, "First"), (15, "Clearer\r\nthan before"), (5, "Now")], "Clearer\nthan before"),
        ([(20, "First"), (15, None), (5, "Now")], "First"),
        ([(8, "First"), (5, "Now")], "First"),
        ([(20, "First"), (15, "Now")], "Now"),
    ],
)
def test_the_statement_is_as_it_stood_when_the_pull_request_opened(
    hosted, repository, settings, edits, body
):
    renames = [(ago(days=19), "Typo"), (ago(days=5), "Crash"), (ago(days=4), "Crash [fixed]")]
    edits = [(ago(days=days), text) for days, text in edits]
    issue = hosted.open_issue(1, "Needs a None check", "Now", edits, renames)
    close(issue, hosted.add_pull(2, repository.commit("Fix", {"b.py": ""}), [issue]))
    candidate = mined(settings)[2]
    assert candidate.problem_statement == f"Crash\n\n{body}"
    assert candidate.issue_opened_at < candidate.merged_at
    assert (candidate.statement_source, candidate.issue_numbers) == ("issue", [1])


def test_an_issue_whose_only_earlier_revision_is_deleted_is_refused(hosted, repository, settings):
    edits = [(ago(days=20), None), (ago(days=5), "Add a None check")]
    issue = hosted.open_issue(1, "Crash", "Add a None check", edits)
    close(issue, hosted.add_pull(2, repository.commit("Fix", {"b.py": ""}), [issue]))
    assert mined(settings)[2].reason == "issue #1 has no text from before the fix"


def test_limit_and_since_go_by_the_merge_across_pages(github, hosted, repository, settings):
    merge = repository.commit("Fix", {"b.py": ""})
    for number in range(1, 111):
        hosted.add_pull(number, merge, at=ago(hours=150 - number))
    hosted.pulls[1]["updatedAt"] = ago(minutes=1)
    assert len(mined(settings)) == 110
    assert list(mined(settings, since=datetime.now(UTC) - timedelta(hours=42.5))) == [110, 109, 108]
    github.requests.clear()
    assert (list(mined(settings, limit=2)), len(github.requests)) == ([110, 109], 3)


def test_what_cannot_be_mined_is_named(hosted, repository, settings):
    hosted.add_pull(1, repository.commit("Fix", {"b.py": ""}), mergedAt=None)
    findings = find(["acme/project", "acme/gone"], None, Scope(pulls=[1, 2]), settings)
    causes = ["no merged pull request 1", "no merged pull request 2", "Could not resolve"]
    assert all(cause in text for cause, text in zip(causes, findings.problems, strict=True))


def test_a_sweep_leaves_a_fresh_merge_for_the_next(github, hosted, repository, settings):
    merge = repository.commit("Fix", {"b.py": ""})
    for number, age in ((2, {"days": 40}), (4, {"days": 2}), (6, {"seconds": 5})):
        hosted.fix(number, merge, at=ago(**age))
    repo, known = Repo(repo="acme/project", discovered_by="list", github_id="R_0"), set()
    for later, expected in ((0, [4]), (1, [6]), (2, [])):
        now = datetime.now(UTC) + timedelta(hours=later)
        steps = list(sweep(GitHub(settings), repo, lambda _: known, [], now, settings))
        assert [each.pull_number for step in steps for each in step.candidates] == expected
        known.update(expected)
        repo = steps[-1].repo
