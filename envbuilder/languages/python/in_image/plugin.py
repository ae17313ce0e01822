"""Runs pytest under the project's Python, and tells the driver of each test over a pipe."""

from __future__ import annotations

import json
import os
import random
import sys
from collections import Counter
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import unquote

import pytest

from envbuilder.languages.python.in_image import configs, entry_points, fixtures
from envbuilder.languages.python.in_image.naming import Namer, graded_name
from envbuilder.languages.python.in_image.source_access import Watch
from envbuilder.runner.in_image.budget import cost
from envbuilder.runner.in_image.mock_llm import FOLDER_VARIABLE

TESTBED = "/testbed"
MAX_MESSAGE, MAX_LINE = 1500, 600
CASE_WEIGHT = 0.2
"""What a function's second and later cases take from a budget. Most are quick."""
# A project's own options may spread, shuffle, cut short or slow down a run.
OPTIONS = [
    *("--continue-on-collection-errors", "--maxfail=0", "-m", "", "-p", "no:randomly"),
    *("-q", "--tb=short", "--color=no", "--disable-warnings", "-rN"),
]
PLUGIN_OPTIONS = {"xdist": ["-n0", "--dist=no"], "pytest_cov": ["--no-cov"]}
LOOPBACK_OPTIONS = {
    "pytest_recording": ["--allowed-hosts=127.0.0.1"],
    "pytest_socket": ["--allow-hosts=127.0.0.1"],
}


def covered(test: str, names: set[str]) -> bool:
    """Whether `names` holds the test, or the function, class or file that it belongs to."""
    file, _, rest = test.partition("::")
    parts = [file, *rest.split("[")[0].split("::")]
    above = ("::".join(parts[: n + 1]) for n in range(len(parts)))
    return graded_name(test) in names or not names.isdisjoint(above)


def explain(report: Any) -> str:
    text = report.longrepr[2] if isinstance(report.longrepr, tuple) else str(report.longrepr)
    return "\n".join(line[:MAX_LINE] for line in str(text).split("\n"))[-MAX_MESSAGE:]


def lack(message: str) -> str | None:
    """A test that `importorskip` skips might run in a better environment."""
    return "import" if "could not import" in message else None


