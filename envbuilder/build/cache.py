"""What earlier fixes of a repository have learned about its environment."""

import hashlib
from datetime import datetime
from typing import Self

from bugquarry.records import Record
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.protocols import EnvironmentSpec


class CachedEnvironment(Record):
    """The spec of an environment that worked for one fix."""

    commit: str
    date: datetime
    spec: EnvironmentSpec
    patches: list[EnvironmentPatch] = []
    user_patch: EnvironmentPatch | None = None
    """The `[repos]` table with which it was built. It serves only while that is the same."""
    platform: str | None = None
    has_task: bool = False
    """Whether its fix was verified in it, so that its layers stay on the disk."""


class FailedRepair(Record):
    """A fix on whose error a model has failed."""

    error_key: str
    commit: str
    reason: str


class EnvironmentCache(Record):
    environments: list[CachedEnvironment] = []
    failed_repairs: list[FailedRepair] = []

    @property
    def has_repair(self) -> bool:
        return any(cached.patches for cached in self.environments)

    def nearest(self, date: datetime, platform: str) -> list[CachedEnvironment]:
        """Return the environments that may suit this platform, the nearest in time first.

        Those of tasks come before all others, as reusing one takes no more disk.
        """
        usable = [cached for cached in self.environments if cached.platform in (None, platform)]
        return sorted(usable, key=lambda cached: (not cached.has_task, abs(cached.date - date)))

    def with_environment(self, new: CachedEnvironment) -> Self:
        """Return the cache with `new` in place of an earlier entry for its fix."""
        others = [
            cached
            for cached in self.environments
            if (cached.commit, cached.platform) != (new.commit, new.platform)
        ]
        return self.but(environments=[*others, new])

    def with_failed_repair(self, failure: FailedRepair) -> Self:
        return self.but(failed_repairs=[*self.failed_repairs, failure])


def error_key(model: str, error: str) -> str:
    """Return what identifies one model's work on one error."""
    return hashlib.sha256(f"{model} {error}".encode(errors="replace")).hexdigest()[:12]
