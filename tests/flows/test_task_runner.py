"""What a flow run keeps of its finished task runs."""

import os
import subprocess
import sys

from tests.support import NO_DOCKER, ROOT

# A program of its own, as Prefect reads its settings when it is imported.
PROGRAM = """
import sys
from pathlib import Path
from types import SimpleNamespace

from flows.runtime.command_server import prefect_for_command

home = Path(sys.argv[1])
with prefect_for_command(home, "run"):
    from prefect import flow
    from prefect.context import FlowRunContext

    from bugquarry.records import Candidate
    from bugquarry.settings import Settings
    from flows.runtime import choose_executor
    from flows.runtime.task_runner import for_each
    from flows.runtime.task_runs import Status, TaskOptions

    choose_executor.LocalExecutor = lambda settings: SimpleNamespace(slots=lambda: 1)
    items = [Candidate.model_construct(repo="acme/kit", pull_number=n) for n in (1, 2, 3)]

    @flow
    def count_what_is_kept():
        status = Status("passed", "completed")
        options = TaskOptions("work")
        for _ in for_each(items, lambda *_: None, lambda _: status, options, Settings(home=home)):
            context = FlowRunContext.get()
            print(len(context.run_results) + len(context.task_run_assets))

    count_what_is_kept()
"""


def test_a_flow_run_keeps_nothing_of_finished_task_runs(tmp_path):
    command = [sys.executable, "-c", PROGRAM, tmp_path]
    printed = subprocess.check_output(command, cwd=ROOT, env=os.environ | NO_DOCKER, text=True)
    assert printed.split() == ["0", "0", "0"]