class Reporter:
    def __init__(self, order: dict[str, Any]) -> None:
        self.order = order
        self.pid = os.getpid()
        os.set_inheritable(order["pipe"], False)
        self.pipe = os.fdopen(order["pipe"], "w", buffering=1)
        self.dumps = json.JSONEncoder().encode
        self.exempt = {*order["touched"], *(n for n in order["only"] or [] if "::" in n)}
        self.names: dict[str, str] = {}
        self.weights: dict[str, float] = {}
        self.problems: dict[str, dict[str, Any]] = {}
        self.root = TESTBED
        self.watch = Watch(order["files"], order["watched"])

    def tell(self, event: str, **fields: Any) -> None:
        if os.getpid() == self.pid:
            self.pipe.write(self.dumps({"event": event, **fields}) + "\n")

    def pytest_load_initial_conftests(self) -> None:
        configs.give_back(self.order["loans"])

    def pytest_configure(self, config: Any) -> None:
        self.root = str(getattr(config, "rootpath", None) or config.rootdir)

    def pytest_collectreport(self, report: Any) -> None:
        if not report.passed:
            message = explain(report)
            lacking = "ImportError" in message or "ModuleNotFoundError" in message
            kind = ("import" if lacking else "exception") if report.failed else lack(message)
            path = os.path.relpath(Path(self.root, report.nodeid.split("::")[0]), TESTBED)
            self.problems[path] = {"status": report.outcome, "kind": kind, "message": message}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: list[Any]) -> None:
        only, done = self.order["only"], self.order["done"]
        namer = Namer(self.order["grouped"])
        wanted, seen, kept = set(only or []), Counter(), []  # type: ignore[var-annotated]
        for item in items:
            module = item.getparent(pytest.File) or item
            file = os.path.relpath(getattr(module, "path", None) or module.fspath, TESTBED)
            name = self.names[item.nodeid] = namer.name(file, item.nodeid.partition("::")[2])
            self.weights[name] = CASE_WEIGHT if name in namer.later_cases else 1
            if name in done:
                self.charge(name, done[name])
            seen[file] += 1
            within = not self.order["per_file"] or seen[file] <= self.order["per_file"]
            if within and name not in done and (only is None or covered(name, wanted)):
                kept.append(item)
        items[:] = kept
        for file in self.order["files"]:
            above = [str(path) for path in (file, *Path(file).parents)]
            problem = next((self.problems[path] for path in above if path in self.problems), None)
            if problem and not seen[file]:
                self.tell("collection_errors", file=file, verdict=problem)
        groups = [f"{unquote(name)}[*]" for name in self.order["grouped"] if name in namer.cases]
        groups = [group for group in groups if only is None or covered(group, wanted)]
        self.tell("loaded", cases=namer.cases, groups=groups)

    def charge(self, test: str, verdict: dict[str, Any]) -> None:
        """Take a finished test's cost from its file's budget."""
        file = test.split("::")[0]
        if file in self.order["budgets"] and not covered(test, self.exempt):
            self.order["budgets"][file] -= cost(verdict, self.weights.get(test, 1))

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """Keep pytest-timeout from failing a test by the wall clock. The driver has a limit."""
        return True

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        self.test = self.names.get(nodeid, nodeid)
        self.file = self.test.split("::")[0]
        spent = self.order["budgets"].get(self.file, 1) <= 0
        self.over_budget = spent and not covered(self.test, self.exempt)
        self.verdict: dict[str, Any] = {"status": "skipped"}
        self.kind: str | None = None
        self.tell("start", test=self.test)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        if self.over_budget:
            pytest.skip("the file's budget is spent")

    def pytest_runtest_logreport(self, report: Any) -> None:
        if self.verdict["status"] == "failed":
            return
        if report.failed or report.skipped:
            message = explain(report)
            self.verdict = {"status": report.outcome, "kind": lack(message), "message": message}
        elif report.passed and report.when == "call":
            self.verdict = {"status": "passed"}

    def pytest_exception_interact(self, call: Any) -> None:
        if call.when != "collect" and not self.kind:
            error = call.excinfo.type
            if issubclass(error, (AssertionError, pytest.fail.Exception)):
                self.kind = "assertion"
            elif issubclass(error, ImportError):
                self.kind = "import"

    def pytest_runtest_logfinish(self) -> None:
        if self.verdict["status"] == "failed":
            self.verdict["kind"] = self.kind or "exception"
        self.charge(self.test, self.verdict)
        self.verdict["read"] = self.watch.read
        self.tell("finish", test=self.test, verdict=None if self.over_budget else self.verdict)


def main() -> None:
    order = json.loads(Path(sys.argv[1], "order.json").read_text())
    sys.path[0] = str(Path.cwd())  # As `python -m pytest` has it.
    for name in [name for name in sys.modules if name.split(".")[0] == "envbuilder"]:
        del sys.modules[name]  # The project may have a package of that name.
    served = FOLDER_VARIABLE in os.environ
    known = {**PLUGIN_OPTIONS, **(LOOPBACK_OPTIONS if served else {})}
    options = [word for name, words in known.items() if find_spec(name) for word in words]
    options += ["--noconftest", "-o", "addopts="] if order["isolated"] else []
    options += entry_points.blocking_options(order["manifests"])
    sys.argv = ["pytest"]
    random.seed(order["seed"])
    reporter = Reporter(order)
    files = [f"{TESTBED}/{file}" for file in order["files"]]
    pytest.main([*OPTIONS, *options, *files], plugins=[reporter, *([fixtures] if served else [])])
    sys.stdout.flush()
    reporter.tell("end")
