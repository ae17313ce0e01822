"""What an image needs so that the runner can start its tests' databases."""

import json
import re
from collections.abc import Mapping

from envbuilder.ci.services import Service
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.runner.in_image.services import SERVICES_VARIABLE

_DEBIAN_PACKAGES = {"postgres": "postgresql", "redis": "redis-server"}
_ABOUT_A_DATABASE = re.compile(r"(?i)postgres|redis|database|^pg|db(_|$)")


def patch_for(services: list[Service], ci_variables: Mapping[str, str]) -> EnvironmentPatch:
    """Return the change that adds these services, with CI's variables that point at them."""
    if not services:
        return EnvironmentPatch()
    variables = {
        name: value
        for name, value in ci_variables.items()
        if _ABOUT_A_DATABASE.search(name) or value.startswith(("postgres", "redis"))
    }
    variables[SERVICES_VARIABLE] = json.dumps([service.model_dump() for service in services])
    packages = [_DEBIAN_PACKAGES[service.kind] for service in services]
    return EnvironmentPatch(system_packages=packages).but(variables=variables)


def services_in(variables: Mapping[str, str]) -> list[Service]:
    """Return the services that an image with these variables starts."""
    return [Service(**fields) for fields in json.loads(variables.get(SERVICES_VARIABLE, "[]"))]


def has_services_of(variables: Mapping[str, str], wanted: Mapping[str, str]) -> bool:
    """Return whether an image with these variables starts the services that `wanted` names."""
    return wanted.get(SERVICES_VARIABLE) in (None, variables.get(SERVICES_VARIABLE))
