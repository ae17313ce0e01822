"""Installing the project again, offline, where a patch changes what its install made."""

from __future__ import annotations

import contextlib
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from envbuilder.languages.python.in_image import configs, staleness
from envbuilder.languages.python.in_image.installed import (
    ENVIRONMENT,
    PREFIX,
    Install,
    read_installs,
)
from envbuilder.runner.in_image import hidden
from envbuilder.runner.in_image.hidden import TESTBED

UV = "/opt/tools/bin/uv"
VERSION_VARIABLES = (
    "SETUPTOOLS_SCM_PRETEND_VERSION",
    "PDM_BUILD_SCM_VERSION",
    "POETRY_DYNAMIC_VERSIONING_BYPASS",
    "PBR_VERSION",
)
"""They give the version to tools that would read it from tags, which the checkout lacks."""

_MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg", "Cargo.toml", "Cargo.lock")
_BUILD_SYSTEM = re.compile(r"(?ms)^\[build-system\].*?(?=^\[|\Z)")
_REQUIRES_PYTHON = re.compile(r"(?m)^requires-python\b.*")
_NOT_IN_THE_IMAGE = re.compile(
    r"does not satisfy\s+Python|failed to select a version|no matching package|fetch_build_egg"
)
_results: dict[str, str | None] = {}


def rebuild_if_needed(test_spec: dict[str, Any]) -> str | None:
    """Install each project that the patch has made stale. Return the log of a build it broke."""
    base = test_spec["base_commit"]
    if base not in _results:
        _results[base] = _rebuild_stale(test_spec)
    return _results[base]


def _rebuild_stale(test_spec: dict[str, Any]) -> str | None:
    base = test_spec["base_commit"]
    changed = hidden.patched_paths(base)
    installs = read_installs()
    for install in installs:
        must_build = staleness.is_stale(install, installs, changed, test_spec)
        if not must_build and not staleness.lacks_a_module(install, installs, changed, test_spec):
            continue
        _outdate_leftovers(install, changed, test_spec)
        log = _rebuild(install, base, changed)
        # A scratch file may be all that a build trips on. And where the image has no build tools,
        # or the base does not build offline either, nothing shows the patch to be at fault.
        if log and must_build and install.tools and _base_builds(install, base):
            return f"error: the project does not build with this patch\n{log}"
    return None


def _outdate_leftovers(install: Install, changed: list[str], test_spec: dict[str, Any]) -> None:
    """Remove the binaries that came with a patch, and make its sources the newest files."""
    now = time.time()
    for name in changed:
        path = TESTBED / name
        if path.is_symlink() or not path.is_file():
            continue
        is_binary = path.suffix in (".so", ".o") and not staleness.is_test(name, test_spec)
        if is_binary and install.is_compiled and not staleness.in_base(name, test_spec):
            path.unlink()
        else:
            moment = now if path.suffix in (".c", ".cpp") else now + 0.01  # Cython writes these.
            os.utime(path, (moment, moment))


def _rebuild(install: Install, base: str, changed: list[str]) -> str | None:
    """Return the log of a failure, after which the earlier install is in place again."""
    with tempfile.TemporaryDirectory() as folder, _sources_kept(base):
        scratch = Path(folder)
        aside = {path: scratch / str(number) for number, path in enumerate(install.outputs())}
        for path, copy in aside.items():
            shutil.move(str(path), copy)
        prefix = PREFIX if install.tools else scratch / "prefix"
        log = _install(install, install.root, prefix)
        if log and _wants_what_is_not_here(install, base, log):
            log = _install_as_the_base_would(install, base, changed, prefix)
        if log:
            _put_back(aside)
        elif install.tools:
            _point_scripts_at_the_environment(install.tools)
        elif not _adopt(install, prefix):
            _put_back({path: copy for path, copy in aside.items() if path.suffix != ".so"})
    return log


def _install(install: Install, root: Path, prefix: Path) -> str | None:
    """Build with the tools at hand, whichever versions the project asks for. Return a failure."""
    tools = install.tools or ENVIRONMENT
    variables = {**os.environ, **dict.fromkeys(VERSION_VARIABLES, install.version)}
    variables.update(PATH=f"{tools}/bin:{os.environ['PATH']}", VIRTUAL_ENV=str(tools))
    command = [UV, "pip", "install", "--offline", "--no-config", "--no-cache", "--no-sources"]
    command += ["--no-deps", "--no-build-isolation", "--reinstall", "--prefix", str(prefix)]
    command += ["--python", f"{tools}/bin/python", "--editable", str(root)]
    with tempfile.TemporaryDirectory() as borrowed:
        if not install.tools and _link_wheel(Path(borrowed)):
            variables["PYTHONPATH"] = borrowed
        done = subprocess.run(
            command,
            cwd=root if root.is_dir() else TESTBED,
            env={**variables, "UV_NO_WRAP": "1", "CARGO_NET_OFFLINE": "true"},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
        )
    if done.returncode == 0:
        return None
    return done.stdout.decode(errors="replace") or f"uv ended with status {done.returncode}"


