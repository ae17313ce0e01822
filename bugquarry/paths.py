"""Paths inside a repository, whose top is the empty path."""

from pathlib import PurePosixPath


def folders_above(path: str) -> list[str]:
    """Return the folders that hold a path: the nearest first, and the top last."""
    return [str(folder) if folder.name else "" for folder in PurePosixPath(path).parents]


def join(folder: str, name: str) -> str:
    """Return the path of a name in a folder, which may be the top."""
    return f"{folder}/{name}" if folder else name
