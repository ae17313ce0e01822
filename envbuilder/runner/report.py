"""The test report: what became of each test in one run."""

import re
from collections.abc import Collection, Iterable
from typing import Literal

from pydantic import AliasChoices, Field

from bugquarry.records import FailureKind, Record
from bugquarry.text import shorten

_NO_MODEL_API = re.compile(
    r"API(Connection|Timeout)Error|litellm\.\S*Error.*(Connection error|name resolution)"
    r"|api\.(openai|anthropic)\.com|generativelanguage\.googleapis\.com"
    r"|(OPENAI|ANTHROPIC|GEMINI)_(BASE_URL|API_BASE|ENDPOINT)|authentication method"
    r"|MODEL_PROVIDER_|fixture 'model_provider' not found"
)
_UNKNOWN_HOST = re.compile(
    r"(?i)gaierror|name resolution|name or service not known|failed to lookup address"
    r"|could not resolve|cannot resolve|NameResolutionError"
)


class TestResult(Record):
    """What became of one test, or of a test file that did not load."""

    status: Literal["passed", "failed", "skipped"]
    kind: FailureKind | None = None
    """How it failed. For a skipped test, what it missed that an environment could provide."""
    message: str = ""
    seconds: float = 0
    read: str | None = None
    """A watched file that its test file has read."""

    @property
    def cause(self) -> str:
        """The line of its message that says most: the last exception, or else the last line.

        A compiler's last line only counts its errors, so there it is the first error.
        """
        lines = self.message.strip().splitlines() or ["no message"]
        cause = lines[-1]
        if self.kind == "compile":
            cause = next((line for line in lines if line.startswith("error")), cause)
        for at, line in enumerate(lines):
            if line.startswith("E ") and not lines[at - 1].startswith("E "):
                cause = line
        return shorten(" ".join(cause.removeprefix("E ").split()), 200)

    @property
    def needs_a_host(self) -> bool:
        """Whether it could not look up a host's name."""
        return bool(_UNKNOWN_HOST.search(self.message))

    @property
    def needs_the_network(self) -> bool:
        """Whether it could not reach another machine, such as a model's API."""
        is_unreachable = "Network is unreachable" in self.message
        return self.needs_a_host or is_unreachable or bool(_NO_MODEL_API.search(self.message))


class TestReport(Record):
    """The results of one run of a test spec, as the runner prints them with `--json`."""

    tests: dict[str, TestResult] = {}
    collection_errors: dict[str, TestResult] = Field(
        default={}, validation_alias=AliasChoices("collection_errors", "unloaded")
    )
    """Files that failed to load, or skipped themselves. The runner of 0.1.0 says `unloaded`."""
    loaded: list[str] = []
    """Files that loaded. Only a driver whose tests the code under test can generate lists them."""
    cut: list[str] = []
    """Files whose budget ran out before their last test."""
    cases: dict[str, list[str]] = {}
    """The ids of each parametrised test function's cases, whether or not they ran."""
    packages: list[str] = []
    """The installed packages that the run may have imported. Only a warm run tells."""
    log: str = ""
    cpu_seconds: float = 0
    stalled: bool = False
    """The container stood still for a while, which a test that reads the clock may notice."""
    stopped: bool = False
    """The whole run overran a cap, and has no results."""
    warm: bool = False
    """Whether it ran in a warm container."""

    @property
    def overran(self) -> bool:
        """Whether the run was stopped at its time limit."""
        return self.stopped and "the time limit" in self.log.splitlines()[-1]

    @property
    def disturbed(self) -> bool:
        """Whether the machine may be why something failed, so that it is worth running again."""
        if self.overran:
            return True
        results = self._all_results().values()
        return self.stalled and any(result.status == "failed" for result in results)

    def having(self, status: str) -> list[str]:
        """Return the ids of the tests with this status."""
        return [test for test, result in self.tests.items() if result.status == status]

    def result_of(self, test: str) -> TestResult | None:
        """Return a test's result. A test of a file that did not load has its file's."""
        if test in self.tests:
            return self.tests[test]
        return self.collection_errors.get(_file_of(test))

    def results_of(self, tests: Iterable[str]) -> dict[str, TestResult]:
        """Return the result of each of these tests that has one."""
        results = {test: self.result_of(test) for test in tests}
        return {test: result for test, result in results.items() if result}

    def is_missing(self, test: str) -> bool:
        """Return whether a test that the spec asked for does not exist, though its file loaded."""
        return test not in self.tests and _file_of(test) in self.loaded

    def fails(self, test: str) -> bool:
        """Return whether a test failed, or its file failed to load."""
        result = self.result_of(test)
        return result is not None and result.status == "failed"

    def files(self) -> list[str]:
        """Return the files that have a result."""
        return sorted({_file_of(test) for test in self._all_results()})

    def of_files(self, files: Collection[str]) -> "TestReport":
        """Return the results of these test files."""
        tests = {test: result for test, result in self.tests.items() if _file_of(test) in files}
        errors = {file: result for file, result in self.collection_errors.items() if file in files}
        return TestReport(tests=tests, collection_errors=errors)

    def causes(self) -> set[str]:
        """Return the cause of each failure."""
        results = self._all_results().values()
        return {result.cause for result in results if result.status == "failed"}

    def files_needing_a_model(self) -> set[str]:
        """Return the files with a test that failed because it could not reach a model's API."""
        results = self._all_results().items()
        return {_file_of(test) for test, result in results if _NO_MODEL_API.search(result.message)}

    def summary(self) -> str:
        """Return one line with the counts, the time, and the files that did not load."""
        parts = []
        for status in ("passed", "failed", "skipped"):
            parts.append(f"{len(self.having(status))} {status}")
        seconds = sum(result.seconds for result in self.tests.values())
        parts.append(f"{seconds:.1f} s in tests")
        parts.append(f"{self.cpu_seconds:.1f} s of CPU in all")
        parts += [f"{file} did not load" for file in self.collection_errors]
        return ", ".join(parts)

    def _all_results(self) -> dict[str, TestResult]:
        return self.tests | self.collection_errors


def function_of(test: str) -> str:
    """Return a test's id without its parameters."""
    file, separator, name = test.partition("::")
    return file + separator + name.partition("[")[0]


def _file_of(test: str) -> str:
    return test.partition("::")[0]
