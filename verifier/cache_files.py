"""The files under the home that hold cached environments, failed repairs and cached tests.

They only save time and money. So a file that cannot be read is passed over.
"""

from contextlib import suppress
from datetime import datetime
from pathlib import Path
from urllib.parse import quote

from filelock import FileLock
from pydantic import JsonValue

from bugquarry.files import atomic_write
from bugquarry.records import Record
from envbuilder.build.cache import CachedEnvironment, EnvironmentCache, FailedRepair
from envbuilder.docker.recipe import USUAL_PLATFORM, architecture_of
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.registry import language_named
from verifier.attempt import Attempt
from verifier.synthesis.cached_test import CachedTest


class _EnvironmentFile(Record):
    """A `CachedEnvironment`, under the keys that version 0.1.0 gave it."""

    commit: str
    date: datetime
    plan: dict[str, JsonValue]
    amendments: list[EnvironmentPatch] = []
    user_patch: EnvironmentPatch | None = None
    platform: str | None = None
    has_task: bool = False


def load(home: Path, attempt: Attempt) -> Attempt:
    """Return the attempt with all that the home has cached for its repository and its fix."""
    folder = _folder(home, attempt)
    spec_type = language_named(folder.name).spec_type
    environments = []
    for file in sorted(folder.glob("*.json")):
        with suppress(ValueError):
            stored = _EnvironmentFile.model_validate_json(file.read_bytes())
            environments.append(
                CachedEnvironment(
                    commit=stored.commit,
                    date=stored.date,
                    spec=spec_type.model_validate(stored.plan),
                    patches=stored.amendments,
                    user_patch=stored.user_patch,
                    platform=stored.platform,
                    has_task=stored.has_task,
                )
            )
    failed_repairs = [
        FailedRepair(error_key=file.parent.name, commit=file.name, reason="")
        for file in folder.glob("unrepaired/*/[!.]*")
    ]
    cached_test = None
    with suppress(OSError, ValueError):
        cached_test = CachedTest.model_validate_json(_test_file(home, attempt).read_bytes())
    cache = EnvironmentCache(environments=environments, failed_repairs=failed_repairs)
    return attempt.but(cache=cache, cached_test=cached_test)


def store(home: Path, before: Attempt, after: Attempt) -> None:
    """Write what a stage has added to the caches."""
    folder = _folder(home, before)
    for cached in after.cache.environments:
        is_own = cached.commit == before.candidate.fix_commit
        if is_own and cached not in before.cache.environments:
            _store_environment(folder, cached)
    for failure in after.cache.failed_repairs[len(before.cache.failed_repairs) :]:
        file = folder / "unrepaired" / failure.error_key / failure.commit
        atomic_write(file, f"{failure.reason}\n")
    if after.cached_test and after.cached_test != before.cached_test:
        atomic_write(_test_file(home, before), after.cached_test.model_dump_json())


def lock(home: Path, attempt: Attempt, purpose: str) -> FileLock:
    """Return a lock that all fixes of the attempt's repository and language share."""
    folder = _folder(home, attempt)
    folder.mkdir(parents=True, exist_ok=True)
    return FileLock(folder / f"{purpose}.lock")


def _store_environment(folder: Path, cached: CachedEnvironment) -> None:
    stored = _EnvironmentFile(
        commit=cached.commit,
        date=cached.date,
        plan=cached.spec.model_dump(mode="json"),
        amendments=cached.patches,
        user_patch=cached.user_patch,
        platform=cached.platform,
        has_task=cached.has_task,
    )
    name = f"{cached.commit}-{architecture_of(cached.platform or USUAL_PLATFORM)}.json"
    atomic_write(folder / name, stored.model_dump_json())


def _folder(home: Path, attempt: Attempt) -> Path:
    assert attempt.fix, "triage comes first"
    return home / "environments" / attempt.candidate.repo.replace("/", "__") / attempt.fix.language


def _test_file(home: Path, attempt: Attempt) -> Path:
    candidate = attempt.candidate
    name = quote(f"{candidate.instance_id}-{candidate.fix_commit[:12]}.json", safe="")
    return home / "tests" / name
