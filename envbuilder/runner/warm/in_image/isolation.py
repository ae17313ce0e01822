"""Keeping each run in a warm container from affecting the next, although tests run as root.

The image is mounted read-only. After a run, its processes are killed and every writable folder is
emptied. What cannot be put back is compared, and any difference ends the container.
"""

from __future__ import annotations

import contextlib
import ctypes
import os
import re
import signal
import subprocess
from collections.abc import Collection
from pathlib import Path

_SET_DUMPABLE = 4
_KERNEL_MOUNTS = re.compile(r"/(proc|sys)(/.*)?|/dev(/pts)?")
_CAP_COUNTERS = ("memory.events", "memory/memory.oom_control", "pids.events", "pids/pids.events")


def allow_inspection(allowed: bool) -> None:
    """Say whether other processes may trace this one, or reach its memory and its open files."""
    if ctypes.CDLL(None).prctl(_SET_DUMPABLE, int(allowed), 0, 0, 0):
        raise OSError("prctl failed")


def kill_all_except(residents: Collection[int]) -> None:
    """End every process but this one and the residents. This must be the container's first."""
    with contextlib.suppress(ProcessLookupError):
        os.kill(-1, signal.SIGSTOP)  # None can then start another while we list them.
    spared = {os.getpid(), *residents}
    for pid in _processes() - spared:
        os.kill(pid, signal.SIGKILL)
    for pid in residents:
        os.kill(pid, signal.SIGCONT)
    while _processes() - spared:
        with contextlib.suppress(ChildProcessError):
            os.waitpid(-1, os.WNOHANG)
        os.sched_yield()


def empty_writable_folders() -> None:
    """Delete all that a run can have written."""
    folders = [mount for mount in _writable_mounts() if mount.is_dir()]
    subprocess.run(["/usr/bin/find", *folders, "-mindepth", "1", "-delete"], check=True)


def lasting_state(residents: Collection[int]) -> list[object]:
    """Return what a run can change for good. It must be the same before the run and after it."""
    state: list[object] = []
    for pid in (os.getpid(), *residents):
        state += [Path(f"/proc/{pid}/{name}").read_text() for name in ("limits", "oom_score_adj")]
        state += [os.getpriority(os.PRIO_PROCESS, pid), os.sched_getscheduler(pid)]
        state.append(os.sched_getaffinity(pid))
    for path in [*_writable_mounts(), Path("/dev"), *sorted(Path("/dev").iterdir())]:
        status = path.lstat()
        state += [path, status.st_ino, status.st_mode, status.st_uid, status.st_gid]
        if path.is_symlink():
            state.append(os.readlink(path))
        elif path.is_file():
            state.append(path.read_bytes())
        elif path.is_dir():
            state.append(os.listxattr(path))
    state += [file.read_text() for file in sorted(Path("/proc/sysvipc").glob("*"))]
    for counters in (Path("/sys/fs/cgroup", name) for name in _CAP_COUNTERS):
        if counters.exists():
            state += re.findall(r"(?m)^oom_kill \d+|\Amax \d+", counters.read_text())
    return state


def _writable_mounts() -> list[Path]:
    mounts = []
    for line in Path("/proc/self/mounts").read_text().splitlines():
        _, path, _, options, *_ = line.split()
        if "rw" in options.split(",") and not _KERNEL_MOUNTS.fullmatch(path):
            mounts.append(Path(path))
    return mounts


def _processes() -> set[int]:
    return {int(entry.name) for entry in Path("/proc").glob("[0-9]*")}
