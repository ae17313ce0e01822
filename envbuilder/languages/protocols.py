"""What Bugquarry must know of a language. docs/adding-a-language.md is the guide.

A language is a subclass of `Language`. It defines the abstract methods and the attributes that
have no default, and it may replace any default. The optional protocols at the end switch on
further features: callers check for them with `isinstance`.
"""

import re
from abc import abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from typing import Any, Literal, NamedTuple, Protocol, TypeVar, runtime_checkable

from bugquarry.edits import Edit
from bugquarry.git import Tree
from bugquarry.patches import Change
from bugquarry.records import Record, Track
from bugquarry.settings import Settings
from envbuilder.docker.images import ImageBuilder
from envbuilder.docker.recipe import Layer
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.variation import Choice, Expectation, Mutation
from envbuilder.runner.script import Driver
from envbuilder.runner.spec import TestSpec


class EnvironmentSpec(Record):
    """What an environment should hold. Each language has a subclass with its own fields."""

    variables: dict[str, str] = {}
    """The environment variables that its image keeps."""


Spec = TypeVar("Spec", bound=EnvironmentSpec)


class Halves(NamedTuple):
    """Two versions of a file that holds both code and tests, each with one kind of change."""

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
    """By path, for each source file whose inline tests changed."""


class PlacedTest(NamedTuple):
    """A synthesized test file, at its place in the project."""

    path: str
    name: str
    """What the ids of its tests start with."""
    files: dict[str, str]
    """The text of the test, and of each other file that must change for it to run."""


class Definition(NamedTuple):
    """A function, type, value or import that a source file defines."""

    name: str
    owner: str
    """The type that it belongs to, if any."""
    kind: Literal["function", "type", "value", "import"]
    shown: str
    """How a statement shows it: in full, with a function's signature."""
    lines: range
    parameters: tuple[str, ...] = ()


class CodeSummary(NamedTuple):
    """What the repository judge is shown of a repository's code in one language."""

    manifests: list[str]
    """The paths of the files that list its dependencies."""
    paths: list[str]
    """The paths of its source files."""
    providers: set[str]
    """The model SDKs and agent frameworks that it imports."""


class InstallsProjects(Protocol[Spec]):
    """How a language's projects are installed."""

    spec_type: type[Spec]
    version_setting: str = ""
    """The key of a `[repos]` table that gives the language's version."""

    @abstractmethod
    def make_spec(self, split: Split, platform: str) -> Spec:
        """Return what the manifests and CI say the environment should hold. Run nothing."""

    @abstractmethod
    def layers(self, spec: Spec, split: Split, environment_patches: str = "") -> list[Layer]:
        """Return the image's layers above the base.

        Only the last one, named `task`, may hold the project. It also runs the script
        `environment_patches`.
        """

    def resolve(
        self, spec: Spec, split: Split, images: ImageBuilder, known: Sequence[Spec]
    ) -> Spec:
        """Return the spec with every version pinned. `known` are the repository's cached specs."""
        return spec

    def reuse(self, spec: Spec, cached: Spec) -> Spec | None:
        """Return the spec with a cached spec's dependencies, or None if they cannot serve it."""
        return None

    def top_up(self, spec: Spec, cached: Spec) -> Spec | None:
        """Return a spec that resolves to a cached spec's dependencies, plus those that it lacks."""
        return None

    def could_differ(
        self, own: Spec, reused: Spec, imported: Collection[str], resolve_own: Callable[[], Spec]
    ) -> bool:
        """Return False if tests that import only these packages must fare alike in both specs."""
        return True

    def autofix(self, spec: Spec, split: Split, log: str) -> tuple[Spec, str] | None:
        """Return a spec that avoids the failure in `log`, and a sentence on what was changed."""
        return None

    def alternatives(self, spec: Spec, split: Split, *, skipped: bool) -> list[tuple[Spec, str]]:
        """Return specs in which a bug may show that does not in this one, each with a sentence.

        `skipped` says that some of the fix's own tests were skipped here.
        """
        return []

    def apply_patch(self, spec: Spec, environment_patch: EnvironmentPatch) -> Spec:
        """Return the spec with a patch's changes, or raise a `ValueError` that says why not.

        The patch's script is no part of a spec: it reaches the image through `layers`.
        """
        if environment_patch != EnvironmentPatch(script=environment_patch.script):
            raise ValueError("only `script` can change an environment of this language")
        return spec


