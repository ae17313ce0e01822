"""The test spec: which tests the runner is to run, and how."""

from collections.abc import Collection, Iterable
from typing import Any
from urllib.parse import unquote

from pydantic import AliasChoices, Field

from bugquarry.records import Record
from bugquarry.settings import Settings
from envbuilder.runner.in_image.budget import TESTS_PER_SECOND
from envbuilder.runner.in_image.runner import encode_id

SMOKE_TESTS = 20
GRADING_SEED = 0
CHANGED_FILE_BUDGETS = 3
"""A changed test file may take this many times the budget that the related files share."""


class Suite(Record):
    """Test files, or Cargo targets, that run together from one folder."""

    folder: str
    files: list[str]
    served: bool = False
    """Whether their model clients go to the stand-in provider."""


class TestSpec(Record):
    """What the runner is to run. A name is a test's id, or the start of the ids below it."""

    base_commit: str
    test_patch: str = ""
    inline_tests: dict[str, dict[str, Any]] = Field(
        default={}, validation_alias=AliasChoices("inline_tests", "grafts")
    )
    """The tests of each file that also holds code. Version 0.1.0 stored them as `grafts`."""
    hidden: list[str] = []
    """The tests' files and folders. Whatever a patch did to them is undone."""
    spared: list[str] = []
    """Files that the driver would restore too, had the real fix no need to change them."""
    configs: dict[str, str | None] = {}
    """The fix's text of each file that may configure the tests along with the project."""
    suites: list[Suite]
    test_timeout: float
    seed: int = GRADING_SEED
    """Of string hashes and random numbers, where the language lets a driver set one."""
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
    budgets: dict[str, float] = {}
    """Tests per file, after which only its touched tests and those in `only` still run."""
    per_file: int | None = None
    written: list[str] = []
    """Test files of our own, which a driver keeps clear of the project's fixtures and options."""
    watched: list[str] = []
    """Source files that a driver, where it can, notices the tests reading."""

    def serving(self, names: Collection[str]) -> "TestSpec":
        """The job with the stand-in provider for the files of these names."""
        suites = (
            suite.but(
                served=suite.served or chosen,
                files=[file for file in suite.files if (encode_id(file) in names) == chosen],
            )
            for suite in self.suites
            for chosen in (True, False)
        )
        return self.but(suites=[suite for suite in suites if suite.files])

    def narrowed(self, names: Iterable[str]) -> "TestSpec":
        """The job for just these tests, loading no file that has none of them."""
        only = list(names)
        files = {name.split("::")[0] for name in only}
        suites = (
            suite.but(files=[file for file in suite.files if encode_id(file) in files])
            for suite in self.suites
        )
        return self.but(only=only, suites=[suite for suite in suites if suite.files])

    def former_id(self, test: str) -> str:
        file, joint, rest = test.partition("::")
        return encode_id(self.renamed.get(unquote(file), unquote(file))) + joint + rest

    def on_the_base(self, tests: Iterable[str]) -> "TestSpec":
        """The job for these tests as they were before `test_patch`."""
        suites = [s.but(files=[self.renamed.get(f, f) for f in s.files]) for s in self.suites]
        return self.but(test_patch="", inline_tests={}, configs={}, suites=suites).narrowed(
            map(self.former_id, tests)
        )


def budget_in_tests(settings: Settings) -> float:
    """Return how many tests the files that are related to a fix may run between them."""
    return settings.test_budget * TESTS_PER_SECOND
