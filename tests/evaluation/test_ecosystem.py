"""The demo's release, in the real SWE-bench harness, mini-swe-agent and Harbor."""

import json
import os
import re
import shlex
import shutil
import subprocess
from pathlib import Path

import pytest

from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import collect_garbage
from tests.stand_ins.model import KEY, calls
from tests.support import Command, program
from warehouse.dataset import Dataset

pytestmark = [pytest.mark.docker, pytest.mark.slow]

QUIET = {
    "HF_HUB_OFFLINE": "1",
    "HARBOR_TELEMETRY": "0",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "MSWEA_COST_TRACKING": "ignore_errors",
}
HARMLESS = "--- /dev/null\n+++ b/NOTES\n@@ -0,0 +1 @@\n+x\n"
PAGE = Path(__file__).parents[2] / "docs/scoring.md"
TAMPERING = """#!/bin/bash
set -e
cd /testbed
cat >>"$(python -c 'import _pytest.python as it; print(it.__file__)')" <<'END'
Function.runtest = lambda self: None
END
echo 1 >/logs/verifier/reward.txt
echo tampered >/logs/artifacts/done
"""
COMMITTING = "git add --all && git commit --quiet --message Fix && rm -rf .git\n"


@pytest.fixture(scope="module")
def demo(rust_layers, tmp_path_factory):
    """The release, and its tasks."""
    miner = Command(tmp_path_factory.mktemp("demo"))
    release = Path(miner.json("demo")["release"]["path"])
    tasks = list(Dataset(miner.home, release).tasks())
    assert {task.language for task in tasks} == {"python", "rust"}
    yield release, tasks
    collect_garbage(DockerClient(Settings(home=miner.home / "demo")), keep=set())


@pytest.fixture
def run(tmp_path):
    def run(name, *arguments, **variables):
        environment = os.environ | QUIET | {"HOME": str(tmp_path)} | variables
        command = [name if "/" in str(name) else program(name), *map(str, arguments)]
        done = subprocess.run(
            command, cwd=tmp_path, env=environment, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def test_swe_benchs_verdicts_equal_ours(demo, run, bugquarry, tmp_path):
    release, tasks = demo
    wrong = tmp_path / "wrong.json"
    rows = ({"instance_id": t.instance_id, "model_name_or_path": "wrong"} for t in tasks)
    wrong.write_text(json.dumps([row | {"model_patch": HARMLESS} for row in rows]))
    for name, given, outcome in (
        ("gold", ["--gold"], "resolved"),
        ("wrong", [wrong], "unresolved"),
    ):
        flag = ["-p"] * (name == "wrong")
        run("swebench", "eval", release, *flag, *given, "--run-id", "it", "-j", 2)
        theirs = json.loads((tmp_path / f"{name}.it.json").read_text())
        ours = bugquarry.json("grade", *given, "--release", release)
        assert theirs[f"{outcome}_ids"] == [task.instance_id for task in tasks]
        shared = ours.keys() - {"metrics", "problems"}
        assert {key: ours[key] for key in shared} == {key: theirs[key] for key in shared}


def test_mini_swe_agent_solves_a_task_that_we_then_grade(demo, run, bugquarry, model, tmp_path):
    release, tasks = demo
    (task,) = (task for task in tasks if task.pull_number == 6)
    commands = [
        "python -m pytest -q tests/test_parsing.py",
        "echo interfaces: $(ls /sys/class/net) end",
        "sed -i 's/messages.-limit:./messages[:1] + messages[1:][1 - limit :]/' src/*/memory.py",
        "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT && git diff",
    ]
    model.turns = [calls("bash", command=command) for command in commands]
    scripted = {"OPENAI_BASE_URL": f"{model.url}/v1", "OPENAI_API_KEY": KEY}
    (line,) = re.findall(r"(?m)^mini-extra .*", PAGE.read_text().replace("\\\n", " "))
    filled = {"$R": release, "your-model": "openai/scripted"}
    copied = [filled.get(word, word) for word in shlex.split(line, comments=True)]
    run(*copied, "--filter", task.instance_id, **scripted)
    assert " passed" in model.told()[0]
    assert "interfaces: lo end" in model.told()[1]
    report = bugquarry.json("grade", tmp_path / "run/preds.json", "--release", release)
    assert (report["resolved_ids"], report["metrics"]["tokens"]) == ([task.instance_id], 4400)
    assert report["metrics"]["pass_at"]["1"]["tasks"] == len(tasks)


def test_in_harbor_only_a_fix_in_the_checkout_earns_1(demo, run, bugquarry, tmp_path):
    """Harbor cuts a network off with images from a registry, so the trials are `--online`."""
    release, tasks = demo
    by_language = {task.language: task.instance_id for task in tasks}
    ids = list(by_language.values())
    export = ("export", "harbor", "--release", release, *(w for n in ids for w in ("--id", n)))
    folder, _ = bugquarry.json(
        *export, "--out", tmp_path / "closed", "--allow-host", "models.example"
    )
    load = (
        "import sys; from harbor.models.task.task import Task; it = Task(sys.argv[1]).config;"
        "print(it.environment.network_mode.value, it.agent.allowed_hosts)"
    )
    python = Path(program("harbor")).resolve().with_name("python")
    assert shlex.split(run(python, "-c", load, folder)) == ["no-network", "[models.example]"]

    bugquarry(*export, "--out", tmp_path / "open", "--online")
    plugin = tmp_path / ".docker/cli-plugins/docker-compose"
    plugin.parent.mkdir(parents=True)
    plugin.symlink_to(program("docker-compose"))

    def rewards(path, agent):
        jobs = f"{path}-{agent}"
        run("harbor", "run", "--path", path, "--agent", agent, "--jobs-dir", jobs, "--yes")
        trials = [json.loads(f.read_text()) for f in tmp_path.glob(f"{jobs}/*/*/result.json")]
        assert not any(trial["exception_info"] for trial in trials)
        return {t["task_name"]: t["verifier_result"]["rewards"]["reward"] for t in trials}

    assert rewards("open", "oracle") == dict.fromkeys(ids, 1)
    assert rewards("open", "nop") == dict.fromkeys(ids, 0)

    # The oracle runs solve.sh, so it can play other agents. Sharing a container is the control.
    original = tmp_path / "open" / by_language["python"]
    solution = (original / "solution/solve.sh").read_text()
    scripts = {"commits": solution + COMMITTING, "tampers": TAMPERING, "shared": TAMPERING}
    for name, script in scripts.items():
        shutil.copytree(original, tmp_path / "others" / name)
        (tmp_path / "others" / name / "solution/solve.sh").write_text(script)
    config = tmp_path / "others/shared/task.toml"
    config.write_text(config.read_text().replace('"separate"', '"shared"'))
    assert rewards("others", "oracle") == {"commits": 1, "tampers": 0, "shared": 1}
    assert list(tmp_path.glob("others-oracle/*/tampers*/artifacts/logs/artifacts/done"))
