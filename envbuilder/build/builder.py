"""Making a fix's environments: from a cached one, or from its own manifests and autofixes."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from functools import cached_property, partial
from typing import Protocol

from bugquarry.edits import quoted_lines
from bugquarry.records import Candidate
from envbuilder.build.autofixer import AUTOFIX, Autofixer
from envbuilder.build.cache import CachedEnvironment, EnvironmentCache
from envbuilder.build.environment import BuildFailure, BuildState, Environment
from envbuilder.build.smoke import SmokeTest
from envbuilder.build.user_patch import user_patch, with_user_patch
from envbuilder.docker.base import base_recipe
from envbuilder.docker.images import ImageBuilder, StepFailed
from envbuilder.docker.other_repos import find_submodules
from envbuilder.docker.recipe import OtherCommit
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.patch_script import patch_script
from envbuilder.languages.protocols import EnvironmentSpec, Language, Split
from envbuilder.runner.host import TestRunner
from envbuilder.runner.report import TestReport
from envbuilder.runner.spec import TestSpec

MAX_AUTOFIXES = 12
AUTOFIXES_AFTER_A_PATCH = 3


class OwnTestsRun(Protocol):
    @property
    def has_a_pass(self) -> bool: ...

    @property
    def failure_log(self) -> str: ...


OwnTests = Callable[[Environment], OwnTestsRun]
"""Runs the fix's own tests, which must run anyway, and so can spare a smoke test."""


