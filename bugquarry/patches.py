"""The difference between two commits, as paths and as patches that `git apply` takes."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory
from typing import NamedTuple, Self

from bugquarry.edits import Edit, Hunk, hunks_in, lines_of
from bugquarry.git import Tree, git, init_bare, split_paths
from bugquarry.records import Candidate

_SECTION = re.compile(rb"^(?=diff --git )", re.MULTILINE)


class Change:
    """What a fix did to its base."""

    def __init__(self, clone: Path, base_commit: str, fix_commit: str) -> None:
        self.clone = clone
        self.base = Tree(clone, base_commit)
        self.fix = Tree(clone, fix_commit)

    @classmethod
    def of(cls, candidate: Candidate) -> Self:
        """Return the change that a candidate's fix made."""
        return cls(Path(candidate.clone), candidate.base_commit, candidate.fix_commit)

    @cached_property
    def paths(self) -> list[str]:
        """Every changed file. A rename counts as its two paths."""
        return split_paths(self._diff("--name-only", "-z"))

    def line_count(self) -> int:
        """Return the lines added and removed. As on GitHub, binary files and renames have none."""
        summary = self._diff("--shortstat", "--find-renames")
        return sum(map(int, re.findall(rb"(\d+) (?:insertion|deletion)", summary)))

    def size(self) -> int:
        """Return the bytes of the changed files, each on its larger side, without reading them."""
        entries = split_paths(self._diff("--raw", "-z"))[::2]
        blobs = "".join(f"{blob}\n" for entry in entries for blob in entry.split()[2:4])
        listing = git(self.clone, "cat-file", "--batch-check=%(objectsize)", stdin=blobs.encode())
        sizes = [int(line) if line.isdigit() else 0 for line in listing.splitlines()]
        sizes_before = sizes[::2]
        sizes_after = sizes[1::2]
        return sum(map(max, sizes_before, sizes_after))

    @cached_property
    def renames(self) -> dict[str, str]:
        """The old path of each file that moved."""
        fields = split_paths(self._diff("--name-status", "-z", "-M", "--diff-filter=R"))
        old_paths = fields[1::3]
        new_paths = fields[2::3]
        return dict(zip(new_paths, old_paths, strict=True))

    def only_spacing_differs(self, paths: Sequence[str]) -> bool:
        """Return whether these files changed in nothing but spaces and blank lines."""
        ignoring = ("-p", "--ignore-all-space", "--ignore-blank-lines")
        marks = rb"^(@@|Binary|(new|deleted) (file )?mode)"
        return not re.search(marks, self._diff(*ignoring, paths=paths), re.MULTILINE)

    def edits(self, paths: Sequence[str]) -> list[Edit]:
        """Return the edit of each of these files that changed.

        A file that moved is one edit, at its new path. A binary file is one hunk.
        """
        edits = []
        for path in paths:
            if path in self.renames.values():
                continue
            old_path = self.renames.get(path, path)
            before = _exact_text(self.base, old_path)
            after = _exact_text(self.fix, path)
            if before == after:
                continue
            hunks = hunks_in(self._diff("-p", "-U0", "-M", paths=[old_path, path]))
            if not hunks:
                hunks = [Hunk(range(len(lines_of(before))), range(len(lines_of(after))))]
            edits.append(Edit(path, before, after, hunks))
        return edits

    def patch(self, paths: Sequence[str]) -> str:
        """Return the change to these paths as a patch, exact to the byte.

        A release stores text, so a file whose diff is not UTF-8 goes in as a binary patch.
        """
        if not paths:
            return ""
        options = ("-p", "--binary", "--full-index", "--find-renames")
        sections = _SECTION.split(self._diff(*options, paths=paths))
        if not all(map(_is_text, sections)):
            with NamedTemporaryFile("w") as attributes:
                attributes.write("* -diff\n")
                attributes.flush()
                forced = self._diff(*options, paths=paths, attributes=attributes.name)
            pairs = zip(sections, _SECTION.split(forced), strict=True)
            sections = [text if _is_text(text) else binary for text, binary in pairs]
        return b"".join(sections).decode()

    @contextmanager
    def rewritten(self, start: Tree, texts: Mapping[str, str]) -> Iterator["Change"]:
        """Yield the change from the base to `start`, with these files' texts replaced.

        The new objects go into a scratch repository, as the clone is not ours to write to.
        """
        if not texts and start is self.fix:
            yield self
            return
        with TemporaryDirectory() as folder:
            scratch = Path(folder)
            objects = git(self.clone, "rev-parse", "--git-path", "objects").decode().strip()
            init_bare(scratch, start.commit)
            (scratch / "objects/info/alternates").write_bytes(bytes(self.clone / objects) + b"\n")
            git(scratch, "read-tree", start.commit)
            for path, text in texts.items():
                _stage_file(scratch, start.commit, path, text)
            tree = git(scratch, "write-tree", "--missing-ok").decode().strip()
            change = Change(scratch, self.base.commit, tree)
            change.fix.date = start.date
            yield change

    def _diff(
        self, *options: str, paths: Sequence[str] = (), attributes: str = "/dev/null"
    ) -> bytes:
        # As a bare repository, so that a work tree's .gitattributes has no say.
        folder = self.clone
        if (folder / ".git").is_dir():
            folder = folder / ".git"
        return git(
            folder,
            *("--literal-pathspecs", "-c", "core.quotePath=true"),
            *("-c", f"core.attributesFile={attributes}", "-c", "core.bare=true"),
            *("diff-tree", "-r", *options, self.base.commit, self.fix.commit, "--", *paths),
        )


def _stage_file(repository: Path, commit: str, path: str, text: str) -> None:
    """Put a text into a repository's index, with the mode that its path has in the commit."""
    listed = git(repository, "--literal-pathspecs", "ls-tree", commit, "--", path)
    data = text.encode(errors="surrogateescape")
    blob = git(repository, "hash-object", "-w", "--stdin", stdin=data).strip()
    mode = b"100644"
    if listed and data:  # A symbolic link cannot be empty.
        mode = listed[:6]
    entry = b"%s %s\t%s\0" % (mode, blob, os.fsencode(path))
    git(repository, "update-index", "-z", "--add", "--index-info", stdin=entry)


def _exact_text(tree: Tree, path: str) -> str:
    return (tree.read_bytes(path) or b"").decode(errors="surrogateescape")


def _is_text(section: bytes) -> bool:
    return b"\0" not in section and section.decode(errors="ignore").encode() == section


class PatchSize(NamedTuple):
    """How many files and hunks a patch has, and how many lines it adds and removes."""

    files: int
    hunks: int
    lines: int


def measure(patch: str) -> PatchSize:
    """Return the size of a patch."""
    files = 0
    hunks = 0
    lines = 0
    in_hunk = False
    for line in patch.split("\n"):
        if line.startswith("diff --git "):
            files += 1
            in_hunk = False
        elif line.startswith("@@ "):
            hunks += 1
            in_hunk = True
        elif in_hunk and line.startswith(("+", "-")):
            lines += 1
    return PatchSize(files, hunks, lines)
