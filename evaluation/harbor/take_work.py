"""Runs in Harbor's verifier: repeats the agent's changes in the checkout, and prints the patch.

Usage: take_work.py CHECKOUT ARCHIVE SOURCES. The archive holds the agent's files, and is all that
comes from its container. The checkout, its git repository and the tools are a fresh image's.
SOURCES lists the real fix's files, which count even if git ignores them or they look built.
Only bytes that differ count: git's attributes and filters have no say.
"""

from __future__ import annotations

import os
import re
import shutil
import subprocess
import sys
from functools import partial
from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory

# A new file of these kinds is a build's, and could stand in for what the source builds to.
BUILD_OUTPUT = re.compile(
    r"(^|/)(__pycache__|[^/]+\.(egg|dist)-info)/|\.(py[cod]|so|o|rlib|egg-link)$"
)
NO_CONVERSIONS = "* -text -eol -filter -ident -working-tree-encoding !diff\n"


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
    """Return the paths in a list that git has separated by NULs."""
    return {os.fsdecode(name).rstrip("/") for name in listing.split(b"\0") if name}


def lies_in(name: str, places: set[str]) -> bool:
    """Return whether a path is one of these, or is inside one."""
    return name in places or any(str(folder) in places for folder in PurePosixPath(name).parents)


def is_file_or_link(path: Path) -> bool:
    return path.is_symlink() or path.is_file()


def make_scratch(scratch: Path, checkout: Path) -> None:
    """Make a git directory that ignores what the checkout's does, and converts no file."""
    hashing = git(checkout, "rev-parse", "--show-object-format").decode().strip()
    options = ("--quiet", "--bare", "--template=", f"--object-format={hashing}")
    git(checkout, "init", *options, str(scratch))
    (scratch / "info").mkdir()
    (scratch / "info/attributes").write_text(NO_CONVERSIONS)  # It overrules every other.
    (scratch / "objects/info/alternates").write_text(f"{checkout / '.git/objects'}\n")
    if (checkout / ".git/info/exclude").exists():
        shutil.copy(checkout / ".git/info/exclude", scratch / "info")


def plain_git(scratch: Path, folder: Path, *arguments: str, stdin: bytes = b"") -> bytes:
    """Run git on the files of `folder`, with the scratch directory in place of its own."""
    return git(folder, *arguments, stdin=stdin, GIT_DIR=str(scratch), GIT_WORK_TREE=str(folder))


def listing_of(paths: set[str]) -> bytes:
    """Return the paths as git reads them under `-z`."""
    return b"".join(os.fsencode(path) + b"\0" for path in paths)


def patch_of(work: Path, checkout: Path, source: set[str], scratch: Path) -> bytes:
    """Return the patch from the checkout's files to those in `work`, less what a build made."""
    in_work = partial(plain_git, scratch, work)
    add_listed = ("update-index", "--add", "--replace", "-z", "--stdin")
    tracked = names(git(checkout, "ls-files", "-z"))
    files = {name for name in tracked if is_file_or_link(checkout / name)}
    installed = names(git(checkout, "ls-files", "-z", "--others", "--directory"))
    caches = {str(tag.parent.relative_to(work)) for tag in work.rglob("CACHEDIR.TAG")}
    plain_git(scratch, checkout, *add_listed, stdin=listing_of(files))
    before = in_work("write-tree").decode().strip()
    in_work("read-tree", before)  # This forgets the files' times, so each is read again.
    ignored = names(in_work("ls-files", "-z", "--others")) & source
    in_work("add", "--all")
    in_work(*add_listed, stdin=listing_of(ignored))

    untouchable = (tracked - files) | installed | caches
    changed = names(in_work("diff-index", "--cached", "--name-only", "-z", before))
    refused = {name for name in changed - source if lies_in(name, untouchable)}
    refused |= {name for name in changed - source - tracked if BUILD_OUTPUT.search(name)}
    if refused:
        from_stdin = ("--pathspec-from-file=-", "--pathspec-file-nul")
        in_work("reset", "--quiet", *from_stdin, before, stdin=listing_of(refused))
    return in_work("diff-index", "--cached", "--patch", "--binary", before)


def main(checkout: Path, archive: Path, sources: Path) -> None:
    """Print the patch of the archive's changes, and apply it to the checkout."""
    source = names(sources.read_bytes())
    with TemporaryDirectory() as folder:
        work = Path(folder, "work")
        work.mkdir()
        unpack = ["tar", "--extract", "--gzip", "--no-same-owner", "--exclude=.git"]
        subprocess.run([*unpack, f"--file={archive}", f"--directory={work}"], check=True)
        scratch = Path(folder, "git")
        make_scratch(scratch, checkout)
        patch = patch_of(work, checkout, source, scratch)
        sys.stdout.buffer.write(patch)
        if patch:
            plain_git(scratch, checkout, "apply", "--whitespace=nowarn", stdin=patch)


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
