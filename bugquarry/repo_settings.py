"""A `[repos."owner/name"]` table: the user's last word on one repository's environments."""

import re
from typing import Annotated, Self

from pydantic import AfterValidator, BeforeValidator, ConfigDict, Field, model_validator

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


def _check_version(version: object) -> str:
    if not isinstance(version, str):
        raise ValueError('it must be in quotes, such as "3.10", or TOML reads 3.10 as 3.1')
    if not re.fullmatch(r"\d+\.\d+(\.\d+)?", version.strip()):
        raise ValueError('it must be a version, such as "3.10" or "1.70"')
    return version.strip()


def _check_system_package(name: str) -> str:
    if not re.fullmatch(DEBIAN_PACKAGE, name.lower()):
        raise ValueError("it must hold the name of one Debian package in each entry")
    return name.lower()


def _check_value(value: object) -> object:
    if isinstance(value, float):
        raise ValueError('it must be in quotes, such as "1.10", or TOML reads 1.10 as 1.1')
    return value


def _as_list(value: object) -> object:
    return [value] if isinstance(value, str) else value


DEBIAN_PACKAGE = r"^[a-z0-9][a-z0-9+.-]+$"
Variables = Annotated[dict[str, str], AfterValidator(_check_variables)]
"""Environment variables that an image may keep."""
_Version = Annotated[str, BeforeValidator(_check_version)]
_Value = Annotated[str, BeforeValidator(_check_value)]
_SystemPackage = Annotated[str, AfterValidator(_check_system_package)]


class RepoSettings(Record):
    """What a repository's environments must hold, whatever the rules infer."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    python: _Version | None = None
    toolchain: _Version | None = None
    system_packages: Annotated[list[_SystemPackage], BeforeValidator(_as_list)] = []
    packages: Annotated[list[str], BeforeValidator(_as_list)] = []
    variables: Annotated[dict[str, _Value], AfterValidator(_check_variables)] = {}
    script: str = Field("", pattern=r"^[^\x00]*$")

    @model_validator(mode="before")
    @classmethod
    def _with_plain_keys(cls, given: object) -> object:
        """Keys may have any case, and hyphens for underscores, as all settings may."""
        if not isinstance(given, dict):
            raise ValueError("it must be a table")
        plain = {key.lower().replace("-", "_"): value for key, value in given.items()}
        for key in plain:
            if key not in cls.model_fields:
                raise ValueError(f"it has {key}, which is none of {', '.join(cls.model_fields)}")
        return plain

    @model_validator(mode="after")
    def _for_one_language(self) -> Self:
        if self.python and self.toolchain:
            raise ValueError("it may have python or toolchain, but not both")
        return self


def _by_lower_case_name(tables: dict[str, RepoSettings]) -> dict[str, RepoSettings]:
    by_name = {}
    for given, table in tables.items():
        name = given.removesuffix(".git")
        if not re.fullmatch(r"[\w-]+/[\w.-]+", name):
            raise ValueError(f'it has a table for {name}, where [repos."owner/name"] is needed')
        if name.lower() in by_name:
            raise ValueError(f"it has two tables for {name}")
        by_name[name.lower()] = table
    return by_name


ByRepo = Annotated[dict[str, RepoSettings], AfterValidator(_by_lower_case_name)]
