"""Reading a git repository, bare or not, without changing it or running its hooks."""

import errno
import os
import re
import subprocess
from collections.abc import Mapping
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import IO
from weakref import WeakKeyDictionary

from bugquarry.clock import from_timestamp
from bugquarry.errors import InputError
from bugquarry.git_process import TIMEOUT_SECONDS, BlobReader, GitProcess
from bugquarry.secrets import redact
from bugquarry.text import decode

MAX_FILE_BYTES = 20_000_000
_ESCAPE_OR_GROUP = re.compile(r"\\.|\(\?", re.DOTALL)
_POSIX_ESCAPES = {f"\\{special}" for special in ".[]\\()*+?{}|^$"}
_README = re.compile(r"(?i)(\.github/|docs/)?readme(\.\w+)?")

_reader_of: "WeakKeyDictionary[Tree, BlobReader]" = WeakKeyDictionary()
"""Keeps a reader, and so its process, for as long as a tree that last used it exists."""


class GitError(InputError):
    """git failed, or gave no answer in time."""


def git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    stdout: IO[bytes] | None = None,
    accept: tuple[int, ...] = (0,),
    timeout: float = TIMEOUT_SECONDS,
) -> bytes:
    """Run git, and return its output. Raises `GitError` unless its status is in `accept`.

    It works on exactly this folder, and never on a repository that merely lies above it.
    """
    done = run_git(folder, *arguments, stdin=stdin, stdout=stdout, timeout=timeout)
    if done.returncode not in accept:
        raise failure_of(done.returncode, done.stderr)
    return done.stdout or b""


def run_git(
    folder: Path,
    *arguments: str,
    stdin: bytes = b"",
    stdout: IO[bytes] | None = None,
    timeout: float = TIMEOUT_SECONDS,
    config: Mapping[str, str] | None = None,
    variables: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[bytes]:
    """Run git, and return how it ended. `config` travels in the environment, so may be secret."""
    output = stdout or subprocess.PIPE
    with GitProcess(
        folder, arguments, stdout=output, config=config, variables=variables
    ) as process:
        try:
            printed, errors = process.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            raise GitError(f"git gave no answer in {timeout:.0f} s") from None
        finally:
            process.kill()  # It does nothing if git has ended.
    return subprocess.CompletedProcess(process.args, process.wait(), printed, errors)


def failure_of(status: int, stderr: bytes) -> Exception:
    """Return the error to raise for a run of git that failed with this status and output."""
    if b"No space left on device" in stderr and b"remote:" not in stderr:
        return OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    lines = decode(stderr).strip().splitlines() or [f"status {status}"]
    cause = next((line for line in lines if line.startswith("fatal: ")), lines[-1])
    return GitError(f"git says: {redact(cause.removeprefix('fatal: '))}")


def is_bare_repository(folder: Path) -> bool:
    return all((folder / name).exists() for name in ("HEAD", "refs", "objects"))


def init_bare(folder: Path, commit: str) -> None:
    """Create a bare repository with the hash format of this commit, unless the folder has one.

    A second `git init` would relabel its refs with the default format, and so lose them.
    """
    if not is_bare_repository(folder):
        hashing = "sha256" if len(commit) == 64 else "sha1"
        git(folder, "init", "--quiet", "--bare", f"--object-format={hashing}")
    (folder / "objects/pack").mkdir(exist_ok=True)


def posix_pattern(pattern: str) -> str:
    """Return a regular expression for git, having checked that it is a POSIX extended one.

    On Linux git also knows `\\b`, `\\s` and `\\w`. On macOS they silently match nothing.
    """
    for piece in _ESCAPE_OR_GROUP.findall(pattern):
        if piece not in _POSIX_ESCAPES:
            raise ValueError(f"POSIX has no {piece}, which is in the pattern {pattern}")
    return pattern


def split_paths(output: bytes) -> list[str]:
    """Return the fields of git's `-z` output."""
    return [os.fsdecode(field) for field in output.split(b"\0") if field]


def resolve_commit(clone: Path, name: str) -> str | None:
    """Return the full id of the commit that a name or a short id stands for, if there is one."""
    arguments = ("rev-parse", "--verify", "--quiet", "--end-of-options", f"{name}^{{commit}}")
    return git(clone, *arguments, accept=(0, 1)).decode().strip() or None


class Tree:
    """The files of one commit."""

    def __init__(self, clone: Path, commit: str) -> None:
        self.clone = clone
        self.commit = commit
        self._texts: dict[str, str] = {}

    @cached_property
    def paths(self) -> list[str]:
        """The path of every file and submodule."""
        return list(self._blob_ids)

    @cached_property
    def _blob_ids(self) -> dict[str, str | None]:
        """The object id at each path. A submodule has none."""
        blob_ids: dict[str, str | None] = {}
        for entry in split_paths(git(self.clone, "ls-tree", "-rz", self.commit)):
            details, _, path = entry.partition("\t")
            _, object_type, object_id = details.split()
            blob_ids[path] = object_id if object_type == "blob" else None
        return blob_ids

    def __contains__(self, path: str) -> bool:
        return path in self._blob_ids

    @cached_property
    def date(self) -> datetime:
        """When the commit was made."""
        seconds = git(self.clone, "rev-list", "-1", "--timestamp", self.commit).split()[0]
        return from_timestamp(int(seconds))

    def read(self, path: str) -> str:
        """Return a file's text with LF line ends. An absent or too large file reads as empty."""
        if path not in self._texts:
            self._texts[path] = decode(self.read_bytes(path) or b"").replace("\r\n", "\n")
        return self._texts[path]

    def readme(self) -> str:
        """Return the text of the README, from the places where GitHub looks for one.

        Of several it takes the longest, because a symbolic link reads as the few bytes of its path.
        """
        texts = [self.read(path) for path in self.paths if _README.fullmatch(path)]
        return max(texts, key=len, default="")

    def read_bytes(self, path: str) -> bytes | None:
        """Return a file's content, or None if it is absent, too large or not in a partial clone."""
        try:
            blob_id = self._blob_ids.get(path)
        except GitError:
            return None
        if not blob_id:
            return None
        reader = BlobReader.for_this_thread(self.clone)
        _reader_of[self] = reader
        return reader.read(blob_id, MAX_FILE_BYTES)

    def grep(
        self, pattern: str, glob: str, *, whole_words: bool = False, any_case: bool = False
    ) -> list[tuple[str, str]]:
        """Return the path and the text of each match of a POSIX extended regular expression."""
        options = ["-EIoz", "--no-color", "--no-line-number", "--no-column", "--no-textconv"]
        if whole_words:
            options.append("--word-regexp")
        if any_case:
            options.append("--ignore-case")
        arguments = ("grep", *options, "-e", posix_pattern(pattern), self.commit, "--", glob)
        matches = []
        for line in git(self.clone, *arguments, accept=(0, 1)).split(b"\n"):
            name, separator, text = line.partition(b"\0")
            if separator:
                path = os.fsdecode(name).removeprefix(f"{self.commit}:")
                matches.append((path, decode(text)))
        return matches
