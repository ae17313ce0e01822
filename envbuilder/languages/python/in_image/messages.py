"""What the driver and the pytest plugin send each other, as JSON.

The driver writes a `PluginConfig` to a file. The plugin answers over a pipe, with one event a line:

- `collection_error`, with `file` and `result`: a file gave no tests.
- `loaded`, with `cases` and `groups`: collection is over.
- `start`, with `test`.
- `finish`, with `test` and `result`. The result is null if the file's budget was spent.
- `end`, with the third-party modules that were `imported`: pytest has returned.
"""

from __future__ import annotations

from typing import Any, TypedDict

CONFIG_FILE = "plugin.json"


class PluginConfig(TypedDict):
    """What one pytest process is to run. Names of tests are plain, not percent-encoded."""

    files: list[str]
    only: list[str] | None
    touched: list[str]
    finished: dict[str, dict[str, Any]]
    """The results from earlier processes, whose tests do not run again."""
    budgets: dict[str, float]
    grouped: dict[str, list[str]]
    """As in the test spec, with percent-encoded ids."""
    trusted_manifests: list[str]
    """The texts that may declare the project's own pytest plugins."""
    seed: int
    per_file: int | None
    stop_at: str | None
    isolated: bool
    """Whether to ignore the project's conftests and `addopts`."""
    watched: list[str]
    config_backups: dict[str, str | None]
    """What to pass to `configs.restore`, once pytest has read its configuration."""


def mentions_import_error(log: str) -> bool:
    """Return whether a failure is of the kind `import`, which an autofix may be able to cure."""
    return "ImportError" in log or "ModuleNotFoundError" in log
