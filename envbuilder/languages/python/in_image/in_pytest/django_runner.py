"""Letting a Django project's own test command set its settings and its databases up.

The command runs as it would in CI. Where Django would run the tests, pytest does.
"""

import os
import runpy
import sys
from importlib import import_module
from pathlib import Path
from typing import Any, Callable, List


def run(command: List[str], files: List[str], run_pytest: Callable[[], None]) -> None:
    """Run a command such as `manage.py test` or `-m django test`, for these test files."""
    is_module = command[0] == "-m"
    if not is_module:
        sys.path.insert(0, str(Path(command[0]).absolute().parent))
    labels = [_module_name(Path(file)) for file in files if file.endswith(".py")]
    _replace_the_run_when_django_loads(labels, run_pytest)
    if is_module:
        sys.argv = command[1:] + labels
        runpy.run_module(command[1], run_name="__main__", alter_sys=True)
    else:
        sys.argv = command + labels
        runpy.run_path(str(Path(command[0]).absolute()), run_name="__main__")


def _replace_the_run_when_django_loads(labels: List[str], run_pytest: Callable[[], None]) -> None:
    """Django's runner cannot be imported before the command has chosen the settings."""
    django: Any = import_module("django")
    set_up = django.setup

    def set_up_and_replace(*arguments: Any, **options: Any) -> None:
        set_up(*arguments, **options)
        django.setup = set_up
        _replace_the_run(import_module("django.test.runner").DiscoverRunner, labels, run_pytest)

    django.setup = set_up_and_replace


def _replace_the_run(runner_class: Any, labels: List[str], run_pytest: Callable[[], None]) -> None:
    build_suite = runner_class.build_suite

    def run_suite(*_: Any, **__: Any) -> None:
        runner_class.build_suite = build_suite  # A test may use the runner too.
        run_pytest()
        os._exit(0)

    def build_our_suite(runner: Any, *_: Any, **__: Any) -> Any:
        """The suite tells Django which models and databases the tests need."""
        runner.parallel = 1
        runner.interactive = False
        runner.run_suite = run_suite
        return build_suite(runner, labels)

    runner_class.build_suite = build_our_suite


def _module_name(file: Path) -> str:
    """Return the name under which pytest will import a test file, and make it importable."""
    folder = file.parent
    while (folder / "__init__.py").exists():
        folder = folder.parent
    if str(folder) not in sys.path:
        sys.path.append(str(folder))
    parts = file.relative_to(folder).with_suffix("").parts
    return ".".join(part for part in parts if part != "__init__")
