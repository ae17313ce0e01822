"""The Python driver of a warm container. It lives in the server, and so remembers earlier runs."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from envbuilder.languages.python.in_image import driver, rebuild
from envbuilder.languages.python.in_image.installed import ENVIRONMENT
from envbuilder.languages.python.in_image.supervisor import pytest_variables, start_interpreter
from envbuilder.languages.python.warm.in_image.bytecode import BytecodeCache
from envbuilder.languages.python.warm.in_image.forking import ForkingParent
from envbuilder.languages.python.warm.in_image.packages import packages_of
from envbuilder.runner.warm.in_image.server import NeedsFreshContainer

STEERING = driver.STEERING
MAX_PARENTS = 3

_parents: dict[tuple[int, int], ForkingParent] = {}
"""An interpreter's hash seed and clock are fixed when it starts, so each pair has a parent."""
_imported: dict[str, None] = {}
_bytecode = BytecodeCache()


def prepare(test_spec: dict[str, Any], runner_folder: Path) -> list[int]:
    """Get a parent ready while the project is still absent. Return the ids of all parents."""
    key = _key(test_spec)
    if key not in _parents and len(_parents) < MAX_PARENTS and _can_run_a_parent():
        _parents[key] = ForkingParent(pytest_variables(test_spec, runner_folder), runner_folder)
    if key in _parents:
        _parents[key].preload(list(_imported))
    return [parent.pid for parent in _parents.values()]


def run(test_spec: dict[str, Any], runner_folder: Path) -> dict[str, Any]:
    """Run the suites of a test spec, and return the fields of the test report."""
    if rebuild.is_needed(test_spec):
        raise NeedsFreshContainer
    _bytecode.restore()
    parent = _parents.get(_key(test_spec))
    return driver.run_pytest(test_spec, runner_folder, parent.fork if parent else start_interpreter)


def learn(report: dict[str, Any]) -> None:
    """Remember what a run has imported and compiled, and add its `packages` to the report."""
    _imported.update(dict.fromkeys(report["imported"]))
    report["packages"] = packages_of(_imported)
    _bytecode.collect()


def _can_run_a_parent() -> bool:
    """A parent needs Python 3.8. Under an older one, each run starts its own interpreter."""
    return not any(ENVIRONMENT.glob("lib/python3.[67]"))


def _key(test_spec: dict[str, Any]) -> tuple[int, int]:
    return test_spec["seed"], test_spec["clock_shift"]
