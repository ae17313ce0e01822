"""A fix's environment: borrowed from the nearest fix of its repository, or built and mended."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from bugquarry.edits import quoted_lines
from bugquarry.progress import AttemptLog
from bugquarry.records import Candidate
from envbuilder.build.cache import Catalogue, Lender
from envbuilder.docker.base import base_recipe
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import discard
from envbuilder.docker.images import ImageBuilder, StepFailed
from envbuilder.docker.recipe import Recipe
from envbuilder.languages.environment_patch import EnvironmentPatch, guarded
from envbuilder.languages.protocols import Language, Split
from envbuilder.runner.host import TestRunner
from envbuilder.runner.report import TestReport
from envbuilder.runner.spec import TestSpec

MAX_BUILD_ROUNDS = 12
ROUNDS_AFTER_AMENDING = 3


@dataclass
class Environment:
    spec: Any
    recipe: Recipe
    image: str
    setup_commit: str
    """The fix from whose manifests the dependencies were resolved."""
    environment_patches: list[EnvironmentPatch]
    """What a model changed. The plan holds all of it but the scripts."""
    borrowed: bool = False
    problem: StepFailed | None = None
    """Why the smoke test failed."""


class Environments:
    """Makes environments for one candidate."""

    def __init__(
        self,
        docker: DockerClient,
        language: Language,
        candidate: Candidate,
        split: Split,
        attempt_log: AttemptLog,
    ) -> None:
        self.docker = docker
        self.language = language
        self.candidate = candidate
        self.split = split
        self.attempt_log = attempt_log
        self.images = ImageBuilder(docker, candidate.repo, split.change.base, attempt_log)
        self.benches = TestRunner(docker, language.driver, keep=language.compiles)
        self._made: set[str] = set()
        self._plan = self.latest_plan = language.make_spec(split, docker.platform)
        """The latter is as far as the rules have brought it."""
        self._rounds_left = MAX_BUILD_ROUNDS
        self.catalogue = Catalogue(docker.settings.home, candidate.repo, language, docker.platform)

    def first(self) -> Environment:
        """Workers on one repository wait for its first environment, and then share it."""
        with self.docker.lock(str(self.catalogue.folder)):
            if not self._lenders():
                return self.own()
        return self.borrowed() or self.own()

    def borrowed(self) -> Environment | None:
        for cached in self._lenders():
            if spec := self.language.reuse(self._plan, cached.spec):
                self.attempt_log.record("borrow", f"Trying the dependencies of {cached.commit}.")
                with suppress(StepFailed):
                    return self._built(
                        spec, cached.commit, cached.environment_patches, borrowed=True
                    )
                break
        return None

    def own(self) -> Environment:
        """The environment that the fix's own manifests ask for."""
        environment = self._build_and_mend(self._plan, [])
        if not environment.problem:
            self.share(environment)
        return environment

    def mended(self, environment: Environment, log: str) -> Environment | None:
        """Another environment, where a rule knows what the failures in `log` need."""
        try:
            spec = self._mend(environment.spec, log)
            return self._build_and_mend(spec, environment.environment_patches) if spec else None
        except StepFailed as error:
            self.attempt_log.record("mend", f"The mended environment did not build. {error}")
            return None

    def amended(
        self,
        spec: Any,
        environment_patches: list[EnvironmentPatch],
        held: Sequence[EnvironmentPatch] = (),
    ) -> Environment:
        """`held` are those that the plan has already. A `ValueError` says what is not allowed."""
        change = self.split.change
        code = change.patch(list(filter(self.language.owns, change.paths)))
        for environment_patch in environment_patches:
            if quoted_lines(
                code, " ".join([environment_patch.script, *environment_patch.variables.values()])
            )[0]:
                raise ValueError("it holds lines of the fix, and solvers see the image")
            if f"/{self.candidate.repo}".lower() in environment_patch.script.lower():
                raise ValueError("the script may not fetch from the project's repository")
            spec = self.language.apply_patch(spec, environment_patch)
        self._rounds_left = ROUNDS_AFTER_AMENDING
        return self._build_and_mend(spec, [*held, *environment_patches])

    def with_known_repair(self) -> Environment | None:
        """With what a model changed for the nearest fix that needed one."""
        if cached := next((each for each in self._lenders() if each.environment_patches), None):
            self.attempt_log.record("borrow", f"Trying the repair of {cached.commit}.")
            with suppress(StepFailed, ValueError):
                return self.amended(self.latest_plan, cached.environment_patches)
        return None

    def run(
        self,
        environment: Environment,
        test_spec: TestSpec,
        step: str,
        patch: str = "",
        *,
        once: bool = False,
    ) -> TestReport:
        """With `once`, no container is kept for another run with this patch."""
        self.attempt_log.begin(step)
        run = self.benches.run(environment.image, test_spec, patch, once=once)
        self.attempt_log.record(step, f"{run.summary()}\n\n{run.log}")
        return run

    def smoke_test(self, environment: Environment) -> str:
        """Notes in `environment` whether any test passes. If none does, returns their errors."""
        errors: list[str] = []
        for test_spec in self.language.smoke_tests(self.split, self.docker.settings):
            run = self.run(environment, test_spec, "smoke test")
            if not run.having("passed") and (needy := run.missed_a_provider()):
                run = self.run(
                    environment, test_spec.serving(needy), "smoke test, with the provider"
                )
            if run.having("passed"):
                environment.problem = None
                return ""
            errors += [verdict.message for verdict in (run.collection_errors | run.tests).values()]
        by_cause = {tuple(re.findall(r"(?m)^E .*", error)) or error: error for error in errors}
        log = "\n".join(by_cause.values()) or "error: no test was collected"
        environment.problem = StepFailed("The smoke test", log)
        return log

    def share(self, environment: Environment) -> None:
        """Offer a working environment to the repository's other fixes."""
        if not environment.borrowed:
            self.catalogue.add(
                self.split.change.fix, environment.spec, environment.environment_patches
            )

    def close(self, keep: str | None) -> None:
        """Remove the containers, and each task image that was made but `keep`."""
        self.benches.close()
        discard(self.docker, self._made - {keep})

    def _build_and_mend(
        self, spec: Any, environment_patches: list[EnvironmentPatch]
    ) -> Environment:
        built = None
        while True:
            try:
                self.latest_plan = self.latest_plan if environment_patches else spec
                known = [cached.spec for cached in self._lenders()]
                spec = self.language.resolve(spec, self.split, self.images, known)
                self.latest_plan = self.latest_plan if environment_patches else spec
                built = self._built(spec, self.split.change.fix.commit, environment_patches)
                if not (log := self.smoke_test(built)) or not (spec := self._mend(spec, log)):
                    return built
            except StepFailed as error:
                if not (spec := self._mend(spec, f"{error}\n{error.log}")):
                    if built:
                        return built
                    raise

    def _mend(self, spec: Any, log: str) -> Any:
        if not self._rounds_left or not (autofix := self.language.autofix(spec, self.split, log)):
            return None
        self._rounds_left -= 1
        self.attempt_log.record("mend", autofix[1])
        return autofix[0]

    def _built(
        self,
        spec: Any,
        setup_commit: str,
        environment_patches: list[EnvironmentPatch],
        *,
        borrowed: bool = False,
    ) -> Environment:
        layers = self.language.layers(spec, self.split, guarded(environment_patches))
        recipe = base_recipe(self.docker).adding(*layers)
        image = self.images.build(recipe, self.candidate.instance_id)
        self._made.add(image)
        return Environment(spec, recipe, image, setup_commit, environment_patches, borrowed)

    def _lenders(self) -> list[Lender]:
        return self.catalogue.lenders(self.split.change.fix)
