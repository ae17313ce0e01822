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
from solvers.rust.trace.calls import Call, Trace, read_trace
from solvers.rust.trace.choosing import Chosen, choose, shown_path
from solvers.rust.trace.copying import files_under, root_of, update_copy
from solvers.rust.trace.functions import instrumented

MAX_CALLS = 200
MAX_EVENT_BYTES = 64 << 20
_TOOLS = {"macro.rs": "macro.rs", "runtime.rs": "runtime.rs"}
_TOOLS |= {"rustc": "wrapper.sh", "rustdoc": "wrapper.sh"}


def trace(
    folder: Path,
    wishes: Sequence[str],
    command: Sequence[str],
    work: Path,
    *,
    max_calls: int = MAX_CALLS,
    timeout: float | None = None,
    cwd: Path | None = None,
) -> Trace:
    """The command runs in a copy of `folder`, unless `cwd` is given. Its output goes to stderr.

    All that is written lies in `work`, which speeds up the next trace of this folder.
    """
    root = root_of(folder := folder.resolve())
    files = files_under(root, but=work.parent)
    chosen = choose(wishes, folder, files)
    work.mkdir(parents=True, exist_ok=True)
    with (work / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        texts = {
            file: instrumented(
                file.read_bytes(), {n: c.function for n, c in enumerate(chosen) if c.file == file}
            )
            for file in {each.file for each in chosen}
        }
        copy = update_copy(root, files, texts, work / "copy")
        packages = {_package_of(each, root) for each in chosen}
        _rebuild(packages, work)
        (events := work / "events.jsonl").write_bytes(b"")
        variables = _variables(root, copy, packages, work)
        if not cwd:
            with suppress(FileExistsError):
                (copy / "target").symlink_to(work / "target")
            inside = re.compile(rf"(^|=){re.escape(str(root))}(?=/|$)")
            command = [inside.sub(lambda found: f"{found[1]}{copy}", word) for word in command]
        status = _run(command, cwd or copy / folder.relative_to(root), variables, timeout)
        known = [Call(f.name, shown_path(file, folder), f.lines.start) for file, f in chosen]
        with events.open("rb") as lines:
            found = read_trace(lines, known, status, max_calls)
        found.complete &= events.stat().st_size < MAX_EVENT_BYTES
        return found


def _package_of(chosen: Chosen, root: Path) -> Path:
    return next((each for each in chosen.file.parents if (each / "Cargo.toml").is_file()), root)


def _rebuild(packages: set[Path], work: Path) -> None:
    """Cargo may look at the real files, and then does not see that the copy has changed."""
    manifests = "\n".join((p / "Cargo.toml").read_text(errors="replace") for p in packages)
    names = re.findall(r"""(?m)^\s*(?:package\.)?name\s*=\s*["']([\w-]+)""", manifests)
    note = work / "traced"
    for name in {*names, *(note.read_text().split() if note.exists() else [])}:
        for fingerprint in work.glob(f"target/*/.fingerprint/{name}-{'[0-9a-f]' * 16}"):
            shutil.rmtree(fingerprint)
    note.write_text(" ".join(names))


def _variables(root: Path, copy: Path, packages: set[Path], work: Path) -> dict[str, str]:
    tools = work / "tools"
    (tools / "lib").mkdir(parents=True, exist_ok=True)
    for name, source in _TOOLS.items():
        shutil.copyfile(Path(__file__).with_name(source), tools / name)
        (tools / name).chmod(0o700)
    return {
        "CARGO_TARGET_DIR": str(work / "target"),
        "RUSTC_WRAPPER": str(tools / "rustc"),
        "RUSTDOC": str(tools / "rustdoc"),
        "BUGQUARRY_TRACE_WRAPPER": os.getenv("RUSTC_WRAPPER", ""),
        "BUGQUARRY_TRACE_RUSTDOC": os.getenv("RUSTDOC") or "rustdoc",
        "BUGQUARRY_TRACE_ROOT": str(root),
        "BUGQUARRY_TRACE_COPY": str(copy),
        "BUGQUARRY_TRACE_PACKAGES": "\n".join(f"{package}/" for package in packages),
        "BUGQUARRY_TRACE_EVENTS": str(work / "events.jsonl"),
    }


def _run(
    command: Sequence[str], folder: Path, variables: dict[str, str], timeout: float | None
) -> int | None:
    """Ctrl-C stops the command alone, so that the calls of one that hangs can be seen."""
    environment = os.environ | variables | {"PWD": str(folder)}
    try:
        process = subprocess.Popen(
            command, cwd=folder, env=environment, stdout=2, start_new_session=True
        )
    except (FileNotFoundError, PermissionError) as error:
        remedy = "Check the command, and that Rust is on the PATH."
        raise UsageError(f"{command[0]} cannot be run: {error.strerror}. {remedy}") from None
    # The leash ends the command when our end of its pipe closes, so also after a kill.
    leash = ["bash", "-c", f"read; kill -9 -- -{process.pid} 2>/dev/null"]
    with process, subprocess.Popen(leash, stdin=subprocess.PIPE, start_new_session=True):
        try:
            return process.wait(timeout)
        except (subprocess.TimeoutExpired, KeyboardInterrupt):
            return None
