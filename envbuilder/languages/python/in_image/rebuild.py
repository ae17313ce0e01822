"""Installing a project again, offline, where a patch changes what its install made."""

from __future__ import annotations

import contextlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from envbuilder.languages.python.in_image import filling, staleness
from envbuilder.languages.python.in_image.build import BuildOutcome, build_patched, build_unpatched
from envbuilder.languages.python.in_image.installed import (
    ENVIRONMENT,
    PREFIX,
    EditableInstall,
    read_installs,
)
from envbuilder.runner.in_image import hidden
from envbuilder.runner.in_image.hidden import TESTBED

_failure_by_commit: dict[str, str | None] = {}
"""The runner may call the driver twice for one patch, and the project is built only once."""


def rebuild_if_needed(test_spec: dict[str, Any]) -> str | None:
    """Install each project that the patch has made stale.

    Return the log of a build that the patch broke, or None if the tests can run.
    """
    base_commit = test_spec["base_commit"]
    if base_commit not in _failure_by_commit:
        _failure_by_commit[base_commit] = _rebuild_stale(test_spec)
    return _failure_by_commit[base_commit]


def is_needed(test_spec: dict[str, Any]) -> bool:
    """Return whether `rebuild_if_needed` would build anything."""
    patch = staleness.read_patch(test_spec)
    installs = read_installs()
    checks = (staleness.is_stale, staleness.misses_a_new_module)
    return any(check(install, installs, patch) for install in installs for check in checks)


def _rebuild_stale(test_spec: dict[str, Any]) -> str | None:
    patch = staleness.read_patch(test_spec)
    installs = read_installs()
    for install in installs:
        is_stale = staleness.is_stale(install, installs, patch)
        if not is_stale and not staleness.misses_a_new_module(install, installs, patch):
            continue
        _outdate_build_outputs(install, patch)
        outcome = _rebuild(install, patch)
        if outcome.succeeded or not is_stale:
            continue  # A new module that the build trips on may be just a scratch file.
        # The patch is at fault only if the image has build tools, and the base builds with them.
        if install.tools and build_unpatched(install, patch.base_commit).succeeded:
            return f"error: the project does not build with this patch\n{outcome.log}"
    return None


def _outdate_build_outputs(install: EditableInstall, patch: staleness.AppliedPatch) -> None:
    """Remove the binaries that came with a patch, and make its sources the newest files."""
    now = time.time()
    for name in patch.changed:
        path = TESTBED / name
        if path.is_symlink() or not path.is_file():
            continue
        is_binary = path.suffix in (".so", ".o") and not patch.is_test(name)
        if is_binary and install.is_compiled and not patch.is_in_base(name):
            path.unlink()
        elif path.suffix in (".c", ".cpp"):
            os.utime(path, (now, now))  # Cython may have written it, from a source that is newer.
        else:
            os.utime(path, (now + 0.01, now + 0.01))


def _rebuild(install: EditableInstall, patch: staleness.AppliedPatch) -> BuildOutcome:
    """Build a project from clean. After a failure, its earlier install is in place again."""
    with tempfile.TemporaryDirectory() as folder, _undoing_source_changes(patch.base_commit):
        scratch = Path(folder)
        backups = {path: scratch / str(number) for number, path in enumerate(install.outputs())}
        for path, backup in backups.items():
            shutil.move(str(path), backup)
        prefix = PREFIX if install.tools else scratch / "prefix"
        outcome = build_patched(install, patch.base_commit, patch.changed, prefix)
        if not outcome.succeeded:
            _restore(backups)
        elif install.tools:
            _point_scripts_at_the_environment(install.tools)
        elif _has_the_same_version(install, prefix):
            shutil.rmtree(install.metadata)
            shutil.copytree(prefix, PREFIX, dirs_exist_ok=True)
        else:  # Keep the new extension modules, and the old metadata.
            _restore({path: backup for path, backup in backups.items() if path.suffix != ".so"})
    return outcome


def _has_the_same_version(install: EditableInstall, prefix: Path) -> bool:
    """Return whether the build in `prefix` has the name and the version of the install.

    Without a plugin such as setuptools-scm, a build succeeds with wrong metadata.
    """
    return (prefix / install.metadata.relative_to(PREFIX)).is_dir()


@contextlib.contextmanager
def _undoing_source_changes(base_commit: str) -> Iterator[None]:
    """Move what a build writes to committed files aside, as the image's own install did."""

    def modified_files() -> set[bytes]:
        names = hidden.git("diff", "--name-only", "--no-renames", "-z", base_commit, "--")
        return set(names.split(b"\0"))

    before = modified_files()
    yield
    for name in map(os.fsdecode, modified_files() - before):
        filling.keep_aside(name)
        hidden.git("--literal-pathspecs", "checkout", "--quiet", base_commit, "--", name)


def _restore(backups: dict[Path, Path]) -> None:
    for path, backup in backups.items():
        hidden.clear(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(str(backup), path)


def _point_scripts_at_the_environment(tools: Path) -> None:
    """Make the project's commands run the environment's Python, and not the one that built them."""
    old_shebang = f"#!{tools}/".encode()
    new_shebang = f"#!{ENVIRONMENT}/".encode()
    for script in (PREFIX / "bin").glob("*"):
        if not script.is_file():
            continue
        data = script.read_bytes()
        if data.startswith(old_shebang):
            script.write_bytes(data.replace(old_shebang, new_shebang, 1))
