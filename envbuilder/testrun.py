"""The one way to run tests: an `eval_script`, in an offline container."""

import base64
import re
import zlib
from collections.abc import Collection, Iterable
from importlib import resources
from typing import Any, Literal, NamedTuple
from urllib.parse import unquote

from pydantic import ValidationError

from bugquarry.errors import InputError, TransientError
from bugquarry.records import FailureKind, Record
from bugquarry.settings import Settings
from bugquarry.templates import render
from bugquarry.text import resource
from envbuilder import sandbox
from envbuilder.engine import Engine
from envbuilder.in_image.budget import TESTS_PER_SECOND
from envbuilder.in_image.runner import encode_id
from envbuilder.recipe import TESTBED

SMOKE_TESTS = 20
GRADING_SEED = 0
CHANGED_FILE_BUDGETS = 3
"""A changed test file may take this many times the budget that the related files share."""
_JOB_OPENING = """cat >"$runner/job" <<'END_OF_FILE'"""
_NO_PROVIDER = re.compile(
    r"API(Connection|Timeout)Error|litellm\.\S*Error.*(Connection error|name resolution)"
    r"|api\.(openai|anthropic)\.com|generativelanguage\.googleapis\.com"
    r"|(OPENAI|ANTHROPIC|GEMINI)_(BASE_URL|API_BASE|ENDPOINT)|authentication method"
    r"|MODEL_PROVIDER_|fixture 'model_provider' not found"
)


class Driver(NamedTuple):
    """The package with which the runner runs a language's tests. One module is named `driver`."""

    package: str


class Suite(Record):
    """Test files, or Cargo targets, that run together from one folder."""

    folder: str
    files: list[str]
    served: bool = False
    """Whether their model clients go to the stand-in provider."""


class Job(Record):
    """What the runner is to run. A name is a test's id, or the start of the ids below it."""

    base_commit: str
    test_patch: str = ""
    grafts: dict[str, dict[str, Any]] = {}
    """The tests of each file that also holds code. The driver puts them in place."""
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

    def serving(self, names: Collection[str]) -> "Job":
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

    def narrowed(self, names: Iterable[str]) -> "Job":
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

    def on_the_base(self, tests: Iterable[str]) -> "Job":
        """The job for these tests as they were before `test_patch`."""
        suites = [s.but(files=[self.renamed.get(f, f) for f in s.files]) for s in self.suites]
        return self.but(test_patch="", grafts={}, configs={}, suites=suites).narrowed(
            map(self.former_id, tests)
        )


class Verdict(Record):
    status: Literal["passed", "failed", "skipped"]
    kind: FailureKind | None = None
    """How it failed; or, of a skipped test, what it lacked that an environment could give."""
    message: str = ""
    seconds: float = 0
    read: str | None = None
    """A watched file that its test file has read."""


class Run(Record):
    tests: dict[str, Verdict] = {}
    unloaded: dict[str, Verdict] = {}
    """Files that gave no tests because they failed to load, or skipped themselves."""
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
        verdicts = (self.tests | self.unloaded).values()
        return self.overran or (self.stalled and any(v.status == "failed" for v in verdicts))

    def having(self, status: str) -> list[str]:
        return [name for name, verdict in self.tests.items() if verdict.status == status]

    def verdict(self, test: str) -> Verdict | None:
        """A test of a file that did not load has its file's verdict."""
        return self.tests.get(test) or self.unloaded.get(test.split("::")[0])

    def lacks(self, test: str) -> bool:
        """Whether a test that the job asked for does not exist, though its file has loaded."""
        return test not in self.tests and test.partition("::")[0] in self.loaded

    def fails(self, test: str) -> bool:
        return bool((verdict := self.verdict(test)) and verdict.status == "failed")

    def missed_a_provider(self) -> set[str]:
        """The files with a test that failed for want of a model's API."""
        failures = (self.tests | self.unloaded).items()
        return {name.split("::")[0] for name, v in failures if _NO_PROVIDER.search(v.message)}

    def summary(self) -> str:
        counts = (f"{len(self.having(s))} {s}" for s in ("passed", "failed", "skipped"))
        seconds = f"{sum(verdict.seconds for verdict in self.tests.values()):.1f} s in tests"
        return ", ".join([*counts, seconds, *(f"{file} did not load" for file in self.unloaded)])


def function_of(test: str) -> str:
    """Return a test's id without its parameters."""
    file, joint, name = test.partition("::")
    return file + joint + name.partition("[")[0]


def budget_in_tests(settings: Settings) -> float:
    """Return how many tests the files that are related to a fix may run between them."""
    return settings.test_budget * TESTS_PER_SECOND


def eval_script(job: Job, driver: Driver) -> str:
    """A script that carries the runner, the language's driver and the hidden tests."""
    files = {
        f"{package.replace('.', '/')}/{module}": resource(package, module)
        for package in ("envbuilder.in_image", driver.package)
        for module in sorted(file.name for file in resources.files(package).iterdir())
        if module.endswith(".py")
    }
    files["job"] = base64.encodebytes(zlib.compress(job.model_dump_json().encode())).decode()
    return render("envbuilder", "eval.sh.j2", files=files, driver=driver.package)


def job_in(script: str) -> Job:
    """The job that an `eval_script` carries."""
    try:
        packed = script.split(_JOB_OPENING)[-1].partition("END_OF_FILE")[0]
        return Job.model_validate_json(zlib.decompress(base64.b64decode(packed)))
    except (ValueError, zlib.error):
        raise InputError("its eval_script is not as Bugquarry wrote it") from None


def run_tests(engine: Engine, image: str, script: str, patch: str = "") -> Run:
    """Apply `patch` to the image's checkout, and run an `eval_script` there."""
    with sandbox.offline(engine, image) as box:
        return run_in(box, script, patch)


def run_in(box: sandbox.Sandbox, script: str, patch: str = "") -> Run:
    apply = f"git apply --whitespace=nowarn {sandbox.SCRATCH}/patch" if patch else ""
    box.put({"patch": patch.encode(), "eval.sh": script.encode()})
    done = box.run(
        f"cd {TESTBED}\n{apply}\nbash {sandbox.SCRATCH}/eval.sh --json",
        box.engine.settings.run_timeout,
    )
    if done.status is None:
        return Run(stopped=True, log=done.output[-2000:])
    try:
        return Run.model_validate_json(done.output.splitlines()[-2])
    except (ValidationError, IndexError):
        raise TransientError(f"The runner gave no report: {done.output[-600:]}") from None
