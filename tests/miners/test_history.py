from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import pytest

from bugquarry.errors import InputError, UsageError
from bugquarry.git import Tree
from bugquarry.settings import Settings
from miners.clones.opening import open_repo, open_source
from miners.history import find_fixes
from miners.sources import Scope, find
from tests.support import Repository


def fixes(source, settings, **scope):
    return find_fixes(open_source(str(source), settings), **scope)


def test_squashes_merges_and_plain_commits(repository, settings):
    root = repository.commit("Start", {"a.py": "0"})
    squash = repository.commit("Fix a (#1)", {"a.py": "1"})
    repository.git("switch", "--create", "topic")
    repository.commit("Half\n\nFixes #2", {"b.py": "1"})
    repository.commit("Whole", {"b.py": "2"})
    repository.git("switch", "main")
    plain = repository.commit("Fix a again", {"a.py": "2"})
    repository.git("merge", "topic", "--message", "Merge pull request #3 from x/topic")
    found = fixes(repository.path, settings)
    assert [(fix.instance_id, fix.base_commit) for fix in found] == [
        ("local__project-3", plain),
        (f"local__project-{plain[:12]}", squash),
        ("local__project-1", root),
    ]
    assert (found[0].issue_numbers, found[0].problem_statement) == (
        [2],
        "Half\n\nFixes #2\n\nWhole",
    )
    assert fixes(repository.path, settings, limit=2) == found[:2]
    assert fixes(repository.path, settings, pulls=[1]) == found[2:]
    assert fixes(repository.path, settings, since=found[1].merged_at) == found[:2]


def test_both_sides_of_a_pull_are_main_line(repository, settings):
    repository.commit("Start", {"a.py": "0"})
    repository.git("switch", "--create", "theirs")
    repository.commit("Theirs", {"b.py": "1"})
    repository.git("switch", "main")
    repository.commit("Ours", {"a.py": "1"})
    repository.git("merge", "theirs", "--message", "Merge branch 'main' of example.invalid:x/y")
    assert [fix.problem_statement for fix in fixes(repository.path, settings)] == ["Ours", "Theirs"]


def test_a_repeated_number_stays_with_its_first_commit(repository, settings):
    commits = [repository.commit("Fix (#1)", {"a.py": str(n)}) for n in range(3)]
    ids = [fix.instance_id for fix in fixes(repository.path, settings)]
    assert ids == [f"local__project-{commits[2][:12]}", "local__project-1"]


@pytest.mark.parametrize(
    "remote", ["git@github.com:acme/agent.git", "https://me:token@github.com/acme/agent/"]
)
def test_a_github_remote_names_the_repository(repository, settings, remote):
    repository.git("remote", "add", "origin", remote)
    assert open_source(str(repository.path), settings).repo == "acme/agent"


def test_a_pull_request_url_goes_through_the_mirror(tmp_path):
    Repository(tmp_path / "acme" / "agent")
    mirrored = Settings(clone_url=f"file://{tmp_path}/{{owner}}/{{name}}")
    clone = open_source("https://github.com/acme/agent/pull/7/files", mirrored)
    assert clone == ("acme/agent", tmp_path / "acme" / "agent", 7)
    with pytest.raises(UsageError, match="placeholders"):
        open_repo("acme/agent", Settings(clone_url="/mirror/{repo}"))


def test_a_url_is_fetched_and_its_password_is_not_kept(repository, settings, served):
    repository.commit("Start", {"a.py": "0"})
    repository.commit("One", {"a.py": "1"})
    url = served(repository).replace("//", "//me:secret@")
    assert [fix.repo for fix in fixes(url, settings)] == ["local/project"]
    repository.commit("Two", {"a.py": "2"})
    served(repository)
    assert len(fixes(url, settings)) == 2
    kept = (file.read_bytes() for file in settings.home.rglob("*") if file.is_file())
    assert not any(b"secret" in content for content in kept)


