"""What a model may change in an environment.

`EnvironmentPatch` is stored, and is also the schema of a tool: its docstring and its descriptions
are written for the model.
"""

from typing import Annotated

from pydantic import AfterValidator, Field

from bugquarry.records import Record

_MAX_VARIABLE_CHARACTERS = 16_000
"""A variable is one line of a Dockerfile, and such a line holds 64 KiB."""


def _check_variables(variables: dict[str, str]) -> dict[str, str]:
    for name, value in variables.items():
        if not (name.isidentifier() and name.isascii() and value.isprintable()):
            raise ValueError(f"{name} must be a plain name, with a value of one line")
        if len(name + value) > _MAX_VARIABLE_CHARACTERS:
            raise ValueError(f"{name} may have {_MAX_VARIABLE_CHARACTERS} characters at most")
        if name == "PATH" or name.startswith(("BASH", "GIT_", "BUGQUARRY_")):
            raise ValueError(f"{name} is not yours to set")
    return variables


class EnvironmentPatch(Record):
    """Build the environment from clean with these changes. They replace your earlier ones."""

    version: str = Field("", description="Of the language, such as 3.10 or 1.70")
    packages: list[str] = Field([], description="Packages or features to add")
    without: list[str] = Field([], description="Names of those to leave out")
    system_packages: list[Annotated[str, Field(pattern=r"^[a-z0-9][a-z0-9+.-]+$")]] = Field(
        [], description="Debian packages"
    )
    variables: Annotated[dict[str, str], AfterValidator(_check_variables)] = Field(
        {}, description="Environment variables"
    )
    script: str = Field(
        "", description="Bash to run last, as root in /testbed", pattern=r"^[^\x00]*$"
    )
