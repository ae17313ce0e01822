"""Changing one fix's environment spec by rule, within a budget and as the user's table allows."""

from bugquarry.progress import AttemptLog
from envbuilder.build import needs
from envbuilder.build.environment import BuildState
from envbuilder.build.user_patch import with_user_patch
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.protocols import EnvironmentSpec, Language, Split
from envbuilder.languages.services import patch_for, services_in

AUTOFIX = "autofix"
"""The step under which each autofix is logged."""


class Autofixer:
    """Proposes the next spec after a failure. `state` counts what it has tried."""

    def __init__(
        self,
        repo: str,
        language: Language,
        split: Split,
        attempt_log: AttemptLog,
        user_patch: EnvironmentPatch | None,
        state: BuildState,
    ) -> None:
        self._repo = repo
        self._language = language
        self._split = split
        self._attempt_log = attempt_log
        self.user_patch = user_patch
        self.state = state

    def after_failed_tests(self, spec: EnvironmentSpec, log: str) -> EnvironmentSpec | None:
        """Return the spec with a missing service or program, or else with another autofix."""
        return self.supply(spec, log, log) or self.autofix(spec, log)

    def autofix(self, spec: EnvironmentSpec, log: str) -> EnvironmentSpec | None:
        """Return the spec with what the language's rules make of a failure, if anything."""
        if not self.state.autofixes_left:
            return None
        found: tuple[EnvironmentSpec, str] | None = self._language.autofix(spec, self._split, log)
        return self.accept(spec, *found) if found else None

    def supply(
        self, spec: EnvironmentSpec, services_log: str, programs_log: str
    ) -> EnvironmentSpec | None:
        """Return the spec with the services and the programs that these logs ask for, if new."""
        state = self.state
        job = needs.job_for_services(services_log, self._split.change.fix)
        kinds = [service.kind for service in state.services]
        new_services = [service for service in job.services if service.kind not in kinds]
        programs = needs.packages_for_programs(programs_log, self._repo)
        new_packages = [name for name in programs if name not in state.supplied]
        if not new_services and not new_packages:
            return None
        services = state.services + new_services
        self.state = state.but(services=services, supplied=state.supplied + new_packages)
        by_kind = {service.kind: service for service in services_in(spec.variables) + services}
        patch = patch_for(list(by_kind.values()), job.variables)
        patch = patch.but(system_packages=patch.system_packages + new_packages)
        try:
            changed = self._language.apply_patch(spec, patch)
        except ValueError:  # This language takes no system packages.
            return None
        names = ", ".join([*(service.kind for service in new_services), *new_packages])
        return self.accept(spec, changed, f"Added {names}, which tests ask for.")

    def accept(
        self, spec: EnvironmentSpec, changed: EnvironmentSpec, description: str
    ) -> EnvironmentSpec | None:
        """Count and log an autofix, unless it only undoes what the user has asked for."""
        changed = self.as_the_user_wants(changed)
        if not self.state.autofixes_left or changed == self.as_the_user_wants(spec):
            return None
        self.state = self.state.but(autofixes_left=self.state.autofixes_left - 1)
        self._attempt_log.record(AUTOFIX, description)
        return changed

    def as_the_user_wants(self, spec: EnvironmentSpec) -> EnvironmentSpec:
        """Return the spec with the user's table for the repository applied last."""
        return with_user_patch(spec, self.user_patch, self._repo, self._language)
