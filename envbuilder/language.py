"""What Bugquarry must know of a language: what is a test, how to install, how to run."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from bugquarry.git import Tree
from bugquarry.patches import Change
from bugquarry.records import Record
from bugquarry.settings import Settings
from envbuilder.images import ImageBuilder
from envbuilder.recipe import Layer
from envbuilder.testrun import Driver, Job

Plan = TypeVar("Plan", bound=Record)


class Halves(NamedTuple):
    """A file that holds both code and tests, with one kind of change at a time."""

    fixed: str
    """The fix's code with the base's tests."""
    tested: str
    """The base's code with the fix's tests."""
    graft: dict[str, Any]
    """What the language's driver needs to put the fix's tests into any version of the file."""


class Split(NamedTuple):
    """A change, and which of its paths are the fix and which its tests. A path may be both."""

    change: Change
    source_paths: list[str]
    test_paths: list[str]
    halves: Mapping[str, Halves] = {}
    """For each file whose code and tests were parted."""


class Language(Protocol[Plan]):
    name: str
    plan_type: type[Plan]
    driver: Driver
    compiles: bool
    """Whether the runs on one side of a fix share a container, so as to build only once."""

    def owns(self, path: str) -> bool:
        """Whether this is source code of the language."""

    def is_test(self, path: str, tree: Tree) -> bool:
        """Whether a file belongs to the tests, as code or as data."""

    def divide(self, change: Change, path: str) -> Halves | None:
        """Part the changes to a source file's own tests from those to its code."""

    def same_program(self, before: str, after: str) -> bool:
        """Whether two texts differ only in spacing and comments that mean nothing."""

    def select_tests(self, split: Split, settings: Settings) -> Job:
        """The tests that the fix changed, and those of the modules that it changed."""

    def smoke_tests(self, split: Split, settings: Settings) -> list[Job]:
        """Small jobs, best first, of which one passing test shows that an environment works."""

    def plan(self, split: Split) -> Plan:
        """What manifests and CI say the environment should hold. Runs nothing."""

    def resolve(
        self, plan: Plan, split: Split, images: ImageBuilder, known: Sequence[Plan]
    ) -> Plan:
        """The plan with every version pinned."""

    def borrow(self, plan: Plan, lender: Plan) -> Plan | None:
        """The plan with a resolved one's dependencies, unless they cannot serve it."""

    def layers(self, plan: Plan, split: Split) -> list[Layer]:
        """The layers above the base. Only the last may hold anything of the project."""

    def mend(self, plan: Plan, split: Split, log: str) -> tuple[Plan, str] | None:
        """A plan that avoids the failure in `log`, and what was changed."""


def languages() -> list[Language[Any]]:
    from envbuilder.python.language import Python
    from envbuilder.rust.language import Rust

    return [Python(), Rust()]
