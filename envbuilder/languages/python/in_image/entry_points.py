"""Keeping a patch from adding a pytest plugin, which could pass any test, through its manifest."""

from __future__ import annotations

import re
import sys
from functools import lru_cache
from importlib import metadata
from pathlib import Path

_GROUP = "pytest11"


@lru_cache(maxsize=None)
def of_the_base() -> list[str]:
    """Return the project's entry point files. The first call must come before any rebuild."""
    files = Path("/opt/project/lib").glob("*/site-packages/*/entry_points.txt")
    return [file.read_text(encoding="utf-8") for file in files]


def blocking_options(trusted: list[str]) -> list[str]:
    """Return the options that turn off the project's plugins, but for those these texts declare."""
    declarations = "\n".join(text for text in trusted if _GROUP in text)
    folders = [folder for folder in sys.path if not folder.startswith(("/opt/env", "/opt/python"))]
    options = []
    for distribution in metadata.distributions(path=folders):
        for point in distribution.entry_points:
            declared = rf"\b{re.escape(point.name)}\W*=\W*{re.escape(point.value)}\b"
            if point.group == _GROUP and not re.search(declared, declarations):
                options += ["-p", f"no:{point.name}"]
    return options
