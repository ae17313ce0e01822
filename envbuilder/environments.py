"""A fix's environment: borrowed from the nearest fix of its repository, or built and mended."""

from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from bugquarry.files import write_whole
from bugquarry.progress import Journal
from bugquarry.records import Candidate, Record
from envbuilder.base import base_recipe
from envbuilder.benches import Benches
from envbuilder.engine import Engine
from envbuilder.housekeeping import discard
from envbuilder.images import ImageBuilder, StepFailed
from envbuilder.language import Language, Split
from envbuilder.recipe import Recipe
from envbuilder.testrun import Job, Run

MAX_BUILD_ROUNDS = 12


@dataclass
class Environment:
    plan: Any
    recipe: Recipe
    image: str
    setup_commit: str
    """The fix from whose manifests the dependencies were resolved."""
    borrowed: bool = False
    problem: str | None = None
    """Why the smoke test failed."""


class _Entry(Record):
    """A working environment, noted under the home for other fixes to borrow."""

    commit: str
    date: datetime
    plan: dict[str, Any]


class _Lender(NamedTuple):
    commit: str
    plan: Any


class Environments:
    """Makes environments for one candidate."""

    def __init__(
        self,
        engine: Engine,
        language: Language[Any],
        candidate: Candidate,
        split: Split,
        journal: Journal,
    ) -> None:
        self.engine = engine
        self.language = language
        self.candidate = candidate
        self.split = split
        self.journal = journal
        self.images = ImageBuilder(engine, candidate.repo, split.change.base, journal)
        self.benches = Benches(engine, language.driver, keep=language.compiles)
        self._made: set[str] = set()
        self._plan = language.plan(split)
        self._rounds_left = MAX_BUILD_ROUNDS
        name = candidate.repo.replace("/", "__")
        self._catalogue = Path(engine.settings.home, "environments", name, language.name)

    def first(self) -> Environment:
        """Workers on one repository wait for its first environment, and then share it."""
        with self.engine.lock(str(self._catalogue)):
            if not (lenders := self._lenders()):
                return self.own()
        for lender in lenders:
            if plan := self.language.borrow(self._plan, lender.plan):
                self.journal.record("borrow", f"Trying the dependencies of {lender.commit}.")
                try:
                    return self._built(plan, lender.commit, borrowed=True)
                except StepFailed:
                    break
        return self.own()

    def own(self) -> Environment:
        """The environment that the fix's own manifests ask for."""
        return self._build_and_mend(self._plan)

    def mended(self, environment: Environment, log: str) -> Environment | None:
        """Another environment, where a rule knows what the failures in `log` need."""
        try:
            plan = self._mend(environment.plan, log)
            return self._build_and_mend(plan) if plan else None
        except StepFailed as error:
            self.journal.record("mend", f"The mended environment did not build. {error}")
            return None

    def run(self, environment: Environment, job: Job, step: str, patch: str = "") -> Run:
        self.journal.begin(step)
        run = self.benches.run(environment.image, job, patch)
        self.journal.record(step, f"{run.summary()}\n\n{run.log}")
        return run

    def smoke_test(self, environment: Environment) -> str:
        """Notes in `environment` whether any test passes. If none does, returns their errors."""
        errors: list[str] = []
        for job in self.language.smoke_tests(self.split, self.engine.settings):
            run = self.run(environment, job, "smoke test")
            if run.having("passed"):
                environment.problem = None
                return ""
            errors += [verdict.message for verdict in (run.unloaded | run.tests).values()]
        log = "\n".join(errors) or "error: no test was collected"
        environment.problem = str(StepFailed("The smoke test", log))
        return log

    def share(self, environment: Environment) -> None:
        """Offer a working environment to the repository's other fixes."""
        if not environment.borrowed:
            fix = self.split.change.fix
            entry = _Entry(commit=fix.commit, date=fix.date, plan=environment.plan.model_dump())
            write_whole(self._catalogue / f"{fix.commit}.json", entry.model_dump_json())

    def close(self, keep: str | None) -> None:
        """Remove the containers, and each task image that was made but `keep`."""
        self.benches.close()
        discard(self.engine, self._made - {keep})

    def _build_and_mend(self, plan: Any) -> Environment:
        built = None
        while True:
            try:
                known = [lender.plan for lender in self._lenders()]
                plan = self.language.resolve(plan, self.split, self.images, known)
                built = self._built(plan, self.split.change.fix.commit)
                if not (log := self.smoke_test(built)):
                    self.share(built)
                    return built
                if not (plan := self._mend(plan, log)):
                    return built
            except StepFailed as error:
                if not (plan := self._mend(plan, f"{error}\n{error.log}")):
                    if built:
                        return built
                    raise

    def _mend(self, plan: Any, log: str) -> Any:
        if not self._rounds_left or not (mend := self.language.mend(plan, self.split, log)):
            return None
        self._rounds_left -= 1
        self.journal.record("mend", mend[1])
        return mend[0]

    def _built(self, plan: Any, setup_commit: str, *, borrowed: bool = False) -> Environment:
        recipe = base_recipe(self.engine.settings).adding(*self.language.layers(plan, self.split))
        image = self.images.build(recipe, self.candidate.instance_id)
        self._made.add(image)
        return Environment(plan, recipe, image, setup_commit, borrowed)

    def _lenders(self) -> list[_Lender]:
        """The repository's working environments, nearest in time first."""
        found = []
        for file in sorted(self._catalogue.glob("*.json")):
            try:
                entry = _Entry.model_validate_json(file.read_bytes())
                plan = self.language.plan_type.model_validate(entry.plan)
            except ValidationError:
                continue  # The catalogue only saves time: another version's entry is passed over.
            distance = abs(entry.date - self.split.change.fix.date)
            found.append((distance, _Lender(entry.commit, plan)))
        return [lender for _, lender in sorted(found, key=lambda pair: pair[0])]