@pytest.mark.parametrize(
    "address",
    [
        "http://{}/a.git?token=hunter22",
        "http://{}/token-hunter22/a.git",
        "ftp://me:hunter22@{}/a.git",
        "HTTP://me:hunter22@{}/a",
    ],
)
@pytest.mark.parametrize("as_mirror", [False, True])
def test_a_secret_in_an_address_is_neither_said_nor_kept(tmp_path, archive, address, as_mirror):
    url = address.format(archive.url.removeprefix("http://"))
    settings = Settings(home=tmp_path / "home", **({"clone_url": url} if as_mirror else {}))
    (problem,) = find(["acme/a" if as_mirror else url], None, Scope(), settings).problems
    assert "cannot be fetched" in problem
    assert "hunter22" not in problem
    for path in settings.home.rglob("*"):
        assert "hunter22" not in path.name
        assert path.is_dir() or b"hunter22" not in path.read_bytes()


def test_a_commit_dated_in_milliseconds_has_its_date(repository, settings):
    start = repository.commit("Start", {"a.py": "0"})
    tree = repository.git("rev-parse", "HEAD^{tree}")
    person = "Test <test@example.invalid> 1741000000000 +0000"
    text = f"tree {tree}\nparent {start}\nauthor {person}\ncommitter {person}\n\nMend\n"
    odd = repository.git("hash-object", "-t", "commit", "-w", "--stdin", stdin=text.encode())
    repository.git("update-ref", "HEAD", odd)
    repository.commit("Later", {"a.py": "1"})
    dates = [fix.merged_at.date().isoformat() for fix in fixes(repository.path, settings)]
    assert dates == ["2025-03-03", "2025-03-03"]
    assert Tree(repository.path, odd).date.date().isoformat() == "2025-03-03"


@pytest.fixture
def served(tmp_path):
    server = ThreadingHTTPServer(
        ("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)
    )
    Thread(target=server.serve_forever, daemon=True).start()

    def publish(repository):
        repository.git("push", "--quiet", "--mirror", str(bare))
        repository.git("--git-dir", str(bare), "update-server-info")
        return f"http://127.0.0.1:{server.server_port}/project.git"

    bare = tmp_path / "project.git"
    Repository(tmp_path / "maker").git("init", "--bare", "--initial-branch=main", str(bare))
    yield publish
    server.shutdown()
    server.server_close()


def test_unusable_sources_are_named(repository, settings, tmp_path):
    with pytest.raises(InputError, match="project is empty"):
        fixes(repository.path, settings)
    repository.commit("Start", {"inner/a.py": "0"})
    repository.commit("More", {"inner/a.py": "1"})
    repository.git("clone", "--depth=1", f"file://{repository.path}", str(tmp_path / "cut"))
    with pytest.raises(InputError, match=r"cut is a shallow clone.*--unshallow"):
        fixes(tmp_path / "cut", settings)
    with pytest.raises(InputError, match="inner is not a git repository"):
        fixes(repository.path / "inner", settings)
    with pytest.raises(InputError, match="nowhere does not exist"):
        fixes(tmp_path / "nowhere", settings)


def test_a_named_commit_is_the_same_candidate_as_in_history_or_lies_on_any_branch(
    repository, settings
):
    root = repository.commit("Start", {"a.py": "0"})
    landed = repository.commit("Fix a (#1)", {"a.py": "1"})
    repository.git("switch", "--create", "maintenance")
    aside = repository.commit("Fix b", {"b.py": "1"})
    repository.git("switch", "main")

    def named(*commits):
        return find([str(repository.path)], None, Scope(commits=commits), settings)

    first, second = named(landed[:7].upper(), aside, landed).candidates
    assert [first] == fixes(repository.path, settings)
    assert (second.base_commit, second.fix_commit) == (landed, aside)
    for wrong in (root, "f" * 40, "--all"):
        assert named(wrong).incomplete
