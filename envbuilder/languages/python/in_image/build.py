"""Building and installing a project offline, with the tools that its image has."""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import tempfile
from pathlib import Path
from typing import NamedTuple

from envbuilder.languages.python.in_image.in_pytest import configs
from envbuilder.languages.python.in_image.installed import ENVIRONMENT, EditableInstall
from envbuilder.runner.in_image import hidden
from envbuilder.runner.in_image.hidden import TESTBED

VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "PBR_VERSION",
)
"""They give the version to tools that would read it from tags, which the checkout does not have."""
MESON_JOBS = "--config-settings=compile-args=-j3"
"""Limits Meson, which reads no variable for that. Other backends may refuse the setting."""

_UV_INSTALL = ["/opt/tools/bin/uv", "pip", "install", "--offline", "--no-config", "--no-cache"]
_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Cargo.toml", "Cargo.lock")
_BUILD_SYSTEM = re.compile(r"(?ms)^\[build-system\].*?(?=^\[|\Z)")
_MESON_BACKEND = re.compile(r"""(?m)^\s*build-backend\s*=\s*["']mesonpy["']""")
_REQUIRES_PYTHON = re.compile(r"(?m)^requires-python\b.*")
_NOT_IN_THE_IMAGE = re.compile(
    r"does not satisfy\s+Python|failed to select a version|no matching package|fetch_build_egg"
)


class BuildOutcome(NamedTuple):
    """Whether an install succeeded, and what uv printed."""

    succeeded: bool
    log: str


def build_patched(
    install: EditableInstall, base_commit: str, changed: list[str], prefix: Path
) -> BuildOutcome:
    """Install the patched project into `prefix`.

    If the patch asks for something that the image does not have, build the patch's sources with
    the base's build system, or else with the base's whole manifests.
    """
    outcome = _run_uv(install, install.root, prefix)
    if outcome.succeeded or not _needs_more_than_the_image(install, base_commit, outcome.log):
        return outcome
    pyproject = install.root / "pyproject.toml"
    with_base_build_system = {str(pyproject): _with_base_build_system(pyproject, base_commit)}
    base_manifests = {
        name: _text_at(base_commit, TESTBED / name)
        for name in changed
        if Path(name).name in _MANIFESTS
    }
    for texts in (with_base_build_system, base_manifests):
        backups = configs.swap_in(texts)
        outcome = _run_uv(install, install.root, prefix)
        configs.restore(backups)
        if outcome.succeeded:
            break
    return outcome


def build_unpatched(install: EditableInstall, base_commit: str) -> BuildOutcome:
    """Build a throwaway copy of the unpatched project, as a control for a failed build."""
    with tempfile.TemporaryDirectory() as folder:
        checkout = Path(folder, "checkout")
        shutil.copytree(TESTBED / ".git", checkout / ".git", symlinks=True)
        hidden.git("-C", str(checkout), "reset", "--quiet", "--hard", base_commit)
        root = checkout / install.root.relative_to(TESTBED)
        return _run_uv(install, root, Path(folder, "prefix"))


def _run_uv(install: EditableInstall, root: Path, prefix: Path) -> BuildOutcome:
    """Install with the build tools at hand, whichever versions the project asks for."""
    tools = install.tools or ENVIRONMENT
    variables = {
        **os.environ,
        **dict.fromkeys(VERSION_VARIABLES, install.version),
        "PATH": f"{tools}/bin:{os.environ['PATH']}",
        "VIRTUAL_ENV": str(tools),
        "UV_NO_WRAP": "1",
        "CARGO_NET_OFFLINE": "true",
    }
    command = [*_UV_INSTALL, "--no-sources", "--no-deps", "--no-build-isolation", "--reinstall"]
    command += ["--prefix", str(prefix), "--python", f"{tools}/bin/python", "--editable", str(root)]
    if _MESON_BACKEND.search(_text(root / "pyproject.toml")):
        command.append(MESON_JOBS)
    with tempfile.TemporaryDirectory() as extra_path:
        if not install.tools and not _environment_builds_wheels():
            _link_debian_wheel(Path(extra_path))
            variables["PYTHONPATH"] = extra_path
        done = subprocess.run(
            command,
            cwd=root if root.is_dir() else TESTBED,
            env=variables,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    log = done.stdout.decode(errors="replace") or f"uv ended with status {done.returncode}"
    return BuildOutcome(succeeded=done.returncode == 0, log=log)


def _environment_builds_wheels() -> bool:
    """Return whether the environment has `wheel`, or a setuptools that does not need it."""
    return any(ENVIRONMENT.glob("lib/*/site-packages/*/**/bdist_wheel.py"))


def _link_debian_wheel(folder: Path) -> None:
    for path in Path("/usr/lib/python3/dist-packages").glob("wheel*"):
        (folder / path.name).symlink_to(path)


def _needs_more_than_the_image(install: EditableInstall, base_commit: str, log: str) -> bool:
    """Return whether the patch asks for a tool, a crate or a Python that is not in the image."""
    if _NOT_IN_THE_IMAGE.search(log):
        return True
    pyproject = install.root / "pyproject.toml"
    wanted = _build_requirements(_text(pyproject))
    if not wanted or wanted == _build_requirements(_text_at(base_commit, pyproject) or ""):
        return False
    python = f"{install.tools or ENVIRONMENT}/bin/python"
    dry_run = [*_UV_INSTALL, "--dry-run", "--python", python, "--", *wanted]
    done = subprocess.run(dry_run, capture_output=True)
    return done.returncode != 0 or "ModuleNotFoundError" in log


def _with_base_build_system(pyproject: Path, base_commit: str) -> str:
    """Return the patched `pyproject.toml` with the base's build system and `requires-python`."""
    text = _text(pyproject)
    base_text = _text_at(base_commit, pyproject) or ""
    for part in (_BUILD_SYSTEM, _REQUIRES_PYTHON):
        replacement = "".join(part.findall(base_text))
        text = part.sub(replacement.replace("\\", r"\\"), text)
    return text


def _build_requirements(pyproject: str) -> list[str]:
    """Return `build-system.requires`. Debian's Python may be too old to have `tomllib`."""
    section = "".join(_BUILD_SYSTEM.findall(pyproject))
    section = re.sub(r"(?m)(^|\s)#.*", "", section)
    array = re.search(r"""requires\s*=\s*\[((?:"[^"]*"|'[^']*'|[\s,])*)\]""", section)
    if not array:
        return []
    return [quoted[1:-1] for quoted in re.findall(r""""[^"]*"|'[^']*'""", array[1])]


def _text(path: Path) -> str:
    if not path.is_file():
        return ""
    return path.read_text(encoding="utf-8", errors="replace")


def _text_at(commit: str, path: Path) -> str | None:
    """Return a file's text at a commit, or None if the commit does not have it."""
    name = str(path.relative_to(TESTBED))
    if not hidden.git("--literal-pathspecs", "ls-tree", commit, "--", name):
        return None
    return hidden.git("cat-file", "blob", f"{commit}:{name}").decode(errors="replace")