def _wants_what_is_not_here(install: Install, base: str, log: str) -> bool:
    """Return whether the patch asks for a tool, a crate or a Python that the image lacks."""
    if _NOT_IN_THE_IMAGE.search(log):
        return True
    manifest = install.root / "pyproject.toml"
    wanted = _build_requirements(_text(manifest))
    if not wanted or wanted == _build_requirements(_text_in(base, manifest) or ""):
        return False
    python = f"{install.tools or ENVIRONMENT}/bin/python"
    check = [UV, "pip", "install", "--dry-run", "--offline", "--no-config", "--no-cache"]
    done = subprocess.run([*check, "--python", python, "--", *wanted], capture_output=True)
    return done.returncode != 0 or "ModuleNotFoundError" in log


def _install_as_the_base_would(
    install: Install, base: str, changed: list[str], prefix: Path
) -> str | None:
    """Build the patch's sources with the base's build system, or else with its whole manifests."""
    manifest = install.root / "pyproject.toml"
    mixed = _text(manifest)
    for part in (_BUILD_SYSTEM, _REQUIRES_PYTHON):
        former = "".join(part.findall(_text_in(base, manifest) or ""))
        mixed = part.sub(former.replace("\\", r"\\"), mixed)
    manifests = [name for name in changed if Path(name).name in _MANIFESTS]
    whole = {name: _text_in(base, TESTBED / name) for name in manifests}
    log = None
    for texts in ({str(manifest): mixed}, whole):
        loans = configs.lend(dict(texts))
        log = _install(install, install.root, prefix)
        configs.give_back(loans)
        if not log:
            break
    return log


def _base_builds(install: Install, base: str) -> bool:
    """The control: build a copy of the unpatched project."""
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "checkout")
        shutil.copytree(TESTBED / ".git", copy / ".git", symlinks=True)
        hidden.git("-C", str(copy), "reset", "--quiet", "--hard", base)
        root = copy / install.root.relative_to(TESTBED)
        return _install(install, root, Path(folder, "prefix")) is None


@contextlib.contextmanager
def _sources_kept(base: str) -> Iterator[None]:
    """Undo what a build writes to committed files, as the image's own install did."""

    def modified() -> set[bytes]:
        names = hidden.git("diff", "--name-only", "--no-renames", "-z", base, "--")
        return set(names.split(b"\0"))

    before = modified()
    yield
    for name in map(os.fsdecode, modified() - before):
        hidden.git("--literal-pathspecs", "checkout", "--quiet", base, "--", name)


def _put_back(aside: dict[Path, Path]) -> None:
    for path, copy in aside.items():
        hidden.clear(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(str(copy), path)


def _point_scripts_at_the_environment(tools: Path) -> None:
    """uv makes a project's commands run the interpreter that built them."""
    built_by = f"#!{tools}/".encode()
    for script in (PREFIX / "bin").glob("*"):
        data = script.read_bytes() if script.is_file() else b""
        if data.startswith(built_by):
            script.write_bytes(f"#!{ENVIRONMENT}/".encode() + data[len(built_by) :])


def _link_wheel(folder: Path) -> bool:
    """Lend Debian's `wheel` to a setuptools that is too old to build without one."""
    if any(ENVIRONMENT.glob("lib/*/site-packages/*/**/bdist_wheel.py")):
        return False
    for path in Path("/usr/lib/python3/dist-packages").glob("wheel*"):
        (folder / path.name).symlink_to(path)
    return True


def _adopt(install: Install, prefix: Path) -> bool:
    """Take over an install that was built without the project's own tools, if its version is right.

    Without a plugin such as setuptools-scm, the build succeeds with wrong metadata.
    """
    built = prefix / install.metadata.relative_to(PREFIX)
    if not built.is_dir():
        return False
    shutil.rmtree(install.metadata)
    shutil.copytree(prefix, PREFIX, dirs_exist_ok=True)
    return True


def _build_requirements(manifest: str) -> list[str]:
    """Read `build-system.requires` with no TOML parser, which Debian's Python may lack."""
    section = re.sub(r"(?m)(^|\s)#.*", "", "".join(_BUILD_SYSTEM.findall(manifest)))
    listed = re.search(r"""requires\s*=\s*\[((?:"[^"]*"|'[^']*'|[\s,])*)\]""", section)
    return [text[1:-1] for text in re.findall(r""""[^"]*"|'[^']*'""", listed[1] if listed else "")]


def _text(path: Path) -> str:
    return path.read_text(encoding="utf-8", errors="replace") if path.is_file() else ""


def _text_in(base: str, path: Path) -> str | None:
    name = str(path.relative_to(TESTBED))
    if not hidden.git("--literal-pathspecs", "ls-tree", base, "--", name):
        return None
    return hidden.git("cat-file", "blob", f"{base}:{name}").decode(errors="replace")
