"""What a model or a user may change in an environment.

`EnvironmentPatch` is stored, and is also the schema of a tool: its docstring and its descriptions
are written for the model.
"""

from typing import Annotated

from pydantic import Field

from bugquarry.records import Record
from bugquarry.repo_settings import DEBIAN_PACKAGE, Variables


class EnvironmentPatch(Record):
    """Build the environment from clean with these changes. They replace your earlier ones."""

    version: str = Field("", description="Of the language, such as 3.10 or 1.70")
    packages: list[str] = Field([], description="Packages or features to add")
    without: list[str] = Field([], description="Names of those to leave out")
    system_packages: list[Annotated[str, Field(pattern=DEBIAN_PACKAGE)]] = Field(
        [], description="Debian packages"
    )
    variables: Variables = Field({}, description="Environment variables")
    script: str = Field(
        "", description="Bash to run last, as root in /testbed", pattern=r"^[^\x00]*$"
    )
