"""What Bugquarry must know of a language: what is a test, how to install, how to run."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, TypeVar

from bugquarry.patches import Change
from bugquarry.records import Record
from bugquarry.settings import Settings
from envbuilder.images import ImageBuilder
from envbuilder.recipe import Layer
from envbuilder.testrun import Job

Plan = TypeVar("Plan", bound=Record)


class Split(NamedTuple):
    """A change, and which of its paths are the fix and which its tests."""

    change: Change
    source_paths: list[str]
    test_paths: list[str]


class Language(Protocol[Plan]):
    name: str
    plan_type: type[Plan]

    def owns(self, path: str) -> bool:
        """Whether this is source code of the language."""

    def is_test(self, path: str, read: Callable[[str], str]) -> bool:
        """Whether a file belongs to the tests, as code or as data."""

    def same_program(self, before: str, after: str) -> bool:
        """Whether two texts that differ only in spacing mean the same."""

    def select_tests(self, split: Split, settings: Settings) -> Job:
        """The tests that the fix changed, and those of the modules that it changed."""

    def smoke_tests(self, split: Split, settings: Settings) -> list[Job]:
        """Small jobs, best first, of which one passing test shows that an environment works."""

    def driver(self) -> dict[str, str]:
        """The files that the runner needs, `driver.py` among them."""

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

    return [Python()]
