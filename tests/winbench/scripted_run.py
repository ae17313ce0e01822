"""Runs three scripted samples on a real Prefect server, and prints their task runs as JSON."""

import json
import sys
from pathlib import Path

from bugquarry.errors import InputError
from bugquarry.settings import Settings
from flows.runtime.command_server import prefect_for_command
from tests.ui import until
from winbench.running import SolutionResult
from winbench.samples import sample_of
from winbench.tasks import load_tasks


def sample(**result):
    task = load_tasks()[0]
    return sample_of(task, "", SolutionResult(**result), run="r", purpose="eval", model="m")


def crash():
    raise InputError("Wine is gone.")


def main(home):
    from prefect import flow, get_client

    from flows.winbench.steps import run_samples

    work = {
        "right": lambda: sample(passed=True, reason="it passes"),
        "wrong": lambda: sample(reason="it does not compile"),
        "broken": crash,
        "never started": crash,
    }
    raised = None
    try:
        flow(lambda: run_samples("sample", work, Settings(home=home, workers=1)))()
    except InputError as error:
        raised = str(error)

    def ended_runs():
        with get_client(sync_client=True) as client:
            runs = [run for run in client.read_task_runs() if run.state and run.state.is_final()]
        return runs if len(runs) >= 3 else None

    runs = until(ended_runs, 120)
    states = {run.name: [run.state.type.value, run.state.name, run.state.message] for run in runs}
    print(json.dumps({"raised": raised, "states": states}))


if __name__ == "__main__":
    with prefect_for_command(Path(sys.argv[1]), "winbench"):
        main(Path(sys.argv[1]))
