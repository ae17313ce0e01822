"""The two sources of settings that pydantic-settings does not have as we need them."""

import difflib
import os
import tomllib
from pathlib import Path
from typing import Any

from pydantic.fields import FieldInfo
from pydantic_settings import PydanticBaseSettingsSource

from bugquarry.errors import InputError, UsageError
from bugquarry.user_files import read_text

SETTINGS_FILE = Path("bugquarry.toml")
STANDARD_VARIABLES = {
    "github_token": "GITHUB_TOKEN",
    "openai_api_key": "OPENAI_API_KEY",
    "openai_base_url": "OPENAI_BASE_URL",
    "s3_endpoint": "AWS_ENDPOINT_URL",
    "hub_endpoint": "HF_ENDPOINT",
    "hub_token": "HF_TOKEN",
}
"""The settings that other programs have too, each with the variable that they read."""


class _WholeSource(PydanticBaseSettingsSource):
    """A source that gives all its values in one call."""

    def get_field_value(self, field: FieldInfo, field_name: str) -> tuple[Any, str, bool]:
        return self().get(field_name), field_name, False


class StandardVariablesSource(_WholeSource):
    """Reads `GITHUB_TOKEN` and the other `STANDARD_VARIABLES`."""

    def __call__(self) -> dict[str, Any]:
        values = {}
        for name, variable in STANDARD_VARIABLES.items():
            value = os.getenv(variable, "").strip()
            if value:
                values[name] = value
        return values


class SettingsFileSource(_WholeSource):
    """Reads `bugquarry.toml`, whose keys may have any case, and hyphens for underscores."""

    def __call__(self) -> dict[str, Any]:
        values = {}
        for key, value in _read_settings_file().items():
            name = key.lower().replace("-", "_")
            self._check_name(name)
            # A table from a flag or a variable replaces the file's, and is not merged with it.
            if name not in self.current_state:
                values[name] = value
        return values

    def _check_name(self, name: str) -> None:
        known = self.settings_cls.model_fields
        if name in known:
            return
        remedy = "docs/settings.md lists them."
        similar = difflib.get_close_matches(name, known, n=1)
        if similar:
            remedy = f"Did you mean {similar[0]}?"
        raise UsageError(f"{SETTINGS_FILE} sets {name}, which is no setting. {remedy}")


def _read_settings_file() -> dict[str, Any]:
    if not SETTINGS_FILE.is_file():
        return {}
    try:
        return tomllib.loads(read_text(SETTINGS_FILE))
    except InputError as error:
        raise UsageError(str(error)) from None
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{SETTINGS_FILE} is not valid TOML: {error}.") from None
