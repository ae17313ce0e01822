"""Keeping a patch from adding a pytest plugin, which could pass any test, through its manifest."""

import re
import sys
from functools import lru_cache
from pathlib import Path
from typing import List

if sys.version_info >= (3, 8):
    from importlib import metadata
else:
    import importlib_metadata as metadata  # pytest requires it there.

_PYTEST_PLUGINS = "pytest11"


@lru_cache(maxsize=None)
def declared_by_the_base() -> List[str]:
    """Return the texts of the project's entry point files. Call this first before any rebuild."""
    files = Path("/opt/project/lib").glob("*/site-packages/*/entry_points.txt")
    return [file.read_text(encoding="utf-8") for file in files]


def blocking_options(trusted: List[str]) -> List[str]:
    """Return the options that turn off each plugin of the project that no trusted text declares."""
    declarations = "\n".join(text for text in trusted if _PYTEST_PLUGINS in text)
    folders = [folder for folder in sys.path if not folder.startswith(("/opt/env", "/opt/python"))]
    options = []
    for distribution in metadata.distributions(path=folders):
        for entry in distribution.entry_points:
            declaration = rf"\b{re.escape(entry.name)}\W*=\W*{re.escape(entry.value)}\b"
            if entry.group == _PYTEST_PLUGINS and not re.search(declaration, declarations):
                options += ["-p", f"no:{entry.name}"]
    return options
