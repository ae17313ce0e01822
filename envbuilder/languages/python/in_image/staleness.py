"""Whether a patch changes anything that an editable install does not follow by itself."""

from __future__ import annotations

import os
import re
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Any

from envbuilder.languages.python.in_image.installed import Install, owner_of
from envbuilder.runner.in_image import hidden
from envbuilder.runner.in_image.hidden import TESTBED

_COMPILED = re.compile(
    r"\.(c|cc|cpp|cxx|h|hh|hpp|hxx|inc|pyx|pxd|pxi|rs|f|f90|pyf|i|s|so|cmake)(\.in|\.tp|\.src)?$"
    r"|(^|/)(Cargo\.(toml|lock)|CMakeLists\.txt|meson\.build)$",
    re.IGNORECASE,
)
_BUILD_FILES = (
    *("pyproject.toml", "setup.py", "setup.cfg", "MANIFEST.in"),
    *("hatch.toml", "hatch_build.py", "pdm_build.py", "build.py"),
)
_NEVER_BUILT = re.compile(r"\.(md|rst|pyc|pyi|lock)$|(^|/)\.|(^|/)docs?/|\.egg-info/")
_VERSION_LINE = re.compile(rb"(?im)^[-+]_*version\w*\s*(:.*)?=")


def is_stale(
    install: Install, installs: list[Install], changed: list[str], test_spec: dict[str, Any]
) -> bool:
    """Return whether the project must be built again before its tests mean anything."""
    if install.is_compiled and any(map(_COMPILED.search, changed)):
        return True  # Bindings are often built from sources outside their own folder.
    own = _own_changes(install, installs, changed, test_spec)
    return any(_feeds_the_build(name, install, test_spec) for name in own) or install.was_altered()


def lacks_a_module(
    install: Install, installs: list[Install], changed: list[str], test_spec: dict[str, Any]
) -> bool:
    """Return whether the patch adds a module that the install may not lead to."""
    paths = (path for path in install.made if path.suffix == ".pth" and path.is_file())
    mapped = {Path(line) for path in paths for line in path.read_text().splitlines()}
    for name in _own_changes(install, installs, changed, test_spec):
        if name.endswith(".py") and not in_base(name, test_spec):
            inits = (f"{folder}/__init__.py" for folder in PurePosixPath(name).parents)
            in_a_package = any(in_base(init, test_spec) for init in inits)
            if not in_a_package and mapped.isdisjoint((TESTBED / name).parents):
                return True
    return False


def is_test(name: str, test_spec: dict[str, Any]) -> bool:
    places = {name, *map(str, PurePosixPath(name).parents)}
    run = (file for suite in test_spec["suites"] for file in suite["files"])
    return not places.isdisjoint([*test_spec["hidden"], *run])


def in_base(name: str, test_spec: dict[str, Any]) -> bool:
    return name in _files_of(test_spec["base_commit"])


def _own_changes(
    install: Install, installs: list[Install], changed: list[str], test_spec: dict[str, Any]
) -> list[str]:
    return [
        name
        for name in changed
        if owner_of(TESTBED / name, installs) is install
        and not is_test(name, test_spec)
        and not _NEVER_BUILT.search(name)
    ]


def _feeds_the_build(name: str, install: Install, test_spec: dict[str, Any]) -> bool:
    path = TESTBED / name
    if path.parent == install.root and path.name in _BUILD_FILES:
        return True
    inner = str(path.relative_to(install.root))
    if _has_a_made_twin(path, install):
        return True
    if path.suffix != ".py":
        return install.generates_files or path.name in _build_files_text(install.root)
    if install.generates_files and _may_run_in_the_build(path, inner, install):
        return True
    diff = hidden.git("--literal-pathspecs", "diff", "-U0", test_spec["base_commit"], "--", name)
    return bool(_VERSION_LINE.search(diff))


def _has_a_made_twin(path: Path, install: Install) -> bool:
    """Return whether the install copied the file, or compiled a module of its name."""
    compiled = f"{path.stem}."
    return any(
        (made.name == path.name and TESTBED not in made.parents)
        or (made.suffix == ".so" and made.name.startswith(compiled))
        for made in install.made
    )


def _may_run_in_the_build(path: Path, inner: str, install: Install) -> bool:
    """Return whether a build script names this module, as it does a code generator."""
    if path.name == "__init__.py":
        return False
    module = re.sub(r"^src/|\.py$", "", inner).replace("/", ".")
    text = _build_files_text(install.root, ".py")
    return path.name in text or bool(re.search(rf"\b{re.escape(module)}\b", text))


@lru_cache(maxsize=None)
def _build_files_text(root: Path, suffix: str = "") -> str:
    files = (root / name for name in _BUILD_FILES if name.endswith(suffix))
    return "\n".join(file.read_text(errors="replace") for file in files if file.is_file())


@lru_cache(maxsize=None)
def _files_of(commit: str) -> frozenset[str]:
    listing = hidden.git("ls-tree", "-rz", "--name-only", commit)
    return frozenset(map(os.fsdecode, listing.split(b"\0")))
