"""Prefect's `flow`, for flows whose parameters may hold a secret."""

from collections.abc import Callable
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
            _keep_urls_secret(value, GitUrl if name == "sources" else SecretUrl)
        redacted: dict[str, Any] = redact_all(serialized)
        return redacted


def flow(**options: Any) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Make a function a flow. It gets its parameters whole, and Prefect gets them redacted."""
    return lambda function: _RedactingFlow(function, **options)


def _keep_urls_secret(value: Any, kind: type[SecretUrl]) -> None:
    if isinstance(value, str):
        kind(value)
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            _keep_urls_secret(item, kind)
