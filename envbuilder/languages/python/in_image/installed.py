"""The projects that an image installed from its checkout, and what each install made."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from envbuilder.languages.python.in_image.filling import filled_files
from envbuilder.runner.in_image import hidden
from envbuilder.runner.in_image.hidden import TESTBED

ENVIRONMENT = Path("/opt/env")
PREFIX = Path("/opt/project")
TOOLS = PREFIX / "tools.json"
"""The virtual environment with each project's build requirements, by the project's folder."""
MADE = PREFIX / "made.sha1"
"""The output of `sha1sum --zero` for the files that the installs made."""


class EditableInstall(NamedTuple):
    """One project that the task layer installed."""

    root: Path
    metadata: Path
    """Its `.dist-info` folder."""
    tools: Path | None
    """The virtual environment with its build tools. Images from version 0.1.0 have none."""
    made: dict[Path, str | None]
    """The files that the install made, each with its hash where the image has one."""

    @property
    def version(self) -> str:
        """Return the version that was installed."""
        return self.metadata.stem.partition("-")[2]

    @property
    def is_compiled(self) -> bool:
        """Return whether the build made any machine code."""
        return any(path.suffix in (".so", ".o", ".a") for path in self.made)

    @property
    def generates_files(self) -> bool:
        """Return whether the build made more than metadata and a version file."""
        filled = [TESTBED / name for name in filled_files()]
        return self.is_compiled or any(
            TESTBED in path.parents and "version" not in path.name and ".egg-info/" not in str(path)
            for path in [*self.made, *filled]
        )

    def outputs(self) -> list[Path]:
        """Return the made files in the checkout, which a clean build starts without.

        A Ninja folder stays, unless it was altered: Ninja knows what each output depends on.
        """
        ninja_folders = {path.parent for path in self.made if path.name == "build.ninja"}
        return [
            path
            for path in self.made
            if TESTBED in path.parents
            and os.path.lexists(path)
            and (ninja_folders.isdisjoint(path.parents) or self._is_altered(path))
        ]

    def was_altered(self) -> bool:
        """Return whether someone has changed or built over what the install made."""
        return any(map(self._is_altered, self.made))

    def _is_altered(self, path: Path) -> bool:
        recorded_hash = self.made[path]
        if recorded_hash is None:
            return False
        return not path.is_file() or hashlib.sha1(path.read_bytes()).hexdigest() != recorded_hash


def read_installs() -> list[EditableInstall]:
    """Return the editable installs. A project that is only on the path has none."""
    installs = _find_installs()
    if not installs:
        return []
    made = _made_files()
    for install in installs:
        for path in _files_in_record(install):
            install.made[path] = made.get(path)
    for path, recorded_hash in made.items():
        owner = owner_of(path, installs)
        if owner:
            owner.made[path] = recorded_hash
    return installs


def owner_of(path: Path, installs: list[EditableInstall]) -> EditableInstall | None:
    """Return the innermost project that holds a file."""
    enclosing = [install for install in installs if install.root in path.parents]
    return max(enclosing, key=lambda install: len(install.root.parts), default=None)


def _find_installs() -> list[EditableInstall]:
    """Return the installs from the checkout, with `made` still empty."""
    tools_by_root = {}
    if TOOLS.exists():
        tools_by_root = {root: Path(tools) for root, tools in json.loads(TOOLS.read_text()).items()}
    installs = []
    for direct_url in sorted(PREFIX.glob("lib/*/site-packages/*.dist-info/direct_url.json")):
        url = json.loads(direct_url.read_text())["url"]
        root = Path(unquote(urlsplit(url).path))
        if root == TESTBED or TESTBED in root.parents:
            tools = tools_by_root.get(str(root))
            installs.append(EditableInstall(root, direct_url.parent, tools, made={}))
    return installs


def _files_in_record(install: EditableInstall) -> list[Path]:
    """Return the files in an install's RECORD, whose lines are `path,hash,size`."""
    lines = (install.metadata / "RECORD").read_text(errors="replace").splitlines()
    site_packages = install.metadata.parent
    return [Path(os.path.normpath(site_packages / line.rsplit(",", 2)[0])) for line in lines]


def _made_files() -> dict[Path, str | None]:
    """Return the files that all installs made, with their hashes if the image recorded them."""
    made: dict[Path, str | None] = {}
    if MADE.exists():
        for entry in MADE.read_bytes().split(b"\0"):
            if entry:
                recorded_hash, _, name = os.fsdecode(entry).partition("  ")
                made[TESTBED / name] = recorded_hash
        return made
    list_ignored = ("ls-files", "-zoi", "--exclude-from=.git/info/exclude")
    names = hidden.git(*list_ignored, "--", "*.so", "*.egg-info/*").split(b"\0")
    return {TESTBED / os.fsdecode(name): None for name in names if name}
