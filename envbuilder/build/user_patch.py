"""The user's table for a repository, as a change to each of its environments."""

from bugquarry.errors import InputError
from bugquarry.settings import Settings
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.protocols import EnvironmentSpec, Language


def user_patch(settings: Settings, repo: str, language: Language) -> EnvironmentPatch | None:
    """Return what the user asks for. A table with a version is for that language's fixes alone."""
    table = settings.repos.get(repo.lower())
    if not table:
        return None
    versions = table.model_dump(include={"python", "toolchain"}, exclude_none=True)
    if versions and language.version_setting not in versions:
        return None
    return EnvironmentPatch(
        version=versions.get(language.version_setting, ""),
        packages=table.packages,
        system_packages=table.system_packages,
        variables=table.variables,
        script=table.script.replace("\r\n", "\n"),
    )


def with_user_patch(
    spec: EnvironmentSpec, patch: EnvironmentPatch | None, repo: str, language: Language
) -> EnvironmentSpec:
    """Return the spec with the user's changes, or raise `InputError` if they cannot be made."""
    if not patch:
        return spec
    try:
        patched: EnvironmentSpec = language.apply_patch(spec, patch)
    except ValueError as error:
        raise InputError(f'[repos."{repo}"] cannot be used: {error}. Correct it.') from None
    return patched
