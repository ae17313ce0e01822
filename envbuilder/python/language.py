"""Python, as `envbuilder.language.Language` asks for it."""

import re
from collections.abc import Sequence

from bugquarry.patches import Change
from envbuilder.images import ImageBuilder
from envbuilder.language import Split
from envbuilder.python import (
    amending,
    cheating,
    layers,
    layout,
    outline,
    selection,
    snippets,
    tripwires,
)
from envbuilder.python.in_image.driver import STEERING
from envbuilder.python.install_mends import Mend, mend_install
from envbuilder.python.plan import Plan, gather, make_plan
from envbuilder.python.requirements import name_of
from envbuilder.python.resolve import resolve
from envbuilder.python.run_mends import mend_run
from envbuilder.recipe import Layer
from envbuilder.testrun import Driver


class Python:
    name = "python"
    plan_type = Plan
    driver = Driver("envbuilder.python.in_image")
    steering = STEERING
    compiles = False
    inline_tests = False
    comment = re.compile("#.*")

    is_test = staticmethod(layout.is_test)
    select_tests = staticmethod(selection.select_tests)
    smoke_tests = staticmethod(selection.smoke_tests)
    plan = staticmethod(make_plan)
    amend = staticmethod(amending.amend)
    same_program = staticmethod(outline.same_program)
    definitions = staticmethod(outline.definitions)
    literals = staticmethod(outline.literals)
    may_lift = staticmethod(snippets.may_lift)
    lift = staticmethod(snippets.lift)
    place_test = staticmethod(selection.place_test)
    cheats = staticmethod(cheating.cheats)
    tripwires = staticmethod(tripwires.wire)

    def owns(self, path: str) -> bool:
        return path.endswith(".py")

    def divide(self, change: Change, path: str) -> None:
        return None

    def resolve(
        self, plan: Plan, split: Split, images: ImageBuilder, known: Sequence[Plan]
    ) -> Plan:
        return resolve(plan, split.change.fix, images, known)

    def borrow(self, plan: Plan, lender: Plan) -> Plan | None:
        holds_the_project = plan.local.keys() & set(map(name_of, lender.pins))
        if holds_the_project or lender.python not in plan.pythons:
            return None
        if plan.roots[0] not in lender.roots:
            return None
        siblings = [root for root in lender.roots if root in plan.local.values()]
        return lender.but(
            roots=list(dict.fromkeys(plan.roots + siblings)),
            local=plan.local,
            variables=lender.variables | plan.variables,
            copies=plan.copies,
        )

    def layers(self, plan: Plan, split: Split, amendments: str = "") -> list[Layer]:
        return [
            *layers.tools(plan),
            layers.dependencies(plan),
            layers.task(plan, split, amendments),
        ]

    def mend(self, plan: Plan, split: Split, log: str) -> Mend | None:
        tree = split.change.fix
        if re.match(r"The (system|dependencies|task) layer failed", log):
            return mend_install(plan, gather(plan, tree, lambda r: plan.project(tree, r)), log)
        return mend_run(plan, tree, log)
