"""The test report: what became of each test in one run."""

import re
from typing import Literal

from pydantic import AliasChoices, Field

from bugquarry.records import FailureKind, Record

_NO_PROVIDER = re.compile(
    r"API(Connection|Timeout)Error|litellm\.\S*Error.*(Connection error|name resolution)"
    r"|api\.(openai|anthropic)\.com|generativelanguage\.googleapis\.com"
    r"|(OPENAI|ANTHROPIC|GEMINI)_(BASE_URL|API_BASE|ENDPOINT)|authentication method"
    r"|MODEL_PROVIDER_|fixture 'model_provider' not found"
)


class TestResult(Record):
    status: Literal["passed", "failed", "skipped"]
    kind: FailureKind | None = None
    """How it failed; or, of a skipped test, what it lacked that an environment could give."""
    message: str = ""
    seconds: float = 0
    read: str | None = None
    """A watched file that its test file has read."""


class TestReport(Record):
    tests: dict[str, TestResult] = {}
    collection_errors: dict[str, TestResult] = Field(
        default={}, validation_alias=AliasChoices("collection_errors", "unloaded")
    )
    """Files that failed to load, or skipped themselves. The runner of 0.1.0 says `unloaded`."""
    loaded: list[str] = []
    """Files that loaded, from a driver whose tests the code under test can generate."""
    cut: list[str] = []
    """Files whose budget ran out before their last test."""
    cases: dict[str, list[str]] = {}
    """The ids of each parametrised test function's cases, whether or not they ran."""
    log: str = ""
    cpu_seconds: float = 0
    stalled: bool = False
    """The container stood still for a while, which a test that reads the clock may notice."""
    stopped: bool = False
    """The whole run overran a cap, and has no results."""

    @property
    def overran(self) -> bool:
        """Whether the cap that stopped it was the time limit."""
        return self.stopped and "the time limit" in self.log.splitlines()[-1]

    @property
    def disturbed(self) -> bool:
        """Whether the machine may be why something failed, so that it is worth running again."""
        verdicts = (self.tests | self.collection_errors).values()
        return self.overran or (self.stalled and any(v.status == "failed" for v in verdicts))

    def having(self, status: str) -> list[str]:
        return [name for name, verdict in self.tests.items() if verdict.status == status]

    def verdict(self, test: str) -> TestResult | None:
        """A test of a file that did not load has its file's verdict."""
        return self.tests.get(test) or self.collection_errors.get(test.split("::")[0])

    def lacks(self, test: str) -> bool:
        """Whether a test that the job asked for does not exist, though its file has loaded."""
        return test not in self.tests and test.partition("::")[0] in self.loaded

    def fails(self, test: str) -> bool:
        return bool((verdict := self.verdict(test)) and verdict.status == "failed")

    def missed_a_provider(self) -> set[str]:
        """The files with a test that failed for want of a model's API."""
        failures = (self.tests | self.collection_errors).items()
        return {name.split("::")[0] for name, v in failures if _NO_PROVIDER.search(v.message)}

    def summary(self) -> str:
        counts = (f"{len(self.having(s))} {s}" for s in ("passed", "failed", "skipped"))
        seconds = f"{sum(verdict.seconds for verdict in self.tests.values()):.1f} s in tests"
        return ", ".join(
            [*counts, seconds, *(f"{file} did not load" for file in self.collection_errors)]
        )


def function_of(test: str) -> str:
    """Return a test's id without its parameters."""
    file, joint, name = test.partition("::")
    return file + joint + name.partition("[")[0]
