"""A repository's working environments, noted under the home for its other fixes to borrow."""

import hashlib
from datetime import datetime
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import ValidationError

from bugquarry.files import atomic_write
from bugquarry.git import Tree
from bugquarry.records import Record
from envbuilder.docker.recipe import architecture_of
from envbuilder.languages.environment_patch import EnvironmentPatch
from envbuilder.languages.protocols import Language


class _Entry(Record):
    commit: str
    date: datetime
    spec: dict[str, Any]
    environment_patches: list[EnvironmentPatch] = []
    platform: str | None = None


class Lender(NamedTuple):
    commit: str
    spec: Any
    environment_patches: list[EnvironmentPatch]


class Catalogue:
    def __init__(self, home: Path, repo: str, language: Language, platform: str) -> None:
        self.platform = platform
        self.folder = home / "environments" / repo.replace("/", "__") / language.name
        self.spec_type = language.spec_type

    def add(self, fix: Tree, spec: Any, environment_patches: list[EnvironmentPatch]) -> None:
        entry = _Entry(
            commit=fix.commit,
            date=fix.date,
            spec=spec.model_dump(),
            environment_patches=environment_patches,
            platform=self.platform,
        )
        name = f"{fix.commit}-{architecture_of(self.platform)}.json"
        atomic_write(self.folder / name, entry.model_dump_json())

    def unrepaired(self, model: str, error: str) -> Path:
        """The folder with a file for each fix on whose error this model has failed."""
        name = hashlib.sha256(f"{model} {error}".encode(errors="replace")).hexdigest()[:12]
        return self.folder / "unrepaired" / name

    def lenders(self, fix: Tree) -> list[Lender]:
        """Return the environments that are not known to be another platform's, nearest first."""
        found = []
        for file in sorted(self.folder.glob("*.json")):
            try:
                entry = _Entry.model_validate_json(file.read_bytes())
                spec = self.spec_type.model_validate(entry.spec)
            except ValidationError:
                continue  # The catalogue only saves time: another version's entry is passed over.
            if entry.platform not in (None, self.platform):
                continue
            found.append(
                (abs(entry.date - fix.date), Lender(entry.commit, spec, entry.environment_patches))
            )
        return [cached for _, cached in sorted(found, key=lambda pair: pair[0])]
