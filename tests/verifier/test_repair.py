"""Environments that defeat the rules, with a scripted model and real Docker."""

import pytest

from bugquarry.progress import AttemptLog
from envbuilder.docker.gc import discard
from tests.stand_ins.model import calls
from tests.support import attempt_with, manifest, variables
from verifier.tasks.images import restore_image
from verifier.tasks.recheck import HOLDS, check_one_round

pytestmark = [pytest.mark.docker, pytest.mark.system]

CODE = "open('/etc/kit.conf').close()\nA, B = %d, %d\n"
TEST = "import kit\n\ndef test_it():\n    assert kit.%s\n"
SCRIPT, TRIED = "touch /etc/kit.conf", "touch /etc/tried"


@pytest.fixture
def kit(repository):
    files = {"kit/__init__.py": CODE % (0, 0), "tests/test_kit.py": TEST % "__name__"}
    repository.commit("Start", files | {"pyproject.toml": manifest("kit")})
    return repository


def test_a_repair_builds_from_clean_spares_the_source_and_serves_other_fixes(docker, model, kit):
    first = kit.fix({"kit/__init__.py": CODE % (1, 0), "tests/test_a.py": TEST % "A"})
    model.turns = [
        calls("run", command=f"{TRIED}; head -1 kit/__init__.py; ls /sys/class/net"),
        calls("run", command="uv pip install tomli-w && ls /etc/tried", online=True),
        calls("build", script="sed -i 1d kit/__init__.py; touch conftest.py"),
        calls("build", packages=["kit"]),
        calls("build", script=SCRIPT, packages=["idna==3.11"]),
    ]
    task = attempt_with(docker, model, first).task
    read, online, edited, installed = model.told()
    assert "/etc/kit.conf" in read and "eth" not in read
    assert online.startswith("Exit status 0")
    assert "idna==3.11" in task.dockerfile  # It is younger than the commit.
    assert "may not change the project's source or tests: conftest.py kit/__init__.py" in edited
    assert "kit is the project" in installed
    assert SCRIPT in task.dockerfile and TRIED not in task.dockerfile

    assert discard(docker, [task.image])
    restore_image(docker, task, task.dockerfile, lambda: kit.path)
    assert check_one_round(docker, task, task.image, AttemptLog("")) == HOLDS

    second = kit.fix({"kit/__init__.py": CODE % (1, 1), "tests/test_b.py": TEST % "B"})
    assert attempt_with(docker, None, second).task.environment_setup_commit == first.fix_commit


@pytest.mark.slow
def test_what_rules_left_is_taken_up_once_when_a_model_comes(
    bugquarry, model, kit, shared_layers, clean_up
):
    kit.commit("Mend A (#1)", {"kit/__init__.py": CODE % (1, 0), "tests/test_a.py": TEST % "A"})
    kit.commit("Mend B (#2)", {"kit/__init__.py": CODE % (1, 1)})
    mine = ("mine", kit.path, "--pr", 1, "--pr", 2, "--workers", 1)
    assert bugquarry.json(*mine)["outcomes"] == {"env_failed": 1, "needs_test": 1}
    assert bugquarry.json(*mine)["attempted"] == 0

    model.turns = [calls("build", script=SCRIPT)]
    summary = bugquarry.json(*mine, **variables(**model.settings))
    assert summary["outcomes"] == {"needs_test": 1, "verified": 1}
    assert "the model gave up: No idea." in bugquarry.json("show", "2")["reason"]
    purposes = bugquarry.json("sql", "SELECT purpose FROM llm_calls ORDER BY 1")
    assert [row["purpose"] for row in purposes].count("repair") == 1
    assert bugquarry.json(*mine, **variables(**model.settings))["attempted"] == 0
