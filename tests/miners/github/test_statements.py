"""A local clone with a remote on GitHub."""

from functools import partial

import pytest

from bugquarry.records import Outcome, Result
from bugquarry.settings import Settings
from miners.clones.opening import github_remotes, open_source
from miners.github.client import GitHub
from miners.sources import Scope, find
from tests.stand_ins.github import TOKEN, connection, failing
from verifier.queue.enqueue import enqueue_findings, needing_statements
from warehouse import queries, spool


@pytest.fixture
def with_token(github, settings):
    return Settings(home=settings.home, clone_url="/nowhere", **github.settings)


@pytest.fixture
def hosted(github, repository):
    """Oldest first: a squash, a pull request with no issue, one with no number, unpushed work."""

    def commit(message, name):
        files = {f"{name}.py": f"{name} = 1\n", f"tests/test_{name}.py": "def test_it(): ...\n"}
        return repository.commit(message, files)

    repository.commit("Start", {"main.py": ""})
    hosted = github.host("acme/project", repository)
    hosted.fix(2, commit("Fix a (#2)", "a"), "A breaks")
    hosted.add_pull(3, commit("Fix b (#3)", "b"), body="B broke")
    hosted.fix(5, commit("Fix c", "c"), "C breaks")
    commit("Fix d (#2)", "d")
    return hosted


STATEMENTS = ["Fix d (#2)", "Issue 4\n\nC breaks", "Change 3\n\nB broke", "Issue 1\n\nA breaks"]


def mined(repository, settings, to_look_up=list):
    return find([str(repository.path)], None, Scope(), settings, to_look_up)


def taken_in(repository, settings, retry=()):
    to_look_up = partial(needing_statements, retry=retry, home=settings.home)
    return enqueue_findings(mined(repository, settings, to_look_up), retry, settings)


def contents(folder):
    return {file: file.read_bytes() for file in folder.rglob("*") if file.is_file()}


@pytest.mark.parametrize(
    "url",
    [
        "https://github.com/acme/project",
        "https://me:password@github.com/acme/project.git",
        "git@github.com:acme/project.git",
        "git@github.com-work:acme/project.git",
        "ssh://git@github.com/acme/project.git",
        "ssh://git@ssh.github.com:443/acme/project.git",
    ],
)
def test_each_form_of_remote_is_known(repository, settings, url):
    repository.git("remote", "add", "origin", "https://github.com.example.invalid/other/project")
    repository.git("remote", "add", "upstream", url)
    assert github_remotes(open_source(str(repository.path), settings)) == ["acme/project"]


@pytest.mark.parametrize(
    "remotes",
    [
        {"origin": "acme/project"},
        {"origin": "me/fork"},
        {"origin": "me/gone", "upstream": "acme/project"},
    ],
)
def test_only_the_statements_change(github, hosted, repository, settings, with_token, remotes):
    github.host("me/fork", repository, isFork=True, parent=hosted)
    for remote, name in remotes.items():
        repository.git("remote", "add", remote, f"git@github.com:{name}.git")
    before = contents(repository.path)
    plain = mined(repository, settings).candidates
    improved = mined(repository, with_token)
    assert [each.problem_statement for each in improved.candidates] == STATEMENTS
    same = {"instance_id", "repo", "base_commit", "fix_commit", "clone", "outcome"}
    for one, other in zip(plain, improved.candidates, strict=True):
        assert one.model_dump(include=same) == other.model_dump(include=same)
    assert (improved.problems, contents(repository.path)) == ([], before)


def test_a_part_of_a_pull_request_does_not_get_its_issue(hosted, repository, with_token):
    repository.git("remote", "add", "origin", "https://github.com/acme/project")
    series = [repository.commit(f"Step {n}", {"e.py": f"e = {n}\n"}) for n in (1, 2)]
    hosted.fix(7, series[-1], commits=series)
    found = mined(repository, with_token).candidates
    assert [each.problem_statement for each in found] == ["Step 2", "Step 1", *STATEMENTS]


def test_a_squash_that_renames_a_file_is_known_by_its_size(hosted, repository, with_token):
    repository.git("remote", "add", "origin", "https://github.com/acme/project")
    code = "".join(f"e{n} = 1\n" for n in range(50))
    repository.commit("Add e", {"e.py": code})
    squash = repository.commit("Move e", {"e.py": None, "f.py": f"{code}f = 1\n"})
    unfetched = hosted.commit(squash) | {"oid": "f" * 40, "message": "Try this"}
    hosted.fix(7, squash, "E breaks", headRefOid=unfetched["oid"], additions=1)
    hosted.pulls[7]["commits"] = connection([{"commit": unfetched}])
    assert mined(repository, with_token).candidates[0].problem_statement == "Issue 6\n\nE breaks"


@pytest.mark.parametrize("broken", ["issue", "pull request"])
def test_one_that_cannot_be_read_is_named_and_costs_no_other(
    hosted, repository, with_token, monkeypatch, messages, broken
):
    monkeypatch.setattr("miners.sources.GitHub", partial(GitHub, sleep=lambda _: None))
    repository.git("remote", "add", "origin", "https://github.com/acme/project")
    if broken == "issue":
        hosted.issues[1]["userContentEdits"] = failing
    else:
        hosted.pulls[2]["closingIssuesReferences"] = failing
    found = mined(repository, with_token).candidates
    assert [each.problem_statement for each in found] == [*STATEMENTS[:-1], "Fix a (#2)"]
    assert any("request 2 cannot be read" in message for message in messages)


def test_a_refused_token_is_named_and_the_clone_is_still_mined(hosted, repository, github):
    repository.git("remote", "add", "origin", "https://github.com/acme/project")
    findings = mined(repository, Settings(**github.settings | {"github_token": f"{TOKEN}old"}))
    assert [each.statement_source for each in findings.candidates] == ["commit_message"] * 4
    assert "refuses the token" in findings.problems[0]


def test_a_home_gains_statements_once(github, hosted, repository, settings, with_token):
    repository.git("remote", "add", "origin", "https://github.com/acme/project")
    first = taken_in(repository, settings)
    ended = [first[0].ended(Outcome.FILTERED, "unfit"), first[-1].ended(Outcome.VERIFIED, "proved")]
    spool.put(settings.home, [Result(candidate=each) for each in ended])
    for asks in (True, False):
        github.requests.clear()
        taken = taken_in(repository, with_token)
        assert [c.instance_id for c in taken] == [c.instance_id for c in first]
        assert [c.problem_statement for c in taken] == [*STATEMENTS[:-1], "Fix a (#2)"]
        assert bool(github.requests) == asks
    assert queries.ask(settings.home, "SELECT count(*) FROM candidates").rows == [(4,)]
    retried = taken_in(repository, with_token, [Outcome.VERIFIED])
    assert retried[-1].problem_statement == STATEMENTS[-1]


def test_a_fork_keeps_its_ids_beside_its_parent(github, hosted, repository, with_token):
    github.host("me/fork", repository, isFork=True, parent=hosted)
    repository.git("remote", "add", "origin", "https://github.com/me/fork")
    mirrored = Settings(home=with_token.home, clone_url=str(repository.path), **github.settings)
    enqueue_findings(find(["acme/project"], None, Scope(), mirrored), [], mirrored)
    taken = taken_in(repository, with_token)
    assert [(each.instance_id, each.reason) for each in taken[-2:]] == [
        ("me__fork-3", "waiting to be built"),
        ("me__fork-2", "it repeats the fix of acme__project-2"),
    ]
