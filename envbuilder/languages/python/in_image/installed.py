"""The projects that an image installed from its checkout, and what each install made."""

from __future__ import annotations

import hashlib
import json
import os
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from envbuilder.runner.in_image import hidden
from envbuilder.runner.in_image.hidden import TESTBED

ENVIRONMENT = Path("/opt/env")
PREFIX = Path("/opt/project")
TOOLS = PREFIX / "tools.json"
"""The virtual environment with each project's build requirements, by the project's folder."""
MADE = PREFIX / "made.sha1"
"""What `sha1sum --zero` said of the files that the installs made."""


class Install(NamedTuple):
    root: Path
    metadata: Path
    """Its `.dist-info` folder."""
    tools: Path | None
    """`None` in an image from before images held build tools."""
    made: dict[Path, str | None]
    """The files that the install made, each with its hash where the image has one."""

    @property
    def version(self) -> str:
        return self.metadata.stem.partition("-")[2]

    @property
    def is_compiled(self) -> bool:
        return any(path.suffix in (".so", ".o", ".a") for path in self.made)

    @property
    def generates_files(self) -> bool:
        """Whether the build made more than metadata and a version file."""
        inside = (path for path in self.made if TESTBED in path.parents)
        others = (path for path in inside if "version" not in path.name)
        return self.is_compiled or any(".egg-info/" not in str(path) for path in others)

    def outputs(self) -> list[Path]:
        """Return the made files in the checkout, which a clean build starts without.

        A Ninja folder stays, unless it was altered: Ninja knows what each output depends on.
        """
        kept = {path.parent for path in self.made if path.name == "build.ninja"}
        return [
            path
            for path in self.made
            if TESTBED in path.parents
            and os.path.lexists(path)
            and (kept.isdisjoint(path.parents) or self._is_altered(path))
        ]

    def was_altered(self) -> bool:
        """Return whether someone has changed or built over what the install made."""
        return any(map(self._is_altered, self.made))

    def _is_altered(self, path: Path) -> bool:
        if self.made[path] is None:
            return False
        return not path.is_file() or hashlib.sha1(path.read_bytes()).hexdigest() != self.made[path]


def read_installs() -> list[Install]:
    """Return the editable installs. A project that is only on the path has none."""
    tools = json.loads(TOOLS.read_text()) if TOOLS.exists() else {}
    installs = []
    for origin in sorted(PREFIX.glob("lib/*/site-packages/*.dist-info/direct_url.json")):
        root = Path(unquote(urlsplit(json.loads(origin.read_text())["url"]).path))
        if root == TESTBED or TESTBED in root.parents:
            folder = tools.get(str(root))
            installs.append(Install(root, origin.parent, Path(folder) if folder else None, {}))
    made = _made_files() if installs else {}
    for install in installs:
        record = (install.metadata / "RECORD").read_text(errors="replace").splitlines()
        for line in record:
            path = Path(os.path.normpath(install.metadata.parent / line.rsplit(",", 2)[0]))
            install.made[path] = made.get(path)
    for path, digest in made.items():
        owner = owner_of(path, installs)
        if owner:
            owner.made[path] = digest
    return installs


def owner_of(path: Path, installs: list[Install]) -> Install | None:
    """Return the innermost project that holds a file."""
    around = [install for install in installs if install.root in path.parents]
    return max(around, key=lambda install: len(install.root.parts), default=None)


def _made_files() -> dict[Path, str | None]:
    if MADE.exists():
        entries = (os.fsdecode(entry) for entry in MADE.read_bytes().split(b"\0") if entry)
        return {TESTBED / entry[42:]: entry[:40] for entry in entries}
    excluded = ("ls-files", "-zoi", "--exclude-from=.git/info/exclude")
    names = hidden.git(*excluded, "--", "*.so", "*.egg-info/*").split(b"\0")
    return {TESTBED / os.fsdecode(name): None for name in names if name}
