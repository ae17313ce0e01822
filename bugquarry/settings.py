"""Settings: flags first, then `BUGQUARRY_*` variables, then `bugquarry.toml`."""

import ipaddress
import os
import re
from collections.abc import Collection
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import (
    AfterValidator,
    Field,
    JsonValue,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SecretStr,
    ValidationError,
    ValidationInfo,
)
from pydantic_core import ErrorDetails
from pydantic_settings import (
    BaseSettings,
    EnvSettingsSource,
    InitSettingsSource,
    PydanticBaseSettingsSource,
    SettingsConfigDict,
    SettingsError,
)

from bugquarry.errors import UsageError
from bugquarry.repo_settings import ByRepo
from bugquarry.secrets import MirrorUrl, SecretUrl, keep_secret, redact
from bugquarry.settings_sources import (
    SETTINGS_FILE,
    STANDARD_VARIABLES,
    SettingsFileSource,
    StandardVariablesSource,
)

BOOTSTRAP = "bootstrap"

_READ_FILE = "read_settings_file"
"""The argument by which `load_settings` asks for the file. A plain `Settings()` ignores it."""
_LIMIT_FIELDS = {"max_tokens", "max_completion_tokens", "max_output_tokens"}
_OWN_FIELDS = {"model", "messages", "input", "tools", "response_format", "stream", "n"}
_JSON_EXAMPLES = {
    "searches": 'a JSON list, such as ["topic:llm"]',
    "request_fields": 'a JSON object, such as {"reasoning_effort": "low"}',
    "repos": 'a JSON object, such as {"acme/agent": {"python": "3.10"}}',
}


def _check_secret(given: SecretStr) -> SecretStr:
    value = given.get_secret_value().strip()
    if not re.fullmatch("[!-~]+", value):
        raise ValueError("it must be one word of ASCII characters")
    keep_secret(value)
    return SecretStr(value)


def _check_web_address(url: SecretUrl) -> SecretUrl:
    address = url.get_secret_value()
    if not re.fullmatch(r"https?://([^\s/]+@)?([\w.-]+|\[[\da-f:]+\])(:\d+)?([/?]\S*)?", address):
        raise ValueError("it must be an http:// or https:// URL")
    if "?" in address:
        return url
    return SecretUrl(address.rstrip("/"))


def _check_webhook(url: SecretUrl) -> SecretUrl:
    _check_web_address(url)
    keep_secret(url.get_secret_value())  # Whoever knows a chat's webhook can post to it.
    return url


def _host_python_index() -> MirrorUrl | None:
    url = os.getenv("UV_DEFAULT_INDEX", "").strip() or os.getenv("PIP_INDEX_URL", "").strip()
    if not url:
        return None
    return MirrorUrl(re.sub(r"^[\w.-]+=", "", url))  # uv allows `name=URL`.


def proxies() -> dict[str, SecretUrl]:
    """Return the host's proxy variables. A proxy without a scheme is an HTTP one."""
    names = ("http_proxy", "https_proxy", "all_proxy", "HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY")
    found = {}
    for name in names:
        url = os.getenv(name, "").strip()
        if "://" in url:
            found[name] = SecretUrl(url)
        elif url:
            found[name] = SecretUrl(f"http://{url}")
    return found


def _check_release_url(url: str) -> str:
    if not re.fullmatch(r"s3://[a-z0-9][a-z0-9.-]+(/\S*)?|hf://datasets/[\w.-]+/[\w.-]+/?", url):
        raise ValueError("it must be like hf://datasets/OWNER/NAME or s3://BUCKET/PREFIX")
    return url


def _check_image_repository(name: str) -> str:
    if not re.fullmatch(r"[a-z0-9][a-z0-9.-]*(:\d+)?(/[a-z0-9]+([._-][a-z0-9]+)*)+", name):
        raise ValueError("it must be like registry.example/team/tasks: lower case, with no tag")
    return name


def _check_scheduler_address(address: str, others: ValidationInfo) -> str:
    found = re.fullmatch(r"(?:(tcp|tls)://)?([\w.-]+|\[[\da-f:]+\]):\d+", address)
    if not found:
        raise ValueError("it must be like tls://host:8786")
    scheme, host = found.groups()
    if scheme != "tls" and not _is_loopback(host) and not others.data.get("dask_without_tls"):
        raise ValueError(
            "it has no TLS, so whoever reaches it, an install script too, can run code on every "
            "machine. Use a tls:// address, as docs/cluster.md shows. If no container and no "
            "stranger can reach that network, set dask_without_tls = true"
        )
    return address


