"""`track` and `untrack`, against GitHub's stand-in."""

import pytest

from bugquarry.errors import UsageError
from bugquarry.records import Outcome, Result
from bugquarry.settings import Settings
from judges.configured import judge_for
from miners.discovery.inputs import waiting
from miners.discovery.repository_filter import filter_due_repositories
from miners.discovery.tracking import track, untrack
from miners.github.client import GitHub
from tests.stand_ins.github import ago
from tests.support import Repository, variables, verified
from verifier.queue.tracked_repos import enqueue_new_fixes
from warehouse import discovery, health, queries, spool

UNLOVED = {"stargazerCount": 0, "isFork": True, "isPrivate": True, "pushedAt": ago(days=999)}


@pytest.fixture
def settings(github, tmp_path):
    mirror = f"{tmp_path}/mirror/{{owner}}/{{name}}"
    return Settings(home=tmp_path / "home", clone_url=mirror, **github.settings)


def look_up(settings):
    found = filter_due_repositories(GitHub(settings), judge_for(settings), settings)
    return {repo.repo: repo.status for repo in found}


def swept(settings):
    return [repo.repo for repo in discovery.tracked(settings.home)]


def test_a_tracked_repository_passes_every_gate_and_judge(github, settings, tmp_path):
    clone = Repository(tmp_path / "mirror/team/csv")
    clone.commit("Start", {"README.md": "Reads\ntables", "csv.py": "A = 1\n"})
    fix = clone.commit("Fix", {"csv.py": "A = 2\n", "tests/test_a.py": "def test_a(): pass\n"})
    github.host("team/csv", clone, **UNLOVED).fix(2, fix)
    spool.put(settings.home, repos=[waiting("team/csv", "list")])
    assert look_up(settings) == {"team/csv": "refused"}
    (refused,) = discovery.refused_from_lists(settings.home)
    assert refused.reason.count("; ") == 4
    judged = verified(9).candidate.but(repo="team/csv", screened=True)
    spool.put(settings.home, [Result(candidate=judged.ended(Outcome.NOT_RELEVANT, "no agent"))])

    (repo,) = track(["https://github.com/Team/CSV.git"], settings)
    assert (repo.repo, repo.status, repo.track) == ("team/csv", "tracked", "general")
    list(enqueue_new_fixes(GitHub(settings), repo, [], settings))
    queue = queries.queue(settings.home, 10)
    assert [(each.pull_number, each.screened) for each in queue] == [(2, False)]
    assert queries.result_of(settings.home, "9").candidate.outcome == Outcome.PENDING


def test_tracking_again_looks_as_far_back_as_the_setting_now_says(github, settings, tmp_path):
    clone = Repository(tmp_path / "mirror/team/csv")
    clone.commit("Start", {"csv.py": "A = 1\n"})
    fix = clone.commit("Fix", {"csv.py": "A = 2\n", "tests/test_a.py": "def test_a(): pass\n"})
    github.host("team/csv", clone).fix(2, fix, at=ago(days=100))
    found = []
    for days in (30, 200, 200):
        track(["team/csv"], settings.model_copy(update={"first_sweep_days": days}))
        (repo,) = discovery.tracked(settings.home)
        found.append(len(list(enqueue_new_fixes(GitHub(settings), repo, [], settings))))
    assert found == [0, 1, 0]


def test_untrack_outlasts_a_running_sweep_a_list_and_a_rename(github, settings):
    github.host("team/tool", None, "Rust")
    (under_sweep,) = track(["team/tool"], settings)
    untrack(["team/tool"], settings.home)
    github.rename("team/tool", "team/kit")
    spool.put(settings.home, repo_updates=[under_sweep], repos=[waiting("team/kit", "list")])
    look_up(settings)
    assert discovery.pool_sizes(settings.home) == {"untracked": 1}
    track(["team/tool"], settings)
    assert swept(settings) == ["team/kit"]
    with pytest.raises(UsageError, match="team/kit"):
        untrack(["team/tool"], settings.home)


def test_one_that_is_tracked_with_no_token_is_looked_up_outside_the_budget(github, settings):
    github.host("team/tool", None, "Rust", **UNLOVED)
    github.host("other/tool", None, "Rust")
    track(["team/tool", "team/typo"], settings.model_copy(update={"github_token": None}))
    spool.put(settings.home, repos=[waiting("other/tool", "list")])
    settings = settings.model_copy(update={"discovery": False, "lookups_per_hour": 0})
    assert look_up(settings) == {"team/tool": "tracked", "team/typo": "refused"}
    track(["team/typo"], settings)  # Asking again does not give it up.
    assert [each.key for each in health.problems(settings)] == ["lost_repository.team/typo"]
    untrack(["team/typo"], settings.home)
    assert health.problems(settings) == []


def test_the_command_says_what_a_refused_name_lacks(bugquarry, github):
    github.host("team/web", None, "Go")
    github.host("team/tool", None, "Rust")
    given = variables(**github.settings)
    printed = bugquarry("track", "team/web", "team/tool", "team/typo", status=1, **given).stdout
    assert "its language is Go" in printed and "Could not resolve" in printed
    status = bugquarry.json("status")
    assert (status["pool"], status["health"]) == ({"refused": 2, "tracked": 1}, [])
    assert "owner/name" in bugquarry("track", "tool", status=2).stderr


def test_a_model_judges_a_listed_repository_that_keywords_refused(
    github, model, settings, tmp_path
):
    clone = Repository(tmp_path / "mirror/team/bot")
    clone.commit("Start", {"README.md": "Books\ntables", "tests/test_bot.py": ""})
    github.host("team/bot", clone)
    spool.put(settings.home, repos=[waiting("team/bot", "list")])
    assert look_up(settings) == {"team/bot": "refused"}
    assert look_up(Settings(**settings.model_dump() | model.settings)) == {"team/bot": "tracked"}
