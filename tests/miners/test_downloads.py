"""Real git against a host on loopback that treats logins as GitHub does."""

import base64
from contextlib import suppress
from pathlib import Path

import pytest

from bugquarry.errors import InputError
from bugquarry.git import git, resolve_commit
from bugquarry.records import Outcome
from bugquarry.settings import Settings
from miners.clones.opening import fetch_pull, newest_files, open_repo, open_source
from miners.clones.remote import Throttled, _github_origin
from miners.sources import Scope, find
from tests.stand_ins.github import TOKEN
from tests.stand_ins.github_git import GitHost
from verifier.queue.triaging import triage_with_time

LOGIN = f"x-access-token:{TOKEN}"


@pytest.fixture
def host(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(tmp_path / "gitconfig"))
    repository.commit("Start", {"a.py": ""})
    with GitHost(tmp_path, LOGIN, "me:hunter/22", "hunter22xyz:") as host:
        yield host


@pytest.fixture
def elsewhere(tmp_path):
    with GitHost(tmp_path) as host:
        yield host


@pytest.fixture
def settings(host, tmp_path):
    return Settings(
        home=tmp_path / "home",
        clone_url=f"{host.url}/{{owner}}/{{name}}",
        github_graphql_url=f"{host.url}/api/graphql",
        github_token=TOKEN,
    )


def changed(settings, **changes):
    return Settings(**settings.model_dump() | changes)


def watch_command_lines(host):
    """Return a list that gains the command line of each git that is talking to the host."""
    seen = []

    def look():
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if host.url.encode() in (process / "environ").read_bytes():
                    seen.append((process / "cmdline").read_text())

    if not Path("/proc/self").exists():
        pytest.skip("it reads command lines from /proc")
    host.on_request = look
    return seen


def stored_in(folder):
    return b"".join(file.read_bytes() for file in folder.rglob("*") if file.is_file())


@pytest.mark.parametrize(
    ("api", "origin"),
    [
        ("https://api.github.com/graphql", "https://github.com"),
        ("https://api.acme.ghe.com/graphql", "https://acme.ghe.com"),
        ("https://api.example.invalid:443/api/graphql", "https://api.example.invalid"),
    ],
)
def test_the_token_belongs_to_the_host_of_the_api(api, origin):
    assert _github_origin(Settings(github_graphql_url=api)) == origin


def test_every_download_carries_the_token_and_none_shows_it(host, settings, repository):
    host.throttling = "packet"
    seen = watch_command_lines(host)
    clone = open_repo("acme/project", settings)
    repository.git("update-ref", "refs/pull/1/head", "HEAD")
    fetch_pull(clone, 1, settings)
    fetch_pull(clone, 2, settings)
    with newest_files("acme/project", settings) as tree:
        assert tree.commit == resolve_commit(clone.path, "refs/pull/1/head")
    assert set(host.logins) == {LOGIN}
    assert any("remote-http" in line for line in seen)
    for secret in (TOKEN, base64.b64encode(LOGIN.encode()).decode()):
        assert secret not in "".join(seen)
        assert secret.encode() not in stored_in(settings.home)


@pytest.mark.parametrize("way", ["source", "mirror", "redirect", "insteadOf"])
def test_no_other_host_gets_the_token(host, elsewhere, settings, tmp_path, way):
    source = f"{elsewhere.url}/project" if way == "source" else "acme/project"
    config = f'[http "{host.url}/acme/project"]\nfollowRedirects = true\n'
    if way == "mirror":
        settings = changed(settings, clone_url=f"{elsewhere.url}/{{name}}")
    elif way == "redirect":
        host.moved["project"] = f"{elsewhere.url}/project"
    elif way == "insteadOf":
        config += f'[url "{elsewhere.url}"]\ninsteadOf = {host.url}\n'
    (tmp_path / "gitconfig").write_text(config)
    assert resolve_commit(open_source(source, settings).path, "HEAD")
    assert set(elsewhere.logins) == {None}


def test_a_renamed_private_repository_is_followed_with_the_token(host, settings):
    host.private = True
    host.moved["former"] = f"{host.url}/acme/project"
    assert resolve_commit(open_repo("acme/former", settings).path, "HEAD")


