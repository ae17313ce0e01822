"""Running a command with some functions traced."""

import fcntl
import os
import re
import shutil
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from bugquarry.errors import UsageError
from solvers.rust.trace.calls import CallTree, TracedCall, read_trace
from solvers.rust.trace.copying import files_under, update_copy, workspace_root
from solvers.rust.trace.functions import RustFunction, instrumented
from solvers.rust.trace.lookup import LocatedFunction, display_path, find_functions

MAX_CALLS = 200
MAX_EVENT_BYTES = 64 << 20
"""The size at which runtime.rs stops writing events."""
_EVENTS_FILE = "events.jsonl"
_HASH_GLOB = "[0-9a-f]" * 16
_PACKAGE_NAME = re.compile(r"""(?m)^\s*(?:package\.)?name\s*=\s*["']([\w-]+)""")
_TOOL_SOURCES = {
    "macro.rs": "macro.rs",
    "runtime.rs": "runtime.rs",
    "rustc": "wrapper.sh",
    "rustdoc": "wrapper.sh",
}


def trace(
    folder: Path,
    selectors: Sequence[str],
    command: Sequence[str],
    work: Path,
    *,
    max_calls: int = MAX_CALLS,
    timeout: float | None = None,
    cwd: Path | None = None,
) -> CallTree:
    """Run a command, and return the calls of the functions that the selectors name.

    The command runs in a copy of `folder`, unless `cwd` is given, and its output goes to stderr.
    All that is written lies in `work`, which speeds up the next trace of this folder.
    """
    folder = folder.resolve()
    root = workspace_root(folder)
    files = files_under(root, skip=work.parent)
    functions = find_functions(selectors, folder, files)
    work.mkdir(parents=True, exist_ok=True)
    with (work / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        copy = update_copy(root, files, _instrumented_files(functions), work / "copy")
        packages = {_package_of(located.file, root) for located in functions}
        _discard_builds(packages, work)
        _install_tools(work / "tools")
        (work / _EVENTS_FILE).write_bytes(b"")
        if not cwd:
            cwd = copy / folder.relative_to(root)
            command = _with_paths_in_copy(command, root, copy)
            with suppress(FileExistsError):
                (copy / "target").symlink_to(work / "target")
        status = _run(command, cwd, _variables(root, copy, packages, work), timeout)
        return _read_events(work / _EVENTS_FILE, functions, folder, status, max_calls)


def _instrumented_files(functions: list[LocatedFunction]) -> dict[Path, bytes]:
    """Return the new text of each file. Events name a function by its index in `functions`."""
    by_file: dict[Path, dict[int, RustFunction]] = {}
    for number, (file, function) in enumerate(functions):
        by_file.setdefault(file, {})[number] = function
    return {file: instrumented(file.read_bytes(), traced) for file, traced in by_file.items()}


def _package_of(file: Path, root: Path) -> Path:
    return next((folder for folder in file.parents if (folder / "Cargo.toml").is_file()), root)


def _discard_builds(packages: set[Path], work: Path) -> None:
    """Make Cargo build again the packages that are traced now, or were last time.

    Cargo may look at the real files, and then does not see that the copy has changed.
    """
    names = []
    for package in packages:
        names += _PACKAGE_NAME.findall((package / "Cargo.toml").read_text(errors="replace"))
    last_traced = work / "traced"
    stale = set(names)
    if last_traced.exists():
        stale.update(last_traced.read_text().split())
    for name in stale:
        for fingerprint in work.glob(f"target/*/.fingerprint/{name}-{_HASH_GLOB}"):
            shutil.rmtree(fingerprint)
    last_traced.write_text(" ".join(names))


def _install_tools(tools: Path) -> None:
    (tools / "lib").mkdir(parents=True, exist_ok=True)
    for name, source in _TOOL_SOURCES.items():
        shutil.copyfile(Path(__file__).with_name(source), tools / name)
        (tools / name).chmod(0o700)


def _with_paths_in_copy(command: Sequence[str], root: Path, copy: Path) -> list[str]:
    """Return a command whose absolute paths into the project lead into the copy."""
    path_in_project = re.compile(rf"(^|=){re.escape(str(root))}(?=/|$)")
    return [path_in_project.sub(lambda match: f"{match[1]}{copy}", word) for word in command]


def _variables(root: Path, copy: Path, packages: set[Path], work: Path) -> dict[str, str]:
    """Return the variables that make Cargo use wrapper.sh, and that tell it what to trace."""
    return {
        "CARGO_TARGET_DIR": str(work / "target"),
        "RUSTC_WRAPPER": str(work / "tools" / "rustc"),
        "RUSTDOC": str(work / "tools" / "rustdoc"),
        "BUGQUARRY_TRACE_WRAPPER": os.getenv("RUSTC_WRAPPER", ""),
        "BUGQUARRY_TRACE_RUSTDOC": os.getenv("RUSTDOC") or "rustdoc",
        "BUGQUARRY_TRACE_ROOT": str(root),
        "BUGQUARRY_TRACE_COPY": str(copy),
        "BUGQUARRY_TRACE_PACKAGES": "\n".join(f"{package}/" for package in packages),
        "BUGQUARRY_TRACE_EVENTS": str(work / _EVENTS_FILE),
    }


def _run(
    command: Sequence[str], folder: Path, variables: dict[str, str], timeout: float | None
) -> int | None:
    """Run a command, and return its exit status or `None` if it was stopped.

    Ctrl-C stops the command alone, so that the calls of one that hangs can be seen.
    """
    environment = os.environ | variables | {"PWD": str(folder)}
    try:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=2, start_new_session=True
        )
    except (FileNotFoundError, PermissionError) as error:
        remedy = "Check the command, and that Rust is on the PATH."
        raise UsageError(f"{command[0]} cannot be run: {error.strerror}. {remedy}") from None
    # The watchdog kills the command when our end of its pipe closes, so also if we are killed.
    watchdog = ["bash", "-c", f"read; kill -9 -- -{process.pid} 2>/dev/null"]
    with process, subprocess.Popen(watchdog, stdin=subprocess.PIPE, start_new_session=True):
        try:
            return process.wait(timeout)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            return None


def _read_events(
    events: Path, functions: list[LocatedFunction], folder: Path, status: int | None, max_calls: int
) -> CallTree:
    blank_calls = [
        TracedCall(function.name, display_path(file, folder), function.lines.start)
        for file, function in functions
    ]
    with events.open("rb") as lines:
        tree = read_trace(lines, blank_calls, status, max_calls)
    if events.stat().st_size >= MAX_EVENT_BYTES:
        tree.complete = False
    return tree
