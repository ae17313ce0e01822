"""What Bugquarry must know of a language: its tests, how to install, how to run, how to read."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar, runtime_checkable

from bugquarry.edits import Edit
from bugquarry.git import Tree
from bugquarry.patches import Change
from bugquarry.records import Record, Track
from bugquarry.settings import Settings
from envbuilder.docker.images import ImageBuilder
from envbuilder.docker.recipe import Layer
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.runner.script import Driver
from envbuilder.runner.spec import TestSpec


class EnvironmentSpec(Record):
    """What an environment should hold. Each language has a subclass with its own fields."""


Spec = TypeVar("Spec", bound=EnvironmentSpec)


class Halves(NamedTuple):
    """A file that holds both code and tests, with one kind of change at a time."""

    fixed: str
    """The fix's code with the base's tests."""
    tested: str
    """The base's code with the fix's tests."""
    inline_tests: dict[str, Any]
    """What the language's driver needs to put the fix's tests into any version of the file."""


class Split(NamedTuple):
    """A change, and which of its paths are the fix and which its tests. A path may be both."""

    change: Change
    source_paths: list[str]
    test_paths: list[str]
    halves: Mapping[str, Halves] = {}
    """For each file whose code and tests were parted."""


class PlacedTest(NamedTuple):
    """A test file of our own, in the project."""

    path: str
    name: str
    """What the ids of its tests start with."""
    files: dict[str, str]
    """The test, and what else must change for it to run."""


class Definition(NamedTuple):
    """A name that code gives to something."""

    name: str
    owner: str
    """The type that it belongs to, if any."""
    kind: Literal["function", "type", "value", "import"]
    shown: str
    """In full, with a function's signature."""
    lines: range
    parameters: tuple[str, ...] = ()


class Installs(Protocol[Spec]):
    """How a language's projects are installed."""

    spec_type: type[Spec]

    def make_spec(self, split: Split, platform: str) -> Spec:
        """What manifests and CI say the environment should hold. Runs nothing."""

    def resolve(
        self, spec: Spec, split: Split, images: ImageBuilder, known: Sequence[Spec]
    ) -> Spec:
        """The plan with every version pinned."""

    def reuse(self, spec: Spec, cached: Spec) -> Spec | None:
        """The plan with a resolved one's dependencies, unless they cannot serve it."""

    def layers(self, spec: Spec, split: Split, environment_patches: str = "") -> list[Layer]:
        """Return the layers above the base. Only the last holds the project, and runs patches."""

    def autofix(self, spec: Spec, split: Split, log: str) -> tuple[Spec, str] | None:
        """A plan that avoids the failure in `log`, and what was changed."""

    def apply_patch(self, spec: Spec, environment_patch: EnvironmentPatch) -> Spec:
        """The plan with a model's changes. A `ValueError` says what is wrong with them."""


class RunsTests(Protocol):
    """How a language's tests are told from its code, selected and run."""

    driver: Driver
    steering: re.Pattern[str]
    """The files that change how tests run, wherever they lie. The runner restores them."""
    compiles: bool
    """Whether the runs on one side of a fix share a container, so as to build only once."""
    has_inline_tests: bool
    """Whether a source file may hold tests."""
    comment: re.Pattern[str]
    """The rest of a line, from where a comment may start."""

    def owns(self, path: str) -> bool:
        """Whether this is source code of the language."""

    def is_test(self, path: str, tree: Tree) -> bool:
        """Whether a file belongs to the tests, as code or as data."""

    def divide(self, change: Change, path: str) -> Halves | None:
        """Part the changes to a source file's own tests from those to its code."""

    def same_program(self, before: str, after: str, *, docs: bool = True) -> bool:
        """Whether two texts differ only in spacing and comments that mean nothing.

        Documentation that a program can read means something, unless `docs` is off.
        """

    def select_tests(self, split: Split, settings: Settings) -> TestSpec:
        """The tests that the fix changed, and those of the modules that it changed."""

    def smoke_tests(self, split: Split, settings: Settings) -> list[TestSpec]:
        """Small jobs, best first, of which one passing test shows that an environment works."""


class Language(Installs[Any], RunsTests, Protocol):
    """All that a language needs to yield tasks. Only it can read its own specs."""

    name: str
    package: str
    """The package that holds its templates."""
    track: Track
    """The track of its tasks. Only a `general` one can be judged to be a harness bug."""


@runtime_checkable
class ReadsSymbols(Protocol):
    """Optional. With it, the audit finds the names and the wording that only the fix has."""

    def definitions(self, tree: Tree, path: str, text: str) -> list[Definition]:
        """What a source file defines, if it can be parsed."""

    def literals(self, text: str) -> list[tuple[range, str]]:
        """A source file's strings, documentation aside, each with its lines."""


@runtime_checkable
class WritesTests(Protocol):
    """Optional. With it, a fix that ships no test can be given one."""

    def may_have_snippets(self, statement: str) -> bool:
        """False where `extract_snippets` would find nothing, whatever the fix."""

    def extract_snippets(self, statement: str, split: Split) -> list[str]:
        """A test file for each runnable snippet in an issue."""

    def place_test(self, split: Split, text: str) -> PlacedTest:
        """Where a new test file goes, for a fix whose environment has been built."""

    def lint_test(self, test: str, tree: Tree, edits: list[Edit]) -> str | None:
        """How a test's syntax shows it to skip, to read source, or to mock what was fixed.

        A `ValueError` says where it cannot be parsed.
        """

    def reachability_probes(self, edits: list[Edit], failure: str) -> dict[str, str]:
        """The fixed files, made to end the process at any changed line.

        Empty where that cannot tell whether a test, which failed so before, reaches the fix.
        """
