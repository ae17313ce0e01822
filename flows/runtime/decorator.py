"""Prefect's `flow`, for flows whose parameters may hold a secret."""

from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any, ParamSpec, TypeVar

from prefect import Flow

from bugquarry.secrets import GitUrl, SecretUrl, redact_all

P = ParamSpec("P")
R = TypeVar("R")


class _RedactingFlow(Flow[P, R]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Return the parameters as Prefect's server is to store and show them."""
        serialized = super().serialize_parameters(parameters)
        for name, value in serialized.items():
            url_type = GitUrl if name == "sources" else SecretUrl
            _note_secrets_of_urls(value, url_type)
        redacted: dict[str, Any] = redact_all(serialized)
        return redacted


def flow(**options: Any) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Make a function a flow. It gets its parameters whole, and Prefect gets them redacted."""

    def decorate(function: Callable[P, R]) -> Flow[P, R]:
        run_name = name_with_time(options["name"])
        return _RedactingFlow(function, flow_run_name=run_name, **options)

    return decorate


def name_with_time(word: str) -> Callable[[], str]:
    """Return what names a flow run after its start, such as `mine 01-31 09:10`."""
    return lambda: f"{word} {datetime.now(UTC):%m-%d %H:%M}"


def _note_secrets_of_urls(value: object, url_type: type[SecretUrl]) -> None:
    """Make the secrets of every URL in some JSON-like data known to `redact`."""
    if isinstance(value, str):
        url_type(value)
    elif isinstance(value, dict):
        _note_secrets_of_urls(list(value.values()), url_type)
    elif isinstance(value, list):
        for item in value:
            _note_secrets_of_urls(item, url_type)
