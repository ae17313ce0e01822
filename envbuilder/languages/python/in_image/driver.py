"""The runner's entry point for Python: rebuild the project if needed, and run pytest."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from envbuilder.languages.python.in_image import filling
from envbuilder.languages.python.in_image.in_pytest import entry_points, naming
from envbuilder.languages.python.in_image.rebuild import rebuild_if_needed
from envbuilder.languages.python.in_image.supervisor import (
    MAX_FAILURE_LOG,
    PytestSupervisor,
    StartPytest,
    start_interpreter,
)
from envbuilder.runner.in_image.hidden import TESTBED

STEERING = re.compile(
    r"(^|/)(conftest\.py|\.?pytest\.(ini|toml)|(site|user)customize(\.py|/.*)|[^/]*\.pyc"
    r"|[^/]*\.(dist|egg)-info/.*)$"
)
"""The files that change how pytest runs, wherever they lie. The runner undoes a patch to them."""


def for_a_shell(runner_folder: Path) -> dict[str, str]:
    """Return the variables with which a plain `pytest` has the `model_provider` fixture."""
    folders = [os.getenv("PYTHONPATH"), str(runner_folder)]
    path = os.pathsep.join(folder for folder in folders if folder)
    return {"PYTHONPATH": path, "PYTEST_PLUGINS": f"{__package__}.in_pytest.fixtures"}


def run(test_spec: dict[str, Any], runner_folder: Path) -> dict[str, Any]:
    """Run the suites of a test spec, and return the fields of the test report."""
    entry_points.declared_by_the_base()  # Caches them, before a rebuild can change them.
    build_failure = rebuild_if_needed(test_spec)
    if build_failure is not None:
        return _failed_build_report(test_spec, build_failure)
    return run_pytest(test_spec, runner_folder, start_interpreter)


def run_pytest(
    test_spec: dict[str, Any], runner_folder: Path, start: StartPytest
) -> dict[str, Any]:
    """Do the same as `run`, for a project that needs no new build."""
    supervisor = PytestSupervisor(test_spec, runner_folder, start)
    existing_files = []
    with filling.in_place(test_spec["base_commit"]):
        for suite in test_spec["suites"]:
            files = [file for file in suite["files"] if (TESTBED / file).is_file()]
            if files:
                supervisor.run_files(suite, files)
            existing_files += files
    return {
        "tests": naming.merge_groups(supervisor.results, supervisor.groups),
        "cut": sorted(supervisor.over_budget_files),
        "collection_errors": supervisor.collection_errors,
        "loaded": [file for file in existing_files if file not in supervisor.collection_errors],
        "cases": supervisor.cases,
        "imported": list(dict.fromkeys(supervisor.imported)),
        "log": "".join(supervisor.log),
    }


def _failed_build_report(test_spec: dict[str, Any], log: str) -> dict[str, Any]:
    result = {"status": "failed", "kind": "compile", "message": log[-MAX_FAILURE_LOG:]}
    files = [file for suite in test_spec["suites"] for file in suite["files"]]
    return {"tests": {}, "collection_errors": dict.fromkeys(files, result), "log": log}
