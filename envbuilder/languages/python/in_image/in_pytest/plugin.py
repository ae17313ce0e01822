"""The pytest plugin. It reports each test over a pipe."""

import gc
import json
import os
from collections import Counter
from pathlib import Path
from typing import Any, Dict, Iterator, List, Optional
from urllib.parse import unquote

import pytest

from envbuilder.languages.python.in_image.in_pytest import configs, failures
from envbuilder.languages.python.in_image.in_pytest.messages import (
    PluginConfig,
    mentions_import_error,
)
from envbuilder.languages.python.in_image.in_pytest.naming import CaseNamer, is_covered
from envbuilder.languages.python.in_image.in_pytest.source_access import SourceAccessMonitor
from envbuilder.runner.in_image.budget import cost

TESTBED = "/testbed"
THIRD_PARTY_FOLDERS = ("/opt/env/", "/opt/python/")
LATER_CASE_WEIGHT = 0.2
"""What a function's second and later cases take from a budget. Most are quick."""
_GC_THRESHOLD_FOR_IMPORTS = 2_000_000
_CAN_FREEZE = hasattr(gc, "freeze")


class ReportingPlugin:
    """Selects the tests to run, keeps to the budgets, and sends each result to the driver."""

    def __init__(self, config: PluginConfig, pipe: int) -> None:
        self._config = config
        self._pid = os.getpid()
        os.set_inheritable(pipe, False)
        self._pipe = os.fdopen(pipe, "w", buffering=1)
        self._encode = json.JSONEncoder().encode  # A test may patch `json.dumps`.
        self._monitor = SourceAccessMonitor(config.files, config.watched)
        self._rootdir = TESTBED
        self._session: Any = None
        self._only = set(config.only or [])
        self._budgets = dict(config.budgets)
        self._exempt_from_budgets = set(config.touched)
        self._exempt_from_budgets |= {name for name in self._only if "::" in name}
        self._names: Dict[str, str] = {}
        """Our name for each of pytest's node ids."""
        self._namer = CaseNamer(config.grouped)
        # Imports make many objects and little garbage, so collecting it often only costs time.
        self._usual_gc_threshold = gc.get_threshold()
        gc.set_threshold(_GC_THRESHOLD_FOR_IMPORTS)
        self._collection_errors: Dict[str, Dict[str, Any]] = {}
        """The result of each file or folder that failed to load, or skipped itself."""
        self._command_errors: Dict[str, str] = {}
        """What a failed command printed, by the node id of the test or the file that ran it."""

        # The state of the running test.
        self._test = ""
        self._is_over_budget = False
        self._result: Dict[str, Any] = {}
        self._failure_kind: Optional[str] = None

    def send(self, event: str, **fields: object) -> None:
        """Send an event to the driver, unless this is a process that a test has forked."""
        if os.getpid() == self._pid:
            self._pipe.write(self._encode({"event": event, **fields}) + "\n")

    def pytest_load_initial_conftests(self) -> None:
        """Put the patch's configuration files back, now that pytest has read the fix's."""
        configs.restore(self._config.config_backups)

    def pytest_configure(self, config: Any) -> None:
        """Note the folder to which node ids are relative."""
        self._rootdir = str(getattr(config, "rootpath", None) or config.rootdir)

    def pytest_collectreport(self, report: Any) -> None:
        """Note a file or a folder that failed to load, or skipped itself."""
        if report.passed:
            return
        message = failures.message_of(report) + self._command_errors.pop(report.nodeid, "")
        if not report.failed:
            kind = failures.kind_of_skip(message)
        elif mentions_import_error(message):
            kind = "import"
        else:
            kind = "exception"
        path = os.path.relpath(Path(self._rootdir, report.nodeid.split("::")[0]), TESTBED)
        self._collection_errors[path] = {"status": report.outcome, "kind": kind, "message": message}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items: List[Any]) -> None:
        """Name the collected tests, keep those that are to run, and report what was collected."""
        finished = self._config.finished
        per_file = self._config.per_file
        self._namer = CaseNamer(self._config.grouped)
        tests_in: Dict[str, int] = Counter()
        kept = []
        for item in items:
            file = _file_of(item)
            name = self._namer.name(file, item.nodeid.partition("::")[2])
            self._names[item.nodeid] = name
            tests_in[file] += 1
            is_past_limit = bool(per_file and tests_in[file] > per_file)
            if name in finished:
                self._charge(name, finished[name])
            elif self._is_wanted(name) and not is_past_limit:
                kept.append(item)
        items[:] = kept
        for file in self._config.files:
            if not tests_in[file]:
                self._send_collection_error(file)
        cases = self._namer.cases
        groups = [f"{unquote(name)}[*]" for name in self._config.grouped if name in cases]
        self.send("loaded", cases=cases, groups=[name for name in groups if self._is_wanted(name)])

    def pytest_collection_finish(self, session: Any) -> None:
        """Collect garbage as usual again."""
        self._session = session
        if gc.get_threshold()[0] == _GC_THRESHOLD_FOR_IMPORTS:
            # This moves all objects to the oldest generation, which spares two collections.
            if _CAN_FREEZE and not gc.get_freeze_count():
                gc.freeze()
                gc.unfreeze()
            gc.set_threshold(*self._usual_gc_threshold)

    @pytest.hookimpl(hookwrapper=True, tryfirst=True)
    def pytest_runtestloop(self, session: Any) -> Iterator[None]:
        """After the last test, skip the closing work of pytest and of installed plugins.

        They sweep all memory for garbage and write reports, which can take longer than the tests.
        """
        yield
        if _CAN_FREEZE:
            gc.freeze()
        manager = session.config.pluginmanager
        for plugin, _ in manager.list_plugin_distinfo():
            file = str(getattr(plugin, "__file__", ""))
            if file.startswith(THIRD_PARTY_FOLDERS) and manager.is_registered(plugin):
                manager.unregister(plugin)

    @pytest.hookimpl(optionalhook=True, tryfirst=True)
    def pytest_timeout_set_timer(self) -> bool:
        """Keep pytest-timeout from failing a test by the wall clock. The driver has a limit."""
        return True

    def pytest_runtest_logstart(self, nodeid: str) -> None:
        """Report that a test starts."""
        self._test = self._names.get(nodeid, nodeid)
        file = self._test.split("::")[0]
        self._is_over_budget = self._has_budget(self._test) and self._budgets[file] <= 0
        self._result = {"status": "skipped"}
        self._failure_kind = None
        self.send("start", test=self._test)

    @pytest.hookimpl(tryfirst=True)
    def pytest_runtest_setup(self) -> None:
        """Skip a test whose file has no budget left."""
        if self._is_over_budget:
            pytest.skip("the file's budget is spent")

    def pytest_runtest_logreport(self, report: Any) -> None:
        """Take in the outcome of a test's setup, call or teardown. The first failure stands."""
        if self._result["status"] == "failed":
            return
        if report.failed or report.skipped:
            message = failures.message_of(report)
            kind = failures.kind_of_skip(message)
            self._result = {"status": report.outcome, "kind": kind, "message": message}
        elif report.passed and report.when == "call":
            self._result = {"status": "passed"}

    def pytest_exception_interact(self, call: Any, report: Any) -> None:
        """Note whether a test failed on an assertion, on an import or on a command."""
        printed = failures.command_errors(call.excinfo.value, report)
        self._command_errors.setdefault(report.nodeid, printed)
        if call.when == "collect" or self._failure_kind:
            return
        error = call.excinfo.type
        if issubclass(error, (AssertionError, pytest.fail.Exception)):
            self._failure_kind = "assertion"
        elif issubclass(error, ImportError):
            self._failure_kind = "import"

    def pytest_runtest_logfinish(self, nodeid: str) -> None:
        """Report a test's result."""
        if self._result["status"] == "failed":
            self._result["message"] += self._command_errors.pop(nodeid, "")
            self._result["kind"] = self._failure_kind or "exception"
        self._charge(self._test, self._result)
        self._result["read"] = self._monitor.file_read
        self.send("finish", test=self._test, result=None if self._is_over_budget else self._result)
        if self._result["status"] == self._config.stop_at:
            self._session.shouldstop = "the run has its answer"

    def _is_wanted(self, test: str) -> bool:
        return self._config.only is None or is_covered(test, self._only)

    def _send_collection_error(self, file: str) -> None:
        """Report the collection error of a file, or else of the nearest folder above it."""
        for path in (file, *map(str, Path(file).parents)):
            if path in self._collection_errors:
                self.send("collection_error", file=file, result=self._collection_errors[path])
                return

    def _has_budget(self, test: str) -> bool:
        """Return whether a test counts against a budget of its file."""
        file = test.split("::")[0]
        return file in self._budgets and not is_covered(test, self._exempt_from_budgets)

    def _charge(self, test: str, result: Dict[str, Any]) -> None:
        """Take a finished test's cost from its file's budget."""
        if self._has_budget(test):
            weight = LATER_CASE_WEIGHT if test in self._namer.later_cases else 1
            self._budgets[test.split("::")[0]] -= cost(result, weight)


def _file_of(item: Any) -> str:
    """Return the path of a test's file in the checkout. Before version 7, pytest has `fspath`."""
    module = item.getparent(pytest.File) or item
    return os.path.relpath(getattr(module, "path", None) or module.fspath, TESTBED)
