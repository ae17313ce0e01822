"""Sending commits from the coordinator's clone to a worker's, which needs no remote."""

from collections.abc import Iterable
from pathlib import Path
from tempfile import TemporaryFile
from typing import NamedTuple

from filelock import FileLock

from bugquarry.git import Tree, git, init_bare, resolve_commit
from bugquarry.last_used import LastUsed
from bugquarry.records import Candidate, Task
from bugquarry.settings import Settings
from miners.clones.finding import clone_for, commits_of
from verifier.tasks.images import check_commit

CHUNK_BYTES = 16 << 20
_RECEIVED = "refs/bugquarry/received"


class PackedHistory(NamedTuple):
    tag_updates: bytes
    """Input for `git update-ref`. Tags give a project its version."""
    shallow: bytes
    """The commits at which the history is cut off, if it is."""


class CommitSender:
    """The coordinator's side. A worker calls `pack`, and then `read` until nothing is left."""

    def __init__(self, item: Candidate | Task, settings: Settings) -> None:
        self._item = item
        self._settings = settings
        self._pack = TemporaryFile()  # noqa: SIM115 - `close` closes it

    def pack(self, held: list[str]) -> PackedHistory:
        """Pack the item's commits, with their history and tags, less what `held` reaches."""
        clone = clone_for(self._item, self._settings)
        wanted = commits_of(self._item)
        for commit in wanted:
            check_commit(Tree(clone, commit))
        known = git(
            clone, "rev-list", "--ignore-missing", "--no-walk", "--stdin", stdin=_lines(held)
        )
        merged = [f"--merged={commit}" for commit in wanted]
        as_updates = "--format=update %(refname) %(objectname)"
        tags = git(clone, "for-each-ref", as_updates, *merged, "refs/tags")
        tagged = [line.split()[-1].decode() for line in tags.splitlines()]
        revisions = _lines([*wanted, *tagged, "--not"]) + known
        options = ("--revs", "--missing=allow-any", "--quiet", "--stdout")
        self._pack.seek(0)
        self._pack.truncate()
        git(clone, "pack-objects", *options, stdin=revisions, stdout=self._pack)
        self._pack.seek(0)
        shallow = clone / git(clone, "rev-parse", "--git-path", "shallow").decode().strip()
        return PackedHistory(tags, shallow.read_bytes() if shallow.exists() else b"")

    def read(self) -> bytes:
        return self._pack.read(CHUNK_BYTES)

    def close(self) -> None:
        self._pack.close()


def receive_commits(item: Candidate | Task, home: Path, sender: CommitSender) -> Path:
    """Return a clone under the worker's home with the item's commits, fetching those it lacks."""
    commits = commits_of(item)
    clone = home / "clones" / f"sent-{item.repo.replace('/', '__')}.git"
    LastUsed(home).use(clone)
    clone.mkdir(parents=True, exist_ok=True)
    with FileLock(clone / "bugquarry.lock"):
        init_bare(clone, commits[0])
        if all(resolve_commit(clone, commit) for commit in commits):
            return clone
        held = git(clone, "for-each-ref", "--format=%(objectname)", _RECEIVED).decode().split()
        history = sender.pack(held)
        pack = clone / "arriving.pack"
        with pack.open("wb") as file:
            file.writelines(iter(sender.read, b""))
        if history.shallow:
            (clone / "shallow").write_bytes(history.shallow)
        name = git(clone, "index-pack", pack.name).decode().strip()
        for suffix in (".pack", ".idx"):
            pack.with_suffix(suffix).replace(clone / f"objects/pack/pack-{name}{suffix}")
        tips = _lines(f"update {_RECEIVED}/{commit} {commit}" for commit in set(commits))
        git(clone, "update-ref", "--stdin", stdin=tips)
        git(clone, "update-ref", "--stdin", stdin=history.tag_updates, accept=(0, 128))
    return clone


def _lines(texts: Iterable[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()
