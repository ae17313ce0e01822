"""What the driver and the pytest plugin send each other, as JSON.

The driver writes a `PluginConfig` to a file. The plugin answers over a pipe, with one event a line:

- `collection_error`, with `file` and `result`: a file gave no tests.
- `loaded`, with `cases` and `groups`: collection is over.
- `start`, with `test`.
- `finish`, with `test` and `result`. The result is null if the file's budget was spent.
- `end`, with the third-party modules that were `imported`: pytest has returned.
"""

from typing import Any, Dict, List, NamedTuple, Optional

CONFIG_FILE = "plugin.json"


class PluginConfig(NamedTuple):
    """What one pytest process is to run. Names of tests are plain, not percent-encoded."""

    files: List[str]
    command: List[str]
    """The project's own test command, if pytest is to run inside it."""
    docstrings: Dict[str, Dict[str, str]]
    """For each source file among `files`, the text of each doctest by its name."""
    only: Optional[List[str]]
    touched: List[str]
    finished: Dict[str, Dict[str, Any]]
    """The results from earlier processes, whose tests do not run again."""
    budgets: Dict[str, float]
    grouped: Dict[str, List[str]]
    """As in the test spec, with percent-encoded ids."""
    trusted_manifests: List[str]
    """The texts that may declare the project's own pytest plugins."""
    seed: int
    per_file: Optional[int]
    stop_at: Optional[str]
    isolated: bool
    """Whether to ignore the project's conftests and `addopts`."""
    watched: List[str]
    config_backups: Dict[str, Optional[str]]
    """What to pass to `configs.restore`, once pytest has read its configuration."""


def mentions_import_error(log: str) -> bool:
    """Return whether a failure is of the kind `import`, which an autofix may be able to cure."""
    return "ImportError" in log or "ModuleNotFoundError" in log
