"""Starting pytest as the driver has asked."""

import contextlib
import json
import os
import random
import sys
from importlib.util import find_spec
from pathlib import Path
from typing import List

import pytest

from envbuilder.languages.python.in_image.in_pytest import (
    collecting,
    django_runner,
    entry_points,
    fixtures,
)
from envbuilder.languages.python.in_image.in_pytest.messages import CONFIG_FILE, PluginConfig
from envbuilder.languages.python.in_image.in_pytest.plugin import (
    TESTBED,
    THIRD_PARTY_FOLDERS,
    ReportingPlugin,
)
from envbuilder.runner.in_image.mock_llm import FOLDER_VARIABLE

OPTIONS = [
    *("--continue-on-collection-errors", "--maxfail=0", "-m", "", "-p", "no:randomly"),
    *("-q", "--tb=short", "--color=no", "--disable-warnings", "-rN"),
]
"""These overrule a project's own options, which may filter, shuffle or cut short a run."""
PLUGIN_OPTIONS = {"xdist": ["-n0", "--dist=no"], "pytest_cov": ["--no-cov"]}
"""The options that turn each of these plugins off, if it is installed."""
LOOPBACK_OPTIONS = {
    "pytest_recording": ["--allowed-hosts=127.0.0.1"],
    "pytest_socket": ["--allow-hosts=127.0.0.1"],
}
"""The options with which each of these plugins lets a test reach the mock model server."""


def main(runner_folder: str, pipe: int) -> None:
    """Run pytest as the driver's configuration says, and send events to the file descriptor."""
    config = PluginConfig(**json.loads(Path(runner_folder, CONFIG_FILE).read_text()))
    sys.path[0] = str(Path.cwd())  # As `python -m pytest` has it.
    for name in list(sys.modules):
        if name.split(".")[0] == "envbuilder":
            del sys.modules[name]  # The project may have a package of that name.
    has_mock_server = FOLDER_VARIABLE in os.environ
    options = _options(config, has_mock_server=has_mock_server)
    reporter = ReportingPlugin(config, pipe)
    plugins: List[object] = [reporter, collecting]
    if has_mock_server:
        plugins.append(fixtures)
    if config.docstrings:
        collecting.use_docstrings({f"{TESTBED}/{f}": d for f, d in config.docstrings.items()})
    files = [f"{TESTBED}/{file}" for file in config.files]

    def run_pytest() -> None:
        random.seed(config.seed)
        pytest.main(options + files, plugins=plugins)
        sys.stdout.flush()
        reporter.send("end", imported=_third_party_modules())

    sys.argv = ["pytest"]
    if config.command:
        django_runner.run(config.command, files, run_pytest)
    else:
        run_pytest()


def _options(config: PluginConfig, *, has_mock_server: bool) -> List[str]:
    by_plugin = dict(PLUGIN_OPTIONS)
    if has_mock_server:
        by_plugin.update(LOOPBACK_OPTIONS)
    options = list(OPTIONS)
    for plugin, its_options in by_plugin.items():
        if find_spec(plugin):
            options += its_options
    if config.isolated:
        # Without its plugins, some of the project's options are unknown, which may be an error.
        options += ["--noconftest", "-o", "addopts=", "-Wignore:Unknown config option"]
    if config.command:
        options += ["-p", "no:django"]  # The command has done what pytest-django would.
    if config.docstrings:
        options.append("--doctest-modules")
    suffixes = {Path(file).suffix for file in config.files} - {".py"}
    options += [f"--doctest-glob=*{suffix}" for suffix in sorted(suffixes)]
    return options + entry_points.blocking_options(config.trusted_manifests)


def _third_party_modules() -> List[str]:
    names = []
    for name, module in list(sys.modules.items()):
        with contextlib.suppress(AttributeError):
            # Asking a lazy module for an attribute would load it.
            file = object.__getattribute__(module, "__dict__").get("__file__")
            if isinstance(file, str) and file.startswith(THIRD_PARTY_FOLDERS):
                names.append(name)
    return names
