"""Saving the base commits of released tasks under the home before their other copies are evicted.

A task's image is built from its recipe and its base commit. The recipe is in the release, but the
repository may leave GitHub.
"""

from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory

from filelock import FileLock

from bugquarry.git import GitError, Tree, git, init_bare, resolve_commit


def find_saved_base(home: Path, repo: str, commit: str) -> Path | None:
    """Return a repository that holds this commit's files, if they were saved."""
    store = _store(home, repo)
    with suppress(GitError):
        if store.is_dir() and resolve_commit(store, _ref(commit)):
            return store
    return None


def save_base(home: Path, repo: str, tree: Tree) -> None:
    """Save a commit without its history. Files that are saved already are not stored again."""
    store = _store(home, repo)
    store.mkdir(parents=True, exist_ok=True)
    with FileLock(store / "bugquarry.lock"), TemporaryDirectory(dir=store) as folder:
        init_bare(store, tree.commit)
        with Path(folder, "new.pack").open("wb") as pack:
            wanted = _missing_from(store, _objects_of(tree))
            git(tree.clone, "pack-objects", "--stdout", "--quiet", stdin=wanted, stdout=pack)
        name = git(store, "index-pack", pack.name).decode().strip()
        for suffix in ("pack", "idx"):
            Path(folder, f"new.{suffix}").replace(store / f"objects/pack/pack-{name}.{suffix}")
        with (store / "shallow").open("a") as shallow:
            shallow.write(f"{tree.commit}\n")
        git(store, "ls-tree", "-r", tree.commit)  # It fails unless every folder has arrived.
        git(store, "update-ref", _ref(tree.commit), tree.commit)


def _objects_of(tree: Tree) -> list[bytes]:
    """Return the names of the commit's objects, less those that a partial clone lacks."""
    options = ("--objects", "--no-walk", "--no-object-names", "--missing=allow-any")
    return git(tree.clone, "rev-list", *options, tree.commit).split()


def _missing_from(store: Path, objects: list[bytes]) -> bytes:
    """Return a line for each of these objects that the store does not have."""
    replies = git(store, "cat-file", "--batch-check", stdin=b"\n".join(objects) + b"\n")
    missing = (line for line in replies.splitlines() if line.endswith(b" missing"))
    return b"".join(line.split()[0] + b"\n" for line in missing)


def _store(home: Path, repo: str) -> Path:
    return home / "bases" / f"{repo.replace('/', '__')}.git"


def _ref(commit: str) -> str:
    return f"refs/kept/{commit}"
