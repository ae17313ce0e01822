"""Small repositories for the demo, each a `git fast-import` stream."""

import shutil
from importlib.resources import files
from pathlib import Path

from bugquarry.git import git

ISSUES = Path(__file__).with_name("issues.jsonl")
"""A pairs file that gives three fixes their issues. The others have only commit messages."""


def unpack_samples(folder: Path) -> list[Path]:
    """Make a bare clone of each sample, and return them. Their hashes are the same everywhere."""
    clones = []
    for stream in files(__package__).iterdir():
        if stream.name.endswith(".history"):
            clone = folder / stream.name.removesuffix(".history")
            shutil.rmtree(clone, ignore_errors=True)
            clone.mkdir(parents=True)
            git(clone, "init", "--quiet", "--bare", "--initial-branch=main", "--object-format=sha1")
            git(clone, "fast-import", "--quiet", stdin=stream.read_bytes())
            clones.append(clone)
    return sorted(clones)
