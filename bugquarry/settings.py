"""Settings: flags first, then `BUGQUARRY_*` variables, then `bugquarry.toml`."""

import difflib
import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field, PositiveFloat, PositiveInt, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict

from bugquarry.errors import UsageError
from bugquarry.records import Address
from bugquarry.text import decode

SETTINGS_FILE = Path("bugquarry.toml")
DEFAULT_BASE_IMAGE = "debian:bookworm-slim"
BOOTSTRAP = "bootstrap"

_AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]


class Settings(BaseSettings):
    """docs/settings.md explains each of these."""

    model_config = SettingsConfigDict(env_prefix="BUGQUARRY_", env_ignore_empty=True, frozen=True)

    home: _AbsolutePath = Path(".bugquarry")
    workers: PositiveInt = 2
    clone_url: Address = "https://github.com/{owner}/{name}.git"
    keep_releases: PositiveInt | None = None

    base_image: str = Field(DEFAULT_BASE_IMAGE, pattern=r"^[\w][\w./:@-]*$")
    debian_mirror: Address | None = None
    python_index: Address | None = None
    cargo_index: Address | None = None
    conda_channel: Address = "conda-forge"
    ca_bundle: _AbsolutePath | None = None
    install_network: Literal["bridge", "host"] = "bridge"

    memory_mb: int = Field(4096, ge=64)
    max_processes: int = Field(2048, ge=16)
    install_timeout: PositiveFloat = 1200
    run_timeout: PositiveFloat = 900
    test_timeout: PositiveFloat = 30
    test_budget: PositiveFloat = 20
    cache_mb: PositiveInt = 6000

    max_patch_files: PositiveInt = 300
    max_patch_mb: PositiveFloat = 10


def load_settings(**flags: Any) -> Settings:
    """The settings in force. A flag of `None` was not given."""
    given = {name: value for name, value in flags.items() if value is not None}
    variables = EnvSettingsSource(Settings)()
    try:
        return Settings(**(_from_file() | variables | given))
    except ValidationError as error:
        problem = error.errors()[0]
        name = str(problem["loc"][0])
        if name in given:
            place = f"--{name.replace('_', '-')}"
        elif name in variables:
            place = f"BUGQUARRY_{name.upper()}"
        else:
            place = f"{name} in {SETTINGS_FILE}"
        raise UsageError(f"{place} cannot be {problem['input']!r}. {problem['msg']}.") from None


def _from_file() -> dict[str, Any]:
    if not SETTINGS_FILE.is_file():
        return {}
    try:
        table = tomllib.loads(decode(SETTINGS_FILE.read_bytes()))
    except tomllib.TOMLDecodeError as error:
        raise UsageError(f"{SETTINGS_FILE} is not valid TOML: {error}.") from None
    values = {key.lower().replace("-", "_"): value for key, value in table.items()}
    for name in values.keys() - Settings.model_fields.keys():
        near = difflib.get_close_matches(name, Settings.model_fields, n=1)
        mend = f"Did you mean {near[0]}?" if near else "docs/settings.md lists them."
        raise UsageError(f"{SETTINGS_FILE} sets {name}, which is no setting. {mend}")
    return values
