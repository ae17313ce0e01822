"""Deciding whether a patch changes anything that an editable install does not follow by itself."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from envbuilder.languages.python.in_image.filling import filled_files
from envbuilder.languages.python.in_image.installed import EditableInstall, owner_of
from envbuilder.runner.in_image import hidden
from envbuilder.runner.in_image.hidden import TESTBED

_COMPILED_SOURCE = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|pyx|pxd|pxi|rs|f|f90|pyf|i|s|so|cmake)(\.in|\.tp|\.src)?$"
    r"|(^|/)(Cargo\.(toml|lock)|CMakeLists\.txt|meson\.build)$",
    re.IGNORECASE,
)
_BUILD_FILES = (
    *("pyproject.toml", "setup.py", "setup.cfg", "MANIFEST.in"),
    *("hatch.toml", "hatch_build.py", "pdm_build.py", "build.py"),
    *("CMakeLists.txt", "meson.build"),
)
_NEVER_BUILT = re.compile(r"\.(md|rst|pyc|pyi|lock)$|(^|/)\.|(^|/)docs?/|\.egg-info/")
_VERSION_LINE = re.compile(rb"(?im)^[-+]_*version\w*\s*(:.*)?=")


class AppliedPatch(NamedTuple):
    """The files that differ from the base commit in the checkout."""

    base_commit: str
    changed: list[str]
    test_paths: list[str]
    """The files and folders that belong to the tests."""

    def is_test(self, name: str) -> bool:
        """Return whether a file belongs to the tests."""
        file_and_folders = {name, *map(str, PurePosixPath(name).parents)}
        return not file_and_folders.isdisjoint(self.test_paths)

    def is_in_base(self, name: str) -> bool:
        """Return whether the base commit has a file."""
        return name in _files_of(self.base_commit)


def read_patch(test_spec: dict[str, Any]) -> AppliedPatch:
    """Return what has changed in the checkout since a test spec's base commit."""
    base_commit = test_spec["base_commit"]
    test_paths = list(test_spec["hidden"])
    for suite in test_spec["suites"]:
        test_paths += [file for file in suite["files"] if file not in test_spec["inline_tests"]]
    return AppliedPatch(base_commit, hidden.patched_paths(base_commit), test_paths)


def is_stale(
    install: EditableInstall, installs: list[EditableInstall], patch: AppliedPatch
) -> bool:
    """Return whether a project must be built again before its tests mean anything."""
    if install.is_compiled and any(_COMPILED_SOURCE.search(name) for name in patch.changed):
        return True  # Bindings are often built from sources outside their own folder.
    changed = _changes_to(install, installs, patch)
    return any(_is_build_input(name, install, patch) for name in changed) or install.was_altered()


def misses_a_new_module(
    install: EditableInstall, installs: list[EditableInstall], patch: AppliedPatch
) -> bool:
    """Return whether the patch adds a module that the install may not make importable."""
    on_the_path = set()
    for path in install.made:
        if path.suffix == ".pth" and path.is_file():
            on_the_path |= {Path(line) for line in path.read_text().splitlines()}
    for name in _changes_to(install, installs, patch):
        if not name.endswith(".py") or patch.is_in_base(name):
            continue
        folders = PurePosixPath(name).parents
        is_in_a_package = any(patch.is_in_base(f"{folder}/__init__.py") for folder in folders)
        if not is_in_a_package and on_the_path.isdisjoint((TESTBED / name).parents):
            return True
    return False


def _changes_to(
    install: EditableInstall, installs: list[EditableInstall], patch: AppliedPatch
) -> list[str]:
    """Return the changed files of one project, except tests and files that no build reads."""
    return [
        name
        for name in patch.changed
        if owner_of(TESTBED / name, installs) is install
        and not patch.is_test(name)
        and not _NEVER_BUILT.search(name)
    ]


def _is_build_input(name: str, install: EditableInstall, patch: AppliedPatch) -> bool:
    """Return whether the change to a file may alter what the build makes."""
    path = TESTBED / name
    if path.parent == install.root and path.name in _BUILD_FILES:
        return True
    if _was_copied_or_compiled(path, install) or name in filled_files():
        return True
    if path.suffix != ".py":
        return install.generates_files or path.name in _build_files_text(install.root)
    if install.generates_files and _may_run_in_the_build(path, install):
        return True
    diff = hidden.git("--literal-pathspecs", "diff", "-U0", patch.base_commit, "--", name)
    return bool(_VERSION_LINE.search(diff))


def _was_copied_or_compiled(path: Path, install: EditableInstall) -> bool:
    """Return whether the install copied the file, or compiled a module of its name."""
    for made in install.made:
        is_copy = made.name == path.name and TESTBED not in made.parents
        is_compiled = made.suffix == ".so" and made.name.startswith(f"{path.stem}.")
        if is_copy or is_compiled:
            return True
    return False


def _may_run_in_the_build(path: Path, install: EditableInstall) -> bool:
    """Return whether a build script names this module, as it would a code generator."""
    if path.name == "__init__.py":
        return False
    relative_path = str(path.relative_to(install.root))
    module = re.sub(r"^src/|\.py$", "", relative_path).replace("/", ".")
    scripts = _build_files_text(install.root, ".py")
    return path.name in scripts or bool(re.search(rf"\b{re.escape(module)}\b", scripts))


@lru_cache(maxsize=None)
def _build_files_text(root: Path, suffix: str = "") -> str:
    files = (root / name for name in _BUILD_FILES if name.endswith(suffix))
    return "\n".join(file.read_text(errors="replace") for file in files if file.is_file())


@lru_cache(maxsize=None)
def _files_of(commit: str) -> frozenset[str]:
    listing = hidden.git("ls-tree", "-rz", "--name-only", commit)
    return frozenset(map(os.fsdecode, listing.split(b"\0")))