class EnvironmentBuilder:
    """Makes environments for one candidate, and runs tests in them.

    It reads and writes no file of the home. What it learns is in `cache` and `state`.
    """

    def __init__(
        self,
        candidate: Candidate,
        language: Language,
        split: Split,
        images: ImageBuilder,
        runner: TestRunner,
        cache: EnvironmentCache,
        state: BuildState | None,
    ) -> None:
        self.candidate = candidate
        self.language = language
        self.split = split
        self.images = images
        self.docker = images.docker
        self.settings = images.docker.settings
        self.attempt_log = images.attempt_log
        self.cache = cache
        self.task_images: set[str] = set()
        """The candidate's own images that were built or used here."""
        self._runner = runner
        self._resolved: dict[str, EnvironmentSpec] = {}
        patch = user_patch(self.settings, candidate.repo, language)
        if state is None:
            spec = language.make_spec(split, self.docker.platform)
            spec = with_user_patch(spec, patch, candidate.repo, language)
            state = BuildState(own_spec=spec, latest_spec=spec, autofixes_left=MAX_AUTOFIXES)
        self._autofixer = Autofixer(candidate.repo, language, split, self.attempt_log, patch, state)

    @property
    def state(self) -> BuildState:
        return self._autofixer.state.but(
            last_layer=self.images.reached or self._autofixer.state.last_layer
        )

    def reuse_cached(self) -> Environment | None:
        """Build with the dependencies of the nearest fix whose environment can serve this one."""
        for cached in self._nearest_cached():
            spec = self.language.reuse(self._autofixer.state.own_spec, cached.spec)
            if not spec:
                continue
            self.attempt_log.record("reuse", f"Trying the dependencies of {cached.commit}.")
            try:
                return self._build(spec, cached.commit, cached.patches).but(reused=True)
            except StepFailed:
                return None
        return self._top_up_cached()

    def build_own(self, own_tests: OwnTests | None = None) -> Environment:
        """Build what the fix's own manifests ask for, and cache it if it works."""
        environment = self._build_with_autofixes(self._autofixer.state.own_spec, [], own_tests)
        if not environment.smoke_failure:
            self.add_to_cache(environment)
        return environment

    def own_could_differ(self, reused: Environment, imported: Collection[str]) -> bool:
        """Return whether tests that import these packages may fare otherwise in its own."""
        own = self._autofixer.state.own_spec
        resolve = partial(self._resolve, own, [])
        return self.language.could_differ(own, reused.spec, imported, resolve)

    def build_autofixed(
        self, environment: Environment, log: str, own_tests: OwnTests
    ) -> Environment | None:
        """Build another environment, if a rule knows what the failures in `log` need."""
        return self._rebuild(environment, self._autofixer.autofix(environment.spec, log), own_tests)

    def build_supplied(
        self, environment: Environment, own_log: str, whole_log: str, own_tests: OwnTests
    ) -> Environment | None:
        """Build another with the services that the fix's tests lack, and any test's programs."""
        spec = self._autofixer.supply(environment.spec, own_log, whole_log)
        return self._rebuild(environment, spec, own_tests)

    def build_alternatives(
        self, environment: Environment, own_tests: OwnTests, *, skipped: bool
    ) -> Iterator[Environment]:
        """Build, one at a time, environments in which a bug may show that does not in this one."""
        usual = self._autofixer.state
        spec = usual.own_spec if environment.reused else environment.spec
        patches = [] if environment.reused else environment.patches
        for other, description in self.language.alternatives(spec, self.split, skipped=skipped):
            self.attempt_log.begin("no test fails before the fix, so another environment is tried")
            self._autofixer.state = usual.but(autofixes_left=AUTOFIXES_AFTER_A_PATCH + 1)
            other = self._autofixer.accept(spec, other, description)
            built = self._rebuild(environment.but(patches=patches), other, own_tests)
            self._autofixer.state = usual
            if built:
                yield built.but(alternative=description)

    def build_patched(
        self,
        spec: EnvironmentSpec,
        patches: Sequence[EnvironmentPatch],
        earlier: Sequence[EnvironmentPatch] = (),
    ) -> Environment:
        """Build with a model's patches. `earlier` are those that the spec has already.

        A `ValueError` says why a patch is not allowed.
        """
        for patch in patches:
            self._refuse_leaks(patch)
            spec = self._autofixer.as_the_user_wants(self.language.apply_patch(spec, patch))
        self._note(autofixes_left=AUTOFIXES_AFTER_A_PATCH)
        return self._build_with_autofixes(spec, [*earlier, *patches])

    def build_with_cached_repair(self) -> Environment | None:
        """Build with the patches that a model made for the nearest fix that needed some."""
        repaired = [cached for cached in self._nearest_cached() if cached.patches]
        if repaired:
            self.attempt_log.record("reuse", f"Trying the repair of {repaired[0].commit}.")
            with suppress(StepFailed, ValueError):
                return self.build_patched(self._autofixer.state.latest_spec, repaired[0].patches)
        return None

    def add_to_cache(self, environment: Environment, *, has_task: bool = False) -> None:
        """Offer a working environment to the repository's other fixes."""
        fix = self.split.change.fix
        is_anothers = environment.reused and environment.setup_commit != fix.commit
        if is_anothers or environment.alternative:
            return
        cached = CachedEnvironment(
            commit=fix.commit,
            date=fix.date,
            spec=environment.spec,
            patches=environment.patches,
            user_patch=self._autofixer.user_patch,
            platform=self.docker.platform,
            has_task=has_task,
        )
        self.cache = self.cache.with_environment(cached)

    def image_of(self, environment: Environment) -> str:
        """Return the environment's image. It is built again if an earlier stage ran elsewhere."""
        if environment.image not in self.task_images:
            self.images.build(environment.recipe, self.candidate.instance_id)
            self.task_images.add(environment.image)
        return environment.image

    def run_tests(
        self,
        environment: Environment,
        test_spec: TestSpec,
        step: str,
        patch: str = "",
        *,
        fresh: bool = False,
        warm: bool = False,
    ) -> TestReport:
        """Run tests after applying `patch`.

        With `fresh`, they get a container of their own. Otherwise, `warm` allows a warm run.
        """
        image = self.image_of(environment)
        self.attempt_log.begin(step)
        report = None
        if warm and not fresh:
            report = self._runner.run_warm(image, environment.recipe, test_spec, patch)
        report = report or self._runner.run(image, test_spec, patch, fresh=fresh)
        self.attempt_log.record(step, f"{report.summary()}\n\n{report.log}")
        return report

    def start_again_cold(self, earlier: BuildState) -> None:
        """Discard the warm containers that have misled this fix, and give back its autofixes."""
        self._runner.discard_warm_containers()
        self.give_back_autofixes(earlier)

    def give_back_autofixes(self, earlier: BuildState) -> None:
        """Allow the autofixes since then again, as the environments that had them are not used."""
        self._note(
            autofixes_left=earlier.autofixes_left,
            supplied=earlier.supplied,
            services=earlier.services,
        )

    def run_smoke_test(self, environment: Environment) -> BuildFailure | None:
        """Run a few of the project's tests. Return their errors if the environment does not work.

        One pass is enough for a fix with tests of its own, as those will show more.
        """
        return self._smoke_test(environment).failure(thorough=not self.split.test_paths)

    def find_common_failure(
        self, environment: Environment, own_files: TestReport
    ) -> BuildFailure | None:
        """Return the errors of the base's tests, if they show why the fix's test files fail."""
        return self._smoke_test(environment).common_failure(own_files)

    def _note(self, **changes: object) -> None:
        self._autofixer.state = self._autofixer.state.but(**changes)

    def _smoke_test(self, environment: Environment) -> SmokeTest:
        test_specs = self.language.smoke_tests(self.split, self.settings)
        return SmokeTest(test_specs, partial(self.run_tests, environment))

    def _rebuild(
        self, environment: Environment, spec: EnvironmentSpec | None, own_tests: OwnTests
    ) -> Environment | None:
        if not spec:
            return None
        try:
            return self._build_with_autofixes(spec, environment.patches, own_tests)
        except StepFailed as error:
            self.attempt_log.record(AUTOFIX, f"The changed environment did not build. {error}")
            return None

    def _top_up_cached(self) -> Environment | None:
        """Build with the nearest fix's dependencies, and those that this one needs besides."""
        for cached in self._nearest_cached():
            spec = self.language.top_up(self._autofixer.state.own_spec, cached.spec)
            if not spec:
                continue
            self.attempt_log.record("reuse", f"Adding to the dependencies of {cached.commit}.")
            try:
                spec = self.language.resolve(spec, self.split, self.images, [cached.spec])
                return self._build(spec, self.split.change.fix.commit, []).but(reused=True)
            except StepFailed:
                return None
        return None

    def _build_with_autofixes(
        self,
        spec: EnvironmentSpec,
        patches: list[EnvironmentPatch],
        own_tests: OwnTests | None = None,
    ) -> Environment:
        """Build and test, again after each autofix. Return the last environment that built.

        The smoke test runs only if `own_tests` show neither that it works nor what it lacks.
        """
        built = None
        while True:
            try:
                spec = self._resolve(spec, patches)
                environment = self._build(spec, self.split.change.fix.commit, patches)
                built = environment
                next_spec = None
                if own_tests:
                    run = own_tests(environment)
                    if run.has_a_pass:
                        return environment
                    if run.failure_log:
                        next_spec = self._autofixer.after_failed_tests(spec, run.failure_log)
                if not next_spec:
                    built = environment.but(smoke_failure=self.run_smoke_test(environment))
                    if not built.smoke_failure:
                        return built
                    log = built.smoke_failure.log
                    next_spec = self._autofixer.after_failed_tests(spec, log)
                if not next_spec:
                    return built
            except StepFailed as error:
                next_spec = self._autofixer.autofix(spec, f"{error}\n{error.log}")
                if not next_spec:
                    if built:
                        return built.but(
                            smoke_failure=built.smoke_failure or self.run_smoke_test(built)
                        )
                    raise
            spec = next_spec

    def _resolve(self, spec: EnvironmentSpec, patches: list[EnvironmentPatch]) -> EnvironmentSpec:
        """Pin every version. With no patch, the spec is noted as the latest, even if that fails."""
        if not patches:
            self._note(latest_spec=spec)
        key = spec.model_dump_json()
        if key not in self._resolved:
            known = [cached.spec for cached in self._nearest_cached()]
            self._resolved[key] = self.language.resolve(spec, self.split, self.images, known)
        resolved = self._resolved[key]
        if not patches:
            self._note(latest_spec=resolved)
        return resolved

    def _build(
        self, spec: EnvironmentSpec, setup_commit: str, patches: list[EnvironmentPatch]
    ) -> Environment:
        script = patch_script([*filter(None, [self._autofixer.user_patch]), *patches])
        *shared, task = self.language.layers(spec, self.split, script)
        task = task.but(other_commits=(*task.other_commits, *self._submodules))
        recipe = base_recipe(self.docker).adding(*shared, task)
        image = self.images.build(recipe, self.candidate.instance_id)
        self.task_images.add(image)
        return Environment(
            spec=spec, recipe=recipe, image=image, setup_commit=setup_commit, patches=patches
        )

    @cached_property
    def _submodules(self) -> list[OtherCommit]:
        base = self.split.change.base
        found = find_submodules(base, self.candidate.repo, self.images.open_other_repo)
        self._note(left_out=found.problems)
        if found.problems:
            self.attempt_log.record("submodules", "\n".join(found.problems))
        return found.commits

    def _refuse_leaks(self, patch: EnvironmentPatch) -> None:
        change = self.split.change
        code = change.patch([path for path in change.paths if self.language.owns(path)])
        if quoted_lines(code, " ".join([patch.script, *patch.variables.values()]))[0]:
            raise ValueError("it holds lines of the fix, and solvers see the image")
        if f"/{self.candidate.repo}".lower() in patch.script.lower():
            raise ValueError("the script may not fetch from the project's repository")

    def _nearest_cached(self) -> list[CachedEnvironment]:
        nearest = self.cache.nearest(self.split.change.fix.date, self.docker.platform)
        return [cached for cached in nearest if cached.user_patch == self._autofixer.user_patch]
