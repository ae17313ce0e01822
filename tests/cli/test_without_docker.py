import json
import subprocess
import sys
from itertools import pairwise

import pytest

from tests.support import NO_DOCKER, verified
from warehouse import spool


@pytest.mark.system
def test_bad_input_is_named_and_the_rest_waits_for_docker(bugquarry, repository, tmp_path):
    base = repository.commit("Start", {"a.py": "x = 0\n"})
    fix = repository.commit("Fix (#1)", {"a.py": "x = 1\n", "test_a.py": "def test_a(): ...\n"})
    repository.commit("Explain (#2)", {"README.md": "x"})
    row = {"repo": "acme/project", "base_commit": base, "fix_commit": fix}
    unknown = row | {"fix_commit": "f" * 40}
    pairs = tmp_path / "pairs.jsonl"
    pairs.write_text(f"{json.dumps(row)}\n{{oops\n{json.dumps(unknown)}\n")
    mirror = ("--clone-url", f"{tmp_path}/{{name}}")
    done = bugquarry(
        *("mine", bugquarry.folder, repository.path, "--pairs", pairs, *mirror, "--json"),
        status=1,
        PREFECT_API_URL="http://127.0.0.1:9/api",
        **NO_DOCKER,
    )
    causes = ["cwd is not a git repository", "line 2", f"no commit {'f' * 40}", "Docker is not"]
    for cause, line in zip(causes, done.stderr.splitlines(), strict=True):
        assert cause in line
    assert json.loads(done.stdout)["outcomes"] == {"pending": 1, "filtered": 2, "error": 1}
    query = "SELECT instance_id FROM candidates WHERE outcome = 'pending' ORDER BY 1"
    assert bugquarry.json("sql", query) == [{"instance_id": "local__project-1"}]
    assert bugquarry("mine", repository.path, "--no-build", **NO_DOCKER).stderr == ""


@pytest.mark.system
def test_two_fixes_that_name_one_pull_request_are_both_kept(bugquarry, repository, tmp_path):
    commits = [repository.commit("Fix (#7)", {"a.py": f"x = {n}\n"}) for n in range(3)]
    rows = (f"acme/project,{base},{fix}\n" for base, fix in pairwise(commits))
    (tmp_path / "p.csv").write_text("repo,base_commit,fix_commit\n" + "".join(rows))
    bugquarry("mine", "--pairs", tmp_path / "p.csv", "--clone-url", repository.path)
    ids = {row["instance_id"] for row in bugquarry.json("sql", "FROM candidates")}
    assert ids == {"acme__project-7", f"acme__project-{commits[2][:12]}"}


def test_looking_at_an_empty_home_creates_nothing(bugquarry):
    assert "Nothing is mined" in bugquarry("status").stdout
    assert "No candidate" in bugquarry("show", "x", status=1).stderr
    assert "no verified task" in bugquarry("release", status=1).stderr
    assert bugquarry.json("sql", "FROM tasks") == []
    assert list(bugquarry.folder.iterdir()) == []


def test_a_wrong_call_exits_2(bugquarry):
    assert "Name what to mine" in bugquarry("mine", status=2).stderr
    assert "env_failed" in bugquarry("mine", ".", "--retry", "broken", status=2).stderr
    assert "2025-01-31" in bugquarry("mine", ".", "--since", "May", status=2).stderr
    assert "BUGQUARRY_WORKERS" in bugquarry("status", status=2, BUGQUARRY_WORKERS="x").stderr


def test_mined_text_cannot_steer_the_terminal(bugquarry):
    spool.put(bugquarry.home, [verified(1)])
    for arguments in (("show", "1"), ("sql", "SELECT problem_statement, merged_at FROM tasks")):
        shown = bugquarry(*arguments).stdout
        assert "DROP TABLE tasks; -- [bold]" in shown
        assert "\x1b" not in shown


def test_status_says_how_to_publish_what_a_killed_run_verified(bugquarry):
    spool.put(bugquarry.home, [verified(1)])
    assert "Run `bugquarry release`" in bugquarry("status").stdout


def test_doctor_says_how_to_fix_docker(bugquarry):
    checks = {check["name"]: check for check in bugquarry.json("doctor", status=1, **NO_DOCKER)}
    assert checks["git"]["ok"]
    assert not checks["docker"]["ok"]
    assert "DOCKER_HOST" in checks["docker"]["detail"]


def test_the_command_starts_without_the_heavy_libraries():
    heavy = "{'prefect', 'duckdb', 'docker', 'pydantic'}"
    code = f"import sys, cli.main; print({heavy} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
