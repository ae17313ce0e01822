"""The mock model server, which lets tests that call a model's API run offline.

A test in any language scripts it through two files: it writes the replies to give, and reads the
requests that were sent. docs/provider.md has their form.
"""

import os
from contextlib import suppress
from pathlib import Path

FOLDER_VARIABLE = "MODEL_PROVIDER_DIR"
"""The environment variable that names the folder of the two files."""
REPLIES = "replies.json"
REQUESTS = "requests.jsonl"


def reset() -> None:
    """Delete both files, so that no test gets another's replies or sees its requests."""
    for name in (REPLIES, REQUESTS):
        with suppress(KeyError, FileNotFoundError):
            Path(os.environ[FOLDER_VARIABLE], name).unlink()
