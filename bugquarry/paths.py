"""Paths inside a repository, whose top is the empty path."""

from pathlib import PurePosixPath


def folders_above(path: str) -> list[str]:
    """Nearest first, ending with the top."""
    return [str(folder) if folder.name else "" for folder in PurePosixPath(path).parents]


def join(folder: str, name: str) -> str:
    return f"{folder}/{name}" if folder else name
