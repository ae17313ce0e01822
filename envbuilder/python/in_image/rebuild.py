"""Installing the project again, where a patch changes what its install made."""

from __future__ import annotations

from typing import Any


def rebuild_if_needed(job: dict[str, Any]) -> str | None:
    """Return the log of a build that failed."""
    return None
