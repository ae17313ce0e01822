"""Runs in Harbor's verifier: prints what the agent did to the checkout's files, as a patch.

Usage: take_work.py CHECKOUT ARCHIVE SOURCES. The archive holds the agent's files, and is all that
comes from its container. The checkout, its git repository and the tools are a fresh image's.
SOURCES lists the real fix's files, which count even if git ignores them or they look built.
"""

from __future__ import annotations

import os
import re
import subprocess
import sys
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

# A new file of these kinds is a build's, and could stand in for what the source builds to.
BUILD_OUTPUT = re.compile(
    r"(^|/)(__pycache__|[^/]+\.(egg|dist)-info)/|\.(py[cod]|so|o|rlib|egg-link)$"
)


def git(checkout: Path, *arguments: str, stdin: bytes = b"", **variables: str) -> bytes:
    return subprocess.run(
        ["git", "--literal-pathspecs", *arguments],
        cwd=checkout,
        input=stdin,
        stdout=subprocess.PIPE,
        env={**os.environ, **variables},
        check=True,
    ).stdout


def names(listing: bytes) -> set[str]:
    return {os.fsdecode(name).rstrip("/") for name in listing.split(b"\0") if name}


def lies_in(name: str, places: set[str]) -> bool:
    return name in places or any(str(folder) in places for folder in PurePosixPath(name).parents)


def patch_of(work: Path, checkout: Path, source: set[str], index: Path) -> bytes:
    """Return the patch from the checkout to the files in `work`, less what a build made."""

    def in_work(*arguments: str, paths: set[str] | None = None) -> bytes:
        stdin = b"".join(os.fsencode(path) + b"\0" for path in paths or ())
        places = {"GIT_DIR": str(checkout / ".git"), "GIT_INDEX_FILE": str(index)}
        return git(work, *arguments, stdin=stdin, GIT_WORK_TREE=str(work), **places)

    tracked = names(git(checkout, "ls-files", "-z"))
    absent = {name for name in tracked if not os.path.lexists(checkout / name)}
    installed = names(git(checkout, "ls-files", "-z", "--others", "--directory"))
    caches = {str(tag.parent.relative_to(work)) for tag in work.rglob("CACHEDIR.TAG")}
    in_work("read-tree", "HEAD")
    ignored = names(in_work("ls-files", "-z", "--others")) & source
    in_work("add", "--all")
    in_work("update-index", "--add", "--replace", "-z", "--stdin", paths=ignored)

    untouchable = absent | installed | caches
    changed = names(in_work("diff-index", "--cached", "--name-only", "-z", "HEAD"))
    refused = {name for name in changed - source if lies_in(name, untouchable)}
    refused |= {name for name in changed - source - tracked if BUILD_OUTPUT.search(name)}
    if refused:
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        in_work("reset", "--quiet", *from_stdin, "HEAD", paths=refused)
    return in_work("diff-index", "--cached", "--patch", "--binary", "HEAD")


def main(checkout: Path, archive: Path, sources: Path) -> None:
    source = names(sources.read_bytes())
    with TemporaryDirectory() as folder:
        work = Path(folder, "work")
        work.mkdir()
        unpack = ["tar", "--extract", "--gzip", "--no-same-owner", "--exclude=.git"]
        subprocess.run([*unpack, f"--file={archive}", f"--directory={work}"], check=True)
        patch = patch_of(work, checkout, source, Path(folder, "index"))
    sys.stdout.buffer.write(patch)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
