"""The test spec: which tests the runner is to run, and how."""

from collections.abc import Collection, Iterable
from typing import Any, Literal
from urllib.parse import unquote

from pydantic import AliasChoices, Field

from bugquarry.records import Record
from bugquarry.settings import Settings
from envbuilder.runner.in_image.budget import TESTS_PER_BUDGET_UNIT
from envbuilder.runner.in_image.ids import encode_id

SMOKE_TESTS = 20
"""How many tests a smoke test of a new environment runs."""
GRADING_SEED = 0
"""The seed with which a released task runs."""
CHANGED_FILE_BUDGETS = 3
"""A changed test file may take this many times the budget that the related files share."""


class Suite(Record):
    """Test files, or Cargo targets, that run together from one folder."""

    folder: str
    files: list[str]
    served: bool = False
    """Whether their model clients are sent to the mock model server."""
    command: list[str] = []
    """The project's own test command, for a driver that runs the tests inside one."""


class TestSpec(Record):
    """What the runner is to run. Each `eval_script` stores one, so its keys must stay readable.

    A "name" is a test's id, or the start of the ids below it, such as a file's.
    """

    base_commit: str
    test_patch: str = ""
    inline_tests: dict[str, dict[str, Any]] = Field(
        default={}, validation_alias=AliasChoices("inline_tests", "grafts")
    )
    """The tests of each file that also holds code. Version 0.1.0 stored them as `grafts`."""
    hidden: list[str] = []
    """The tests' files and folders. Whatever a patch did to them is undone."""
    spared: list[str] = []
    """Files that the driver would normally restore too, but that the real fix has to change."""
    configs: dict[str, str | None] = {}
    """The fix's text of each file that may configure the tests along with the project."""
    suites: list[Suite]
    test_timeout: float
    seed: int = GRADING_SEED
    """The seed of string hashes and random numbers, where the language lets a driver set one."""
    clock_shift: int = 0
    """Seconds by which the tests find the clock ahead, where a driver can do that."""
    grouped: dict[str, list[str]] = {}
    """Test functions whose cases are graded as one, each with those that keep their own ids."""
    changed: list[str] = []
    """Names of the test files that the fix changed."""
    touched: list[str] = []
    """Names of the tests that the fix added or changed."""
    related: list[str] = []
    """Names of the tests of the changed code, for drivers that cannot tell them by file."""
    excluded: list[str] = []
    """Names of tests that exist only with the fix itself, and so cannot grade another."""
    renamed: dict[str, str] = {}
    """What each file that the fix moved was called before."""
    only: list[str] | None = None
    """Names of the tests to run. `None` means all that the suites hold."""
    budgets: dict[str, float] = {}
    """Tests per file, after which only its touched tests and those in `only` still run."""
    per_file: int | None = None
    """The most tests to run of each file, for a smoke test."""
    stop_at: Literal["failed", "passed"] | None = None
    """A driver may stop at the first test with this status, as only a yes or no is needed."""
    written: list[str] = []
    """Synthesized test files, which a driver keeps clear of the project's fixtures and options."""
    watched: list[str] = []
    """Source files. A driver that can do so reports the tests that read one of them."""
    hosts: list[str] | None = None
    """Names of hosts that tests can look up, but not reach. With a list, so is the container's."""

    def serving(self, names: Collection[str]) -> "TestSpec":
        """Return the spec with the mock model server turned on for the files of these names."""
        suites = []
        for suite in self.suites:
            named = [file for file in suite.files if encode_id(file) in names]
            others = [file for file in suite.files if encode_id(file) not in names]
            if named:
                suites.append(suite.but(files=named, served=True))
            if others:
                suites.append(suite.but(files=others))
        return self.but(suites=suites)

    def narrowed(self, names: Iterable[str]) -> "TestSpec":
        """Return the spec for just these tests. It loads no file that has none of them."""
        only = list(names)
        needed = {name.partition("::")[0] for name in only}
        suites = []
        for suite in self.suites:
            files = [file for file in suite.files if encode_id(file) in needed]
            if files:
                suites.append(suite.but(files=files))
        return self.but(only=only, suites=suites)

    def former_id(self, test: str) -> str:
        """Return the id that a test had before the fix, which may have moved its file."""
        file, separator, rest = test.partition("::")
        return encode_id(self._former_path(unquote(file))) + separator + rest

    def on_the_base(self, tests: Iterable[str]) -> "TestSpec":
        """Return the spec for these tests as they were before `test_patch`."""
        suites = []
        for suite in self.suites:
            suites.append(suite.but(files=[self._former_path(file) for file in suite.files]))
        unpatched = self.but(test_patch="", inline_tests={}, configs={}, suites=suites)
        return unpatched.narrowed(self.former_id(test) for test in tests)

    def _former_path(self, path: str) -> str:
        return self.renamed.get(path, path)


def budget_in_tests(settings: Settings) -> float:
    """Return how many tests the files that are related to a fix may run between them."""
    return settings.test_budget * TESTS_PER_BUDGET_UNIT
