"""Giving tests under Apptainer the variables that they were proved with under Docker.

Apptainer lets the host's variables in, such as `PYTHONPATH`. Even with `--cleanenv` it passes on
the host's proxies, which would take the requests that tests send to loopback. Before 1.5, it also
changes an image's values that hold a `$` or a line break.
"""

from __future__ import annotations

import contextlib
import json
import os
import re
from pathlib import Path

IMAGE_VARIABLES = Path("/.singularity.d/env/10-docker2singularity.sh")
"""The shell script in which Apptainer keeps the `ENV` of a Docker image that it has converted."""

_EXPORT = re.compile(r'^export (\w+)=(?:"\$\{\1:-)?"((?:[^"\\]|\\.)*)"', re.MULTILINE | re.DOTALL)
_ESCAPED_FOR_A_SHELL = re.compile(r'(?:[^\\"`$]|\\[\\"`$])*')


def drop_host_environment(script: Path = IMAGE_VARIABLES) -> None:
    """Replace this process's variables and umask with the image's. Under Docker, do nothing."""
    if not script.exists():
        return
    os.environ.clear()
    os.environ["HOME"] = "/root"
    os.environ.update(read_variables(script.read_bytes().decode()))
    os.umask(0o022)


def read_variables(script: str) -> dict[str, str]:
    """Return the variables that Apptainer's script sets, with the values that the image gave."""
    return {name: _unescape(text) for name, text in _EXPORT.findall(script)}


def _unescape(text: str) -> str:
    """Undo Apptainer's escapes: those for the shell and, before 1.5, those of a Go string."""
    with contextlib.suppress(ValueError):
        unquoted = json.loads(f'"{text}"')
        if _ESCAPED_FOR_A_SHELL.fullmatch(unquoted):
            text = unquoted
    return re.sub(r"\\(.)", r"\1", text)