def _check_request_fields(fields: dict[str, JsonValue]) -> dict[str, JsonValue]:
    for name, value in fields.items():
        if name in _LIMIT_FIELDS:
            raise ValueError(f"it must not hold {name}, which the caps rely on. Set reply_tokens")
        if name in _OWN_FIELDS:
            raise ValueError(f"it must not hold {name}, which Bugquarry sets itself")
        if name in ("reasoning", "text") and not isinstance(value, dict):
            raise ValueError(f"it must hold a table in {name}")
    return fields


def _is_loopback(host: str) -> bool:
    try:
        return ipaddress.ip_address(host.strip("[]")).is_loopback
    except ValueError:
        return host.lower() == "localhost"


_AbsolutePath = Annotated[Path, AfterValidator(lambda path: path.expanduser().resolve())]
_Secret = Annotated[SecretStr, AfterValidator(_check_secret)]
_Url = Annotated[SecretUrl, AfterValidator(_check_web_address)]


class Settings(BaseSettings):
    """All that a user can configure. docs/settings.md explains each field."""

    model_config = SettingsConfigDict(
        env_prefix="BUGQUARRY_",
        env_ignore_empty=True,
        frozen=True,
        allow_inf_nan=False,
        hide_input_in_errors=True,
    )

    home: _AbsolutePath = Path(".bugquarry")
    workers: PositiveInt = 2
    max_builds: PositiveInt | None = None
    max_test_runs: PositiveInt | None = None
    max_model_calls: PositiveInt | None = None
    clone_url: SecretUrl = SecretUrl("https://github.com/{owner}/{name}.git")
    keep_releases: PositiveInt | None = None
    release_url: Annotated[str, AfterValidator(_check_release_url)] | None = None
    registry: Annotated[str, AfterValidator(_check_image_repository)] | None = None
    recheck_sample: NonNegativeInt = 10
    s3_endpoint: _Url | None = None
    hub_endpoint: _Url | None = None
    hub_token: _Secret | None = None
    disk_gb: PositiveFloat = 50
    dask_without_tls: bool = False
    dask_scheduler: Annotated[str, AfterValidator(_check_scheduler_address)] | None = None

    port: int = Field(4200, ge=1, le=65535)
    ui_password: _Secret | None = None
    webhook_url: Annotated[SecretUrl, AfterValidator(_check_webhook)] | None = None

    discovery: bool = True
    archive_url: _Url = SecretUrl("https://data.gharchive.org")
    github_graphql_url: _Url = SecretUrl("https://api.github.com/graphql")
    github_token: _Secret | None = None
    github_reserve: NonNegativeInt = 500
    lookups_per_hour: NonNegativeInt = 200
    refusal_days: PositiveFloat = 30
    first_sweep_days: PositiveFloat = 30
    agent_stars: NonNegativeInt = 50
    rust_stars: NonNegativeInt = 500
    active_days: PositiveFloat = 180
    max_repo_mb: PositiveFloat = 2000
    searches: list[str] = [
        "language:Python topic:ai-agents",
        "language:Python topic:agents",
        "language:Python llm agent",
        "language:Rust",
    ]

    model: str | None = None
    openai_base_url: _Url = SecretUrl("https://api.openai.com/v1")
    openai_api_key: _Secret | None = None
    model_api: Literal["auto", "responses", "chat"] = "auto"
    request_fields: Annotated[dict[str, JsonValue], AfterValidator(_check_request_fields)] = {}
    model_provider: str | None = None
    input_price: NonNegativeFloat | None = None
    output_price: NonNegativeFloat | None = None
    cache_read_price: NonNegativeFloat | None = None
    cache_write_price: NonNegativeFloat | None = None
    daily_cap: NonNegativeFloat = 20
    candidate_cap: NonNegativeFloat = 2
    reply_tokens: PositiveInt = 25_000
    prompt_characters: int = Field(24_000, ge=1000)
    model_timeout: PositiveFloat = 600
    votes: int = Field(1, ge=1, le=25)
    agent_steps: NonNegativeInt = 20
    agent_timeout: PositiveFloat = 1800
    test_rounds: PositiveInt = 3
    solve_steps: PositiveInt = 60
    solve_cap: NonNegativeFloat = 4

    base_image: str | None = Field(None, pattern=r"^[\w][\w./:@-]*$")
    debian_mirror: MirrorUrl | None = None
    python_index: MirrorUrl | None = Field(default_factory=_host_python_index)
    cargo_index: MirrorUrl | None = None
    conda_channel: MirrorUrl = MirrorUrl("conda-forge")
    share_mirror_credentials: bool = False
    ca_bundle: _AbsolutePath | None = None
    install_network: Literal["bridge", "host"] = "bridge"
    repos: ByRepo = {}

    memory_mb: int = Field(4096, ge=64)
    max_processes: int = Field(2048, ge=16)
    run_without_caps: bool = False
    install_timeout: PositiveFloat = 1200
    run_timeout: PositiveFloat = 900
    test_timeout: PositiveFloat = 30
    test_budget: PositiveFloat = 20
    strength_budget: NonNegativeFloat = 120
    cache_mb: PositiveInt = 6000

    min_patch_lines: NonNegativeInt = 0
    max_patch_files: PositiveInt = 300
    max_patch_mb: PositiveFloat = 10

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        """Return the sources of settings. An earlier one wins over a later one."""
        assert isinstance(init_settings, InitSettingsSource)
        sources = [init_settings, env_settings, StandardVariablesSource(settings_cls)]
        if init_settings.init_kwargs.pop(_READ_FILE, False):
            sources.append(SettingsFileSource(settings_cls))
        return tuple(sources)

    def model_post_init(self, _: object) -> None:
        """Note the secrets of the host's variables, also of those that a setting overrides."""
        proxies()
        for name in ("UV_DEFAULT_INDEX", "PIP_INDEX_URL"):
            MirrorUrl(os.getenv(name, ""))

    @property
    def has_agent(self) -> bool:
        """Whether a model may repair environments and write tests."""
        return bool(self.model and self.agent_steps)

    def needed_model(self) -> str:
        """Return the model's name, or raise `UsageError` if none is set."""
        if not self.model:
            remedy = "Set BUGQUARRY_MODEL, and OPENAI_BASE_URL or OPENAI_API_KEY for its server."
            raise UsageError(f"This needs a model. {remedy}")
        return self.model


