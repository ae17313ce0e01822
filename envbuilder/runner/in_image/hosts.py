"""Letting tests look up the names of hosts, although they have no network."""

from __future__ import annotations

import socket
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

from envbuilder.runner.in_image import apptainer, services

_HOSTS = Path("/etc/hosts")
_PUBLIC_ADDRESS = "192.88.99.1"
"""Libraries take it for a public address. RFC 7526 has retired it, so no host has it."""


def entries(test_spec: dict[str, Any]) -> list[str]:
    """Return the lines that the hosts file needs for a run."""
    local = [service["host"] for service in services.declared() if service["host"] != "localhost"]
    if test_spec["hosts"] is not None:
        local.append(socket.gethostname())
    lines = [f"127.0.0.1 {name}" for name in local]
    return lines + [f"{_PUBLIC_ADDRESS} {name}" for name in test_spec["hosts"] or []]


def add(lines: list[str]) -> None:
    """Add lines to the hosts file. Under Apptainer it is the host's own, and is left alone."""
    if lines and not apptainer.IMAGE_VARIABLES.exists():
        with suppress(OSError), _HOSTS.open("a") as file:
            file.writelines(f"\n{line}\n" for line in lines)


@contextmanager
def known(test_spec: dict[str, Any]) -> Iterator[None]:
    """Keep a run's names in the hosts file until the block ends."""
    lines = entries(test_spec)
    before = _HOSTS.read_bytes() if lines else b""
    add(lines)
    yield
    if lines and _HOSTS.read_bytes() != before:
        _HOSTS.write_bytes(before)
