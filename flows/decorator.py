"""Prefect's `flow`, for flows whose parameters may hold a secret."""

from collections.abc import Callable
from typing import Any, ParamSpec, TypeVar

from prefect import Flow

from bugquarry.secrets import redact

P = ParamSpec("P")
R = TypeVar("R")


class _RedactingFlow(Flow[P, R]):
    def serialize_parameters(self, parameters: dict[str, Any]) -> dict[str, Any]:
        """Return the parameters as Prefect's server is to store and show them."""
        serialized = super().serialize_parameters(parameters)
        return {name: _redacted(value) for name, value in serialized.items()}


def flow(**options: Any) -> Callable[[Callable[P, R]], Flow[P, R]]:
    """Make a function a flow. It gets its parameters whole, and Prefect gets them redacted."""
    return lambda function: _RedactingFlow(function, **options)


def _redacted(value: Any) -> Any:
    if isinstance(value, list):
        return [_redacted(item) for item in value]
    return redact(value) if isinstance(value, str) else value
