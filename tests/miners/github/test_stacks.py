"""A stack of pull requests lands at once. Which `mergeCommit` each reports is not documented."""

import pytest

from bugquarry.patches import Change
from bugquarry.settings import Settings
from miners.dedup.identity import KnownFixes
from miners.sources import Scope, find

NUMBERS = (2, 4, 6)


@pytest.fixture
def settings(github, tmp_path):
    return Settings(home=tmp_path / "home", clone_url=f"{tmp_path}/{{name}}", **github.settings)


@pytest.fixture
def hosted(github, repository):
    repository.commit("Start", {"a.py": ""})
    return github.host("acme/project", repository)


@pytest.fixture
def layers(hosted, repository):
    """Each pull request's own commits. All are of one size, so sizes tell nothing."""
    repository.git("switch", "-qc", "stack")
    commits = {2: [repository.commit("Part 2", {"2.py": "x\ny\n"})]}
    for number in NUMBERS[1:]:
        texts = {f"Begin {number}": "x\n", f"Part {number}": "x\ny\n"}
        commits[number] = [repository.commit(m, {f"{number}.py": t}) for m, t in texts.items()]
    repository.git("switch", "-q", "main")
    repository.commit("Other", {"a.py": "z\n"})
    return commits


def land(repository, layers, way):
    """Return the last commit of each pull request on the main line."""
    if way == "merge":
        repository.git("merge", "--no-ff", "-m", "Merge pull request #6 from a/stack", "stack")
        return {number: commits[-1] for number, commits in layers.items()}
    landed = {}
    for number, commits in layers.items():
        if way == "squash":
            repository.git("cherry-pick", "--no-commit", *commits)
            repository.commit(f"Change (#{number})", {})
        else:
            repository.git("cherry-pick", *commits)
        landed[number] = repository.git("rev-parse", "HEAD")
    return landed


def results(settings):
    """Each pull request's changed files, or why it was refused."""
    found = find(["acme/project"], None, Scope(), settings).candidates
    assert len(set(KnownFixes([]).ids_for(found))) == len(NUMBERS)
    return {c.pull_number: Change.of(c).paths if c.clone else c.reason for c in found}


@pytest.mark.parametrize("reported", ["its own", "the top's"])
@pytest.mark.parametrize("way", ["merge", "squash", "rebase"])
def test_each_issue_gets_only_its_own_change(hosted, repository, settings, layers, way, reported):
    landed = land(repository, layers, way)
    top = repository.git("rev-parse", "HEAD")
    for number, commits in layers.items():
        merge = landed[number] if reported == "its own" else top
        hosted.fix(number, merge, head=commits[-1], commits=commits, additions=2)
    assert results(settings) == {number: [f"{number}.py"] for number in NUMBERS}


def test_without_their_heads_the_lower_ones_are_refused(hosted, repository, settings, layers):
    top = land(repository, layers, "squash")[6]
    for number, commits in layers.items():
        hosted.fix(number, top, commits=commits, headRefOid="f" * 40, additions=2)
    refusal = "its base cannot be told, as the clone lacks refs/pull/*"
    assert results(settings) == {2: refusal, 4: refusal, 6: ["6.py"]}


@pytest.mark.parametrize("way", ["merge", "squash"])
def test_a_pull_request_that_lists_those_below_it(hosted, repository, settings, layers, way):
    """So it is when each is turned to the main line before the merge."""
    landed = land(repository, layers, way)
    top = repository.git("rev-parse", "HEAD")
    listed = []
    for number, commits in layers.items():
        listed = listed + commits
        hosted.fix(
            number, top if way == "merge" else landed[number], head=listed[-1], commits=listed
        )
    expected = {number: [f"{number}.py"] for number in NUMBERS}
    if way == "merge":
        expected |= dict.fromkeys((4, 6), "it holds the commits of #2 too")
    assert results(settings) == expected


def test_a_pull_request_that_was_first_merged_in_a_fork_is_no_stack(
    github, hosted, repository, settings, layers
):
    land(repository, layers, "merge")
    commits = [commit for number in NUMBERS for commit in layers[number]]
    hosted.fix(6, repository.git("rev-parse", "HEAD"), head=commits[-1], commits=commits)
    hosted.add_pull(1, commits[0], repository=github.host("me/fork", repository))
    (found,) = find(["acme/project"], None, Scope(pulls=[6]), settings).candidates
    assert found.reason == "waiting to be built"