@pytest.mark.parametrize("secret", ["me:hunter%2F22@{}", "hunter22xyz@{}", "{}/token-hunter22/a"])
def test_a_secret_in_an_address_is_on_no_command_line(host, settings, tmp_path, secret):
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file {tmp_path}/kept\n")
    host.private = "@" in secret
    settings = changed(settings, github_graphql_url="https://api.example.invalid/graphql")
    seen = watch_command_lines(host)
    url = f"http://{secret.format(host.url.removeprefix('http://'))}/acme/project"
    assert resolve_commit(open_source(url, settings).path, "HEAD")
    assert any("remote-http" in line for line in seen)
    assert [line for line in seen if "hunter" in line] == []
    assert b"hunter" not in stored_in(settings.home)
    assert not (tmp_path / "kept").exists()


def test_an_expired_token_is_named_and_public_repositories_stay(host, settings, messages):
    settings = changed(settings, github_token="ghp_expired0123456789")
    assert resolve_commit(open_repo("acme/project", settings).path, "HEAD")
    assert sum("refuses GITHUB_TOKEN" in message for message in messages) == 1
    host.private = True
    with pytest.raises(InputError, match="refuses GITHUB_TOKEN"):
        open_repo("other/project", settings)


def test_gits_own_login_outlives_a_refused_token(host, settings, tmp_path):
    kept = tmp_path / "kept"
    kept.write_text(host.url.replace("//", "//me:hunter%2f22@") + "\n")
    (tmp_path / "gitconfig").write_text(f"[credential]\nhelper = store --file {kept}\n")
    host.private = True
    settings = changed(settings, github_token="ghp_expired0123456789")
    assert resolve_commit(open_repo("acme/project", settings).path, "HEAD")


def test_the_token_is_not_blamed_for_a_mirror_that_git_chose(host, settings, tmp_path, messages):
    with GitHost(tmp_path, "me:hunter22") as mirror:
        mirror.private = True
        kept = tmp_path / "kept"
        kept.write_text(mirror.url.replace("//", "//me:hunter22@") + "\n")
        (tmp_path / "gitconfig").write_text(
            f"[credential]\nhelper = store --file {kept}\n"
            f'[url "{mirror.url}"]\ninsteadOf = {host.url}\n'
        )
        assert resolve_commit(open_repo("acme/project", settings).path, "HEAD")
    assert [message for message in messages if "GITHUB_TOKEN" in message] == []


def test_a_login_from_gits_own_rewriting_is_on_no_command_line(host, settings, tmp_path):
    own = host.url.replace("//", "//hunter22xyz:@")
    (tmp_path / "gitconfig").write_text(f'[url "{own}"]\ninsteadOf = {host.url}\n')
    seen = watch_command_lines(host)
    assert resolve_commit(open_repo("acme/project", settings).path, "HEAD")
    assert any("remote-http" in line for line in seen)
    assert [line for line in seen if "hunter" in line] == []


@pytest.mark.parametrize("throttling", ["packet", 401, 429])
def test_throttling_blames_no_repository_and_passes(host, settings, repository, throttling):
    settings = changed(settings, github_token=None)
    fix = repository.fix({"a.py": "x = 1\n"}).but(repo="acme/project", clone="")
    host.throttling = throttling
    with pytest.raises(Throttled, match="Set GITHUB_TOKEN, or try again later"):
        open_repo("acme/project", settings)
    assert triage_with_time(fix, settings).candidate.outcome == Outcome.PENDING
    findings = find(["acme/project"], None, Scope(), settings)
    assert (findings.incomplete, findings.candidates) == (True, [])
    host.throttling = None
    assert len(find(["acme/project"], None, Scope(), settings).candidates) == 1


def test_refs_that_would_clash_as_files_keep_their_commits(host, settings, repository):
    repository.git("branch", "old")
    open_repo("acme/project", settings)
    repository.git("branch", "--delete", "old")
    tips = []
    for name in ("heads/old/again", "heads/Fix", "heads/fix", "heads/FIX/a", "tags/V1", "tags/v1"):
        tips.append(repository.git("commit-tree", "-m", name, "HEAD^{tree}"))
        with (repository.path / ".git/packed-refs").open("a") as packed:
            packed.write(f"{tips[-1]} refs/{name}\n")
    clone = open_repo("acme/project", settings).path
    names = git(clone, "for-each-ref", "--format=%(refname:short)", "refs/heads", "refs/tags")
    assert names.split() == [b"FIX/a", b"main", b"old", b"V1"]
    assert set(tips) <= set(git(clone, "rev-list", "--all").decode().split())