class RunsTests(Protocol):
    """How a language's tests are told from its code, selected and run."""

    driver: Driver
    """The package that runs the tests inside an image."""
    steering: re.Pattern[str]
    """Matches the files that change how tests run, wherever they lie. The runner restores them."""
    compiles: bool = False
    """Whether tests are compiled with the project. The runs on one side of a fix then share a
    container, so as to build only once."""
    has_inline_tests: bool = False
    """Whether a source file may hold tests. If so, the language replaces `divide`."""
    test_path_hints: tuple[str, ...] = ()
    """Regular expressions for the paths that `is_test` may accept although they hold none of the
    words test, fixture and snap. Triage relies on this, so as not to ask about every path."""
    test_settings: tuple[str, ...] = ()
    """The files and folders that `has_unusual_tests` reads."""

    @abstractmethod
    def is_test(self, path: str, tree: Tree) -> bool:
        """Return whether a file belongs to the tests, as code or as data."""

    @abstractmethod
    def select_tests(self, split: Split, settings: Settings) -> TestSpec:
        """Return the tests that the fix changed, and those of the modules that it changed."""

    @abstractmethod
    def smoke_tests(self, split: Split, settings: Settings) -> list[TestSpec]:
        """Return small test specs, best first. One passing test shows that an environment works."""

    def has_unusual_tests(self, tree: Tree) -> bool:
        """Return whether a project's settings put tests where the attributes above allow none."""
        return False

    def changes_only_prose(self, change: Change, path: str) -> bool:
        """Return whether a change to a file that holds tests, such as a README, touches none."""
        return False

    def divide(self, change: Change, path: str) -> Halves | None:
        """Separate the changes to a source file's inline tests from those to its code.

        Return None if its inline tests did not change.
        """
        return None


class Language(InstallsProjects[Any], RunsTests, Protocol):
    """All that a language needs to yield tasks. No other code reads the fields of its specs."""

    name: str
    """As in a task's `language` column, such as `python`."""
    title: str
    """As people and GitHub write it, such as `Python`."""
    package: str
    """The package that holds its templates."""
    suffixes: tuple[str, ...]
    """Of its source files, each with its dot."""
    track: Track = "general"
    """The track of its tasks. Only a `general` one can be judged to be a harness bug."""
    comment: re.Pattern[str] | None = None
    """Matches the rest of a line, from where a comment may start. It speeds up the prefilter."""
    git_diff_driver: str | None = None
    """The built-in driver with which git finds the function that holds a hunk, such as `golang`."""
    protected_files: tuple[str, ...] = ()
    """Git patterns for the files, other than source files, that a repair's script may not add."""

    def owns(self, path: str) -> bool:
        """Return whether this is a source file of the language."""
        return path.endswith(self.suffixes)

    def same_program(self, before: str, after: str, *, docs: bool = True) -> bool:
        """Return whether two texts differ only in spacing and comments that mean nothing.

        Documentation that a program can read means something, unless `docs` is off. The default
        knows no syntax, and ignores only blank lines and spaces at the end of a line.
        """
        return _filled_lines(before) == _filled_lines(after)

    def declared_licenses(self, tree: Tree) -> dict[str, str]:
        """Return the SPDX expression that each manifest at the top declares, by its path."""
        return {}


def _filled_lines(text: str) -> list[str]:
    return [line.rstrip() for line in text.splitlines() if line.strip()]


