"""Commits on their way from the coordinator's clone to a worker's, which needs no remote."""

from collections.abc import Callable
from pathlib import Path
from typing import IO, Any

from filelock import FileLock

from bugquarry.git import Tree, git, init_bare, resolve_commit
from bugquarry.last_used import LastUsed
from verifier.tasks.images import check_commit

CHUNK_BYTES = 16 << 20
_RECEIVED = "refs/bugquarry/received"


def pack(clone: Path, wanted: list[str], held: list[str], into: IO[bytes]) -> tuple[bytes, bytes]:
    """Returns the history's tags, which give a project its version, and where it is cut off."""
    for commit in wanted:
        check_commit(Tree(clone, commit))
    known = git(clone, "rev-list", "--ignore-missing", "--no-walk", "--stdin", stdin=_lines(held))
    merged = (f"--merged={commit}" for commit in wanted)
    tags = git(
        clone, "for-each-ref", "--format=update %(refname) %(objectname)", *merged, "refs/tags"
    )
    tagged = [line.split()[-1].decode() for line in tags.splitlines()]
    options = ("--revs", "--missing=allow-any", "--quiet", "--stdout")
    revisions = _lines([*wanted, *tagged, "--not"]) + known
    git(clone, "pack-objects", *options, stdin=revisions, stdout=into)
    shallow = clone / git(clone, "rev-parse", "--git-path", "shallow").decode().strip()
    cuts = shallow.read_bytes() if shallow.exists() else b""
    return tags, cuts


def receive(home: Path, repo: str, commits: list[str], ask: Callable[..., Any]) -> Path:
    """A clone under the worker's home. Only what it lacks is sent."""
    LastUsed(home).use(clone := home / "clones" / f"sent-{repo.replace('/', '__')}.git")
    clone.mkdir(parents=True, exist_ok=True)
    with FileLock(clone / "bugquarry.lock"):
        init_bare(clone, commits[0])
        if not all(resolve_commit(clone, commit) for commit in commits):
            held = git(clone, "for-each-ref", "--format=%(objectname)", _RECEIVED).decode().split()
            tags, cuts = ask("pack", held)
            with (file := clone / "arriving.pack").open("wb") as stream:
                stream.writelines(iter(lambda: ask("read"), b""))
            if cuts:
                (clone / "shallow").write_bytes(cuts)
            name = git(clone, "index-pack", file.name).decode().strip()
            for suffix in (".pack", ".idx"):
                file.with_suffix(suffix).replace(clone / f"objects/pack/pack-{name}{suffix}")
            tips = _lines([f"update {_RECEIVED}/{commit} {commit}" for commit in set(commits)])
            git(clone, "update-ref", "--stdin", stdin=tips)
            git(clone, "update-ref", "--stdin", stdin=tags, accept=(0, 128))
    return clone


def _lines(texts: list[str]) -> bytes:
    return "".join(f"{text}\n" for text in texts).encode()
