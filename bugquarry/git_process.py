"""Starting git, with none of the user's hooks, and with its CPU time counted."""

import os
import selectors
import subprocess
import threading
import weakref
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

from bugquarry.cpu_time import charge_cpu, close_with_meter
from bugquarry.errors import BugquarryError

TIMEOUT_SECONDS = 3600
_KEPT_VARIABLES = ("GIT_SSL", "GIT_SSH", "GIT_ASKPASS", "GIT_CONFIG", "GIT_EXEC_PATH")
_OPTIONS = (
    "safe.directory=*",
    "safe.bareRepository=all",  # Each is named by its folder, and none is found by looking upwards.
    "core.fsmonitor=false",
    "core.hooksPath=/dev/null",
    # Paths are read from commits, so what macOS does to file names must not apply.
    "core.ignoreCase=false",
    "core.precomposeUnicode=false",
)


class GitProcess(subprocess.Popen[bytes]):
    """A run of git in a folder. Its CPU time is charged to the thread that waits for it."""

    def __init__(
        self,
        folder: Path,
        arguments: Sequence[str],
        *,
        stdout: IO[bytes] | int = subprocess.PIPE,
        stderr: int = subprocess.PIPE,
        config: Mapping[str, str] | None = None,
        variables: Mapping[str, str] | None = None,
    ) -> None:
        command: list[str | Path] = ["git", "-C", folder]
        for option in _OPTIONS:
            command += ["-c", option]
        environment = _environment(folder, config or {})
        environment.update(variables or {})
        try:
            super().__init__(
                [*command, *arguments],
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=stderr,
                env=environment,
                start_new_session=True,  # A first Ctrl-C lets running work finish.
            )
        except FileNotFoundError:
            raise BugquarryError("git is not on the PATH. Install git.") from None

    def wait(self, timeout: float | None = None) -> int:
        """Wait for git to end, and return its status.

        The timeout is not needed: callers wait only once git has closed its pipes or is killed.
        """
        if self.returncode is None:
            with suppress(ChildProcessError):  # Where SIGCHLD is ignored, no usage is kept.
                _, status, usage = os.wait4(self.pid, 0)
                self.returncode = os.waitstatus_to_exitcode(status)
                charge_cpu(usage.ru_utime + usage.ru_stime)
        return super().wait(timeout)


def _environment(folder: Path, config: Mapping[str, str]) -> dict[str, str]:
    environment = {
        name: value
        for name, value in os.environ.items()
        if not name.startswith("GIT_") or name.startswith(_KEPT_VARIABLES)
    }
    environment["GIT_CEILING_DIRECTORIES"] = str(folder.resolve().parent)
    environment["GIT_NO_REPLACE_OBJECTS"] = "1"
    environment["GIT_TERMINAL_PROMPT"] = "0"
    environment["LC_ALL"] = "C"
    for key, value in config.items():
        index = int(environment.get("GIT_CONFIG_COUNT") or 0)
        environment[f"GIT_CONFIG_KEY_{index}"] = key
        environment[f"GIT_CONFIG_VALUE_{index}"] = value
        environment["GIT_CONFIG_COUNT"] = str(index + 1)
    return environment


class BlobReader:
    """Reads a clone's files by their object ids, through one `git cat-file --batch`.

    Its process ends when the reader is dropped, when its thread turns to another clone, or with the
    stage that started it. If we are killed, git sees the end of its input, and ends too.
    """

    _by_thread = threading.local()

    def __init__(self, clone: Path) -> None:
        self._clone = clone
        self._process: GitProcess | None = None
        self._kill_process: Callable[[], object] = lambda: None

    @classmethod
    def for_this_thread(cls, clone: Path) -> "BlobReader":
        """Return this thread's reader for a clone. It lives for as long as the caller keeps it."""
        reference = getattr(cls._by_thread, "reference", None)
        reader: BlobReader | None = reference() if reference else None
        if reader and reader._clone == clone:
            return reader
        if reader:
            reader._stop()
        reader = cls(clone)
        cls._by_thread.reference = weakref.ref(reader)
        return reader

    def read(self, object_id: str, max_bytes: int) -> bytes | None:
        """Return a blob's content, or None if it is too large or the clone does not have it."""
        # A second, new process is asked too: the clone may have been replaced under the first.
        for _ in range(2):
            try:
                return self._read(self._running_process(), object_id, max_bytes)
            except (BrokenPipeError, LookupError):
                self._stop()
            except BaseException:  # Half an answer must not pass for the next one.
                self._stop()
                raise
        return None

    def _read(self, process: GitProcess, object_id: str, max_bytes: int) -> bytes | None:
        assert process.stdin and process.stdout
        os.write(process.stdin.fileno(), f"{object_id}\n".encode())
        with selectors.DefaultSelector() as selector:  # A partial clone fetches the blob first.
            selector.register(process.stdout, selectors.EVENT_READ)
            if not selector.select(TIMEOUT_SECONDS):
                raise LookupError(object_id)
        header = process.stdout.readline().split()  # The id, the type and the size.
        if len(header) != 3:
            raise LookupError(object_id)
        size = int(header[2])
        if size > max_bytes:
            self._stop()
            return None
        content = process.stdout.read(size)
        if process.stdout.read(1) != b"\n":
            raise LookupError(object_id)
        return content

    def _running_process(self) -> GitProcess:
        if self._process is None:
            arguments = ["cat-file", "--batch"]
            self._process = GitProcess(self._clone, arguments, stderr=subprocess.DEVNULL)
            self._kill_process = weakref.finalize(self, _kill, self._process)
            close_with_meter(self._stop)
        return self._process

    def _stop(self) -> None:
        self._process = None
        self._kill_process()


def _kill(process: GitProcess) -> None:
    with process:  # Leaving the block closes the pipes, and waits.
        process.kill()