@runtime_checkable
class ReadsSymbols(Protocol):
    """Optional. With it, the audit finds the names and the wording that only the fix has."""

    def definitions(self, tree: Tree, path: str, text: str) -> list[Definition]:
        """Return what a source file defines, or nothing if it cannot be parsed."""

    def literals(self, text: str) -> list[tuple[range, str]]:
        """Return a source file's strings, each with its lines. Documentation is left out."""


@runtime_checkable
class VariesCode(ReadsSymbols, Protocol):
    """Optional. With it, the audit runs witnesses, and variants that are finer than hunks."""

    broken_code: re.Pattern[str] | None
    """Matches the failure of a test whose code is invalid, where no compiler says so first."""
    manifests: re.Pattern[str]
    """Matches the files that declare dependencies. The image has those, whatever a patch says."""

    def choices(self, text: str) -> list[Choice]:
        """Return the arbitrary details of a source file, each with an alternative."""

    def mutations(self, text: str) -> list[Mutation]:
        """Return small changes to a source file, each of which leaves out some behaviour."""

    def same_behaviour(self, before: str, after: str) -> bool:
        """Return whether two texts differ only in docs, logging and hints that nothing runs."""

    def expectations(self, text: str) -> list[Expectation]:
        """Return a test file's assertions that compare a result with exact strings."""


@runtime_checkable
class WritesTests(Protocol):
    """Optional. With it, a fix that ships no test can be given one."""

    def may_have_snippets(self, statement: str) -> bool:
        """Return False where `extract_snippets` would find nothing, whatever the fix."""

    def extract_snippets(self, statement: str, split: Split) -> list[str]:
        """Return a test file for each runnable snippet in an issue."""

    def place_test(self, split: Split, text: str) -> PlacedTest:
        """Return where a new test file goes, for a fix whose environment has been built."""

    def lint_test(self, test: str, tree: Tree, edits: list[Edit]) -> str | None:
        """Return how a test skips, reads source code or mocks what was fixed, if it does.

        Raise a `ValueError` that says where the test cannot be parsed.
        """

    def reachability_probes(self, edits: list[Edit], failure: str) -> dict[str, str]:
        """Return the fixed files, changed so that the process ends at any line of the fix.

        `failure` is how the test failed before the fix. The result is empty where probes cannot
        tell whether such a test reaches the fix.
        """


@runtime_checkable
class HasExtensions(Protocol):
    """Optional. With it, a fix in another language can be tested by this language's tests."""

    def compiles_in(self, tree: Tree, path: str) -> bool:
        """Return whether a source file of another language may be part of a project's build."""


@runtime_checkable
class ReadsCompileErrors(Protocol):
    """Optional. With it, a grade names the compiler's error codes, and a score groups them."""

    def compile_error_codes(self, output: str) -> list[str]:
        """Return the codes of this language's errors in a compiler's output."""

    def compile_error_group(self, code: str) -> str | None:
        """Return the name of a code's group, or None if the code is in none."""


@runtime_checkable
class Discoverable(Protocol):
    """Optional. With it, the schedule tracks repositories of the language that nobody named.

    With a `track` of its own, any repository that passes the gates is tracked. On the `general`
    track, only those that the repository judge finds to be agent projects are.
    """

    title: str
    track: Track
    github_aliases: tuple[str, ...]
    """What else GitHub may give as the main language of such a repository."""
    topic_words: tuple[str, ...]
    """Lower-case words that make an event's repository worth a look."""

    def min_stars(self, settings: Settings) -> int:
        """Return how many stars a repository needs."""

    def has_tests(self, tree: Tree) -> bool:
        """Return whether a repository seems to have tests in this language."""


@runtime_checkable
class SummarizesCode(Protocol):
    """Optional. With it, the repository judge sees a repository's code in this language."""

    def summarize_code(self, tree: Tree) -> CodeSummary:
        """Return the manifests, the source files and the imported model SDKs."""
