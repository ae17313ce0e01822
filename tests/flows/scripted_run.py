"""Runs `mine` on a real Prefect server and a scripted engine, and prints what the server has seen.

It is a program of its own, as Prefect reads its settings when it is imported.
"""

import json
import sys
import threading
import time
from collections import Counter
from contextlib import contextmanager
from pathlib import Path

import pytest

from bugquarry.errors import TransientError
from bugquarry.settings import Settings
from flows.runtime.command_server import prefect_for_command
from tests.stand_ins.model import ModelServer
from tests.stand_ins.scripted_docker import FAILED, PASSED, Kit, ScriptedDocker, script_installs
from tests.support import Repository
from tests.ui import ENDED, until

REPOSITORIES = ("good", "weak", "shaky", "down")


class Overlaps:
    """The most callers that were inside at once."""

    def __init__(self):
        self.lock = threading.Lock()
        self.now = Counter()
        self.most = Counter()

    @contextmanager
    def inside(self, what):
        with self.lock:
            self.now[what] += 1
            self.most[what] = max(self.most[what], self.now[what])
        time.sleep(0.1)
        try:
            yield
        finally:
            with self.lock:
                self.now[what] -= 1


overlaps = Overlaps()
failures = Counter()


class WatchedModel(ModelServer):
    def answer(self, request):
        with overlaps.inside("model calls"):
            return super().answer(request)


def new_test(packages, fixed):
    """Each repository installs a package of its own name."""
    (name,) = packages
    with overlaps.inside("test runs"):
        if name == "down" or (name == "shaky" and not failures[name]):
            failures[name] += 1
            raise TransientError("The container was stopped while it ran.")
        return PASSED if fixed or name == "weak" else FAILED


def on_build(packages):
    with overlaps.inside("builds"):
        time.sleep(0.3)


def mine_scripted(folder, model):
    from prefect import get_client

    from flows.mine import mine
    from flows.runtime import choose_executor, executor, task_runs

    class ScriptedExecutor(executor.LocalExecutor):
        def __init__(self, settings):
            self.settings = settings
            self.judge = executor.limited_judge(settings)
            self.docker = ScriptedDocker(settings)
            self.docker.new_test = new_test
            self.docker.on_build = on_build

        def run(self, item, work):
            return work(self.docker.context(item, self.judge))

    choose_executor.LocalExecutor = ScriptedExecutor
    task_runs.RETRY_DELAY_SECONDS = 0
    script_installs(pytest.MonkeyPatch())
    pairs = folder / "pairs.jsonl"
    with pairs.open("w") as rows:
        for name in REPOSITORIES:
            fix = Kit(Repository(folder / "acme" / name)).fix(name)
            row = fix.model_dump(include={"base_commit", "fix_commit"})
            print(json.dumps(row | {"repo": f"acme/{name}", "pull_number": 1}), file=rows)
    settings = Settings(
        home=folder / "home",
        clone_url=f"{folder}/{{owner}}/{{name}}",
        workers=4,
        max_builds=1,
        max_test_runs=1,
        max_model_calls=1,
        agent_steps=0,
        **model.settings,
    )
    summary = mine(pairs=pairs, settings=settings)

    with get_client(sync_client=True) as client:

        def ended_runs():
            runs = client.read_task_runs()
            ended = [run for run in runs if run.state_type and run.state_type.value in ENDED]
            candidates = [run for run in ended if run.name.startswith("candidate")]
            return len(candidates) == len(REPOSITORIES) and ended == runs and runs

        runs = until(ended_runs, 120)
    return {
        "outcomes": summary.outcomes,
        "most_at_once": overlaps.most,
        "runs": {run.name: run.model_dump(mode="json") for run in runs},
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    with prefect_for_command(folder / "home", "run"), WatchedModel() as server:
        print(json.dumps(mine_scripted(folder, server)))