def load_settings(**flags: object) -> Settings:
    """Return the settings in force, or raise `UsageError`. A flag of `None` was not given."""
    given: dict[str, Any] = {name: value for name, value in flags.items() if value is not None}
    given[_READ_FILE] = True
    try:
        return Settings(**given)
    except SettingsError as error:
        name = next(name for name in _JSON_EXAMPLES if name in str(error))
        raise UsageError(f"BUGQUARRY_{name.upper()} must be {_JSON_EXAMPLES[name]}.") from None
    except ValidationError as error:
        raise UsageError(_describe_problem(error.errors()[0], given)) from None


def _describe_problem(problem: ErrorDetails, flags: Collection[str]) -> str:
    """Return the message for an invalid setting. It quotes the value unless that may be secret."""
    name = str(problem["loc"][0])
    place = _place_of(name, flags)
    cause = problem["msg"].replace("Value error, it", "It").removeprefix("Value error, ")
    if name == "repos":
        repo, *keys = [*problem["loc"][1:3]] or [""]
        path = ".".join([f'repos."{repo}"', *map(str, keys)]) if repo else name
        return f"{path} in {place.removeprefix('repos in ')} cannot be used. {cause}."
    is_secret = name.endswith(("_token", "_key", "_password", "_fields", "webhook_url"))
    may_hold_login = re.search("[@?]", str(problem["input"]))
    if is_secret or may_hold_login:
        return f"{place} cannot be used. {cause}."
    return f"{place} cannot be {redact(repr(problem['input']))}. {cause}."


def _place_of(name: str, flags: Collection[str]) -> str:
    """Return the flag, the variable or the file from which a setting has its value."""
    if name in flags:
        return f"--{name.replace('_', '-')}"
    if name in EnvSettingsSource(Settings)():
        return f"BUGQUARRY_{name.upper()}"
    if name in StandardVariablesSource(Settings)():
        return STANDARD_VARIABLES[name]
    return f"{name} in {SETTINGS_FILE}"
