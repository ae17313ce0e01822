"""A model's test that held. It is cached, so that verifying its fix again needs no model."""

from pydantic import AliasChoices, Field

from bugquarry.records import Judgement, Record
from envbuilder.languages.environment_patch import EnvironmentPatch


class CachedTest(Record):
    test: str
    patches: list[EnvironmentPatch] = Field(validation_alias=AliasChoices("patches", "amendments"))
    """What was changed in the environment for this test. Version 0.1.0 wrote `amendments`."""
    judgement: Judgement | None
