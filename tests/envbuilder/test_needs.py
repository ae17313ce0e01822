"""The services, the programs and the submodules that tests need."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bugquarry.errors import InputError
from bugquarry.settings import Settings
from envbuilder.build.needs import job_for_services, packages_for_programs
from envbuilder.ci.configs import jobs_with_services
from envbuilder.ci.services import Service, read_services
from envbuilder.docker import recipe
from envbuilder.docker.other_repos import find_submodules
from miners.clones.opening import open_dependency, open_repo
from tests.stand_ins.github_git import GitHost
from tests.support import Repository

GITHUB = """
jobs:
  test:
    services:
      db: {image: "postgres:${{ matrix.pg }}", env: {POSTGRES_USER: app}, ports: [5432/tcp]}
      mail: {image: mailhog/mailhog}
    env: {DATABASE_URL: "postgres://me:pw@localhost:${{ job.services.db.ports[5432] }}/shop"}
    steps: [{run: "psql -c 'CREATE DATABASE more;'"}]
"""
COMPOSE = """
services:
  store:
    image: docker.io/library/postgres:16-alpine
    environment: ["POSTGRES_DB=${NAME:-shop}", 'POSTGRES_USER=a"; DROP']
    ports: ["127.0.0.1:${PORT:-5544}:5432"]
  cache: {image: redis, command: [redis-server, --requirepass, sesame]}
"""
IN_COMPOSE = [
    Service(kind="postgres", port=5544, host="store", databases=["shop"]),
    Service(kind="redis", port=6379, host="cache", password="sesame"),
]


@pytest.mark.parametrize(
    ("files", "services"),
    [
        (
            {".github/workflows/ci.yml": GITHUB},
            [Service(kind="postgres", port=5432, users=["app", "me"], databases=["more", "shop"])],
        ),
        ({"tests/docker-compose.yml": COMPOSE}, IN_COMPOSE),
        ({".travis.yml": "services: redis-server"}, [Service(kind="redis", port=6379)]),
        (
            {".gitlab-ci.yml": "services: [{name: 'postgres:12', alias: db}, docker]"},
            [Service(kind="postgres", port=5432, host="db")],
        ),
    ],
)
def test_services_are_read_from_ci_and_from_compose(repository, files, services):
    assert jobs_with_services(repository.tree(files))[0].services == services


KEYS = st.sampled_from(["image", "ports", "env", "command", "alias", "published", "redis"])
TEXTS = st.sampled_from(["postgres", "redis", "1:5432", "99999:6379", "a\nb"]) | st.text()
YAML = st.recursive(TEXTS, lambda inner: st.lists(inner) | st.dictionaries(KEYS, inner))


@given(YAML)
def test_any_yaml_gives_services_that_are_safe_to_start(declared):
    for service in read_services(declared, by_name=True):
        assert 1024 <= service.port <= 65535 and service.host.split() == [service.host]


def services_for(log, tree):
    return job_for_services(log, tree).services


def test_a_service_is_started_only_where_a_test_cannot_reach_it(repository):
    bare = repository.tree({"a": ""})
    assert services_for("redis.ConnectionError: Connection refused", bare)[0].port == 6379
    assert services_for("Connection refused (os error 111)", bare) == []
    no_address = "Error 99 connecting to localhost:6379. Cannot assign requested address."
    no_socket = 'connection to server on socket "/var/run/postgresql/.s.PGSQL.5432" failed: No such'
    assert [services_for(log, bare)[0].port for log in (no_address, no_socket)] == [6379, 5432]
    tree = repository.tree({"compose.yaml": COMPOSE})
    assert services_for("Connection refused (os error 111)", tree) == IN_COMPOSE
    assert services_for("Skipped: PostgreSQL is not running", tree) == IN_COMPOSE
    assert services_for("assert 'postgres' == 'mysql'", tree) == []


@pytest.mark.parametrize(
    ("log", "packages"),
    [
        ("E   FileNotFoundError: [Errno 2] No such file or directory: 'hg'", ["mercurial"]),
        ("/bin/sh: 1: dot: not found\nbash: jq: command not found", ["graphviz", "jq"]),
        ("Skipped: requires zsh\nSkipped: gpg executable not found", ["gnupg", "zsh"]),
        ("FAILED tests/test_ui.py::test_pager[text0-%20less%20]\nassert '' == 'a'", ["less"]),
        ("config file not found\nno node here\nsh: unheard-of: not found", []),
        (
            "/usr/bin/env: 'node': No such file\nenv: \u2018zsh\u2019: No such file",
            ["nodejs", "zsh"],
        ),
    ],
)
def test_a_missing_program_is_installed(log, packages):
    assert packages_for_programs(log, "acme/app") == packages


@pytest.mark.parametrize(
    ("program", "repo", "packages"),
    [
        ("rg", "acme/RipGrep", []),
        ("fish", "acme/fish-shell", []),
        ("git-lfs", "acme/git-lfs", []),
        ("rg", "acme/ripgrep-all", ["ripgrep"]),
        ("gpg", "acme/python-gnupg", ["gnupg"]),
        ("git-lfs", "acme/git-cli", ["git-lfs"]),
    ],
)
def test_a_wrapper_gets_its_program_and_the_program_never_does(program, repo, packages):
    assert packages_for_programs(f"sh: 1: {program}: not found", repo) == packages


def test_submodules_are_found_and_those_that_cannot_be_had_are_named(repository, tmp_path):
    library = Repository(tmp_path / "mirror/acme/library")
    commit = library.commit("Start", {"a": ""})
    urls = {
        "vendor/a b": "../library.git",
        "docs/theme": "https://github.com/acme/library",
        "elsewhere": "https://example.invalid/acme/library",
        "itself": "https://github.com/Acme/App",
        "gone": "git@github.com:acme/gone.git",
    }
    text = "".join(f'[submodule "{p}"]\npath = {p}\nurl = {url}\n' for p, url in urls.items())
    tree = repository.tree({".gitmodules": text})
    for path in urls:
        repository.git("update-index", "--add", "--cacheinfo", f"160000,{commit},{path}")
    repository.git("commit", "--quiet", "--message", "Add submodules")
    tree = type(tree)(tree.clone, repository.git("rev-parse", "HEAD"))
    settings = Settings(clone_url=str(tmp_path / "mirror/{owner}/{name}"))
    found = find_submodules(tree, "acme/app", lambda *asked: open_dependency(settings, *asked))
    assert found.commits == [("acme/library", commit)]
    assert [problem.split()[2] for problem in found.problems] == ["elsewhere", "gone", "itself"]

    layer = recipe.Layer(name="task", script="true", other_commits=tuple(found.commits))
    made = recipe.Recipe(base="base", platform="linux/amd64", layers=(layer,))
    assert recipe.parse(recipe.render(made)) == made


def test_a_project_cannot_have_a_private_repository_put_into_its_image(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / ".netrc").write_text("default login x-access-token password token-of-the-user")
    commit = Repository(tmp_path / "served/secret").commit("Start", {"a": ""})
    with GitHost(tmp_path / "served", "x-access-token:token-of-the-user") as host:
        settings = Settings(
            home=tmp_path / "home",
            clone_url=f"{host.url}/{{name}}",
            github_graphql_url=f"{host.url}/graphql",
            github_token="token-of-the-user",
        )
        host.private = True
        assert open_repo("acme/secret", settings).path.is_dir()
        with pytest.raises(InputError, match="cannot be fetched"):
            open_dependency(settings, "acme/secret", commit)
        host.private = False
        assert open_dependency(settings, "acme/secret", commit).is_dir()
