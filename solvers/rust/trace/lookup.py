"""Finding the functions that a selector, such as `src/lib.rs:Parser::new`, stands for."""

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from bugquarry.errors import UsageError
from solvers.rust.trace.functions import RustFunction, functions_in

MAX_SOURCE_BYTES = 20_000_000
_MAX_SUGGESTIONS = 5
_MAX_FILES_FOR_SUGGESTIONS = 300
_MIN_SIMILARITY = 0.6
_SELECTOR = re.compile(r"(?s)(?:(?P<path>.*?\.rs)(?::+|$))?(?:fn )?(?P<name>.*?)(?:\(\))?")


class LocatedFunction(NamedTuple):
    file: Path
    function: RustFunction


def find_functions(
    selectors: Sequence[str], folder: Path, files: Iterable[Path]
) -> list[LocatedFunction]:
    """Return every function in `files` that a selector fits. Its path is relative to `folder`.

    A selector that fits none raises a `UsageError` with suggestions.
    """
    sources = [file for file in files if file.suffix == ".rs" and not file.is_symlink()]
    found = []
    for selector in selectors:
        found += _find(selector, folder, sources)
    return list(dict.fromkeys(found))


def display_path(file: Path, folder: Path) -> str:
    """Return a file's path from a folder, or its whole path if it lies outside."""
    if file.is_relative_to(folder):
        return str(file.relative_to(folder))
    return str(file)


def _find(selector: str, folder: Path, sources: list[Path]) -> list[LocatedFunction]:
    parts = _SELECTOR.fullmatch(selector.strip())
    assert parts  # The pattern fits any text.
    path = (parts["path"] or "").replace("\\", "/")
    name = "".join(parts["name"].split())
    file = (folder / path).resolve()
    in_file = []
    found = []
    if not path:
        found = _called(name, _namesakes(name, sources))
        cause = f"No function is called {name}"
    elif file in sources:
        in_file = _functions_of([file])
        found = _called(name, in_file) or _innermost_at_line(name, in_file)
        cause = f"{path} has no function {name}" if name else f"{selector} names no function"
    elif file.is_file():
        raise UsageError(f"{path} is no source of this workspace. Give its own as the folder.")
    else:
        cause = f"{folder} has no file {path}"
    if not found:
        raise UsageError(f"{cause}. {_remedy(name, in_file, folder, sources)}")
    return found


def _called(name: str, functions: list[LocatedFunction]) -> list[LocatedFunction]:
    return [located for located in functions if name in located.function.aliases]


def _innermost_at_line(line: str, functions: list[LocatedFunction]) -> list[LocatedFunction]:
    if not line.isdecimal():
        return []
    enclosing = [located for located in functions if int(line) in located.function.lines]
    return enclosing[-1:]


def _namesakes(name: str, sources: list[Path]) -> list[LocatedFunction]:
    """Return the functions, in any file, that are called like the last segment of a name."""
    segment = _last_segment(name)
    if not segment:
        return []
    word = segment.encode(errors="replace")
    return _called(segment, _functions_of([file for file in sources if word in _read(file)]))


def _remedy(name: str, in_file: list[LocatedFunction], folder: Path, sources: list[Path]) -> str:
    """Return a sentence that suggests functions with a similar name, or else those of the file."""
    similar = _similar(name, _namesakes(name, sources) + in_file)
    if not similar:
        similar = _similar(name, _functions_of(sources[:_MAX_FILES_FOR_SUGGESTIONS]))
    selectors = [
        f"{display_path(file, folder)}:{function.name}" for file, function in similar or in_file
    ]
    suggestions = list(dict.fromkeys(selectors))[:_MAX_SUGGESTIONS]
    if not suggestions:
        return "Give FILE:NAME, such as src/lib.rs:parse."
    return f"Did you mean {', '.join(suggestions)}?"


def _similar(name: str, functions: list[LocatedFunction]) -> list[LocatedFunction]:
    """Return the functions whose names are like this one, the most similar first."""

    def similarity(located: LocatedFunction) -> float:
        return max(
            difflib.SequenceMatcher(None, name.lower(), alias.lower()).ratio()
            for alias in located.function.aliases
        )

    similar = [
        located
        for located in functions
        if _last_segment(name) in located.function.aliases or similarity(located) >= _MIN_SIMILARITY
    ]
    return sorted(similar, key=similarity, reverse=True)


def _last_segment(name: str) -> str:
    return name.rpartition("::")[2]


def _functions_of(files: list[Path]) -> list[LocatedFunction]:
    found = []
    for file in files:
        found += [LocatedFunction(file, function) for function in functions_in(_read(file))]
    return found


def _read(file: Path) -> bytes:
    if file.stat().st_size > MAX_SOURCE_BYTES:
        return b""
    return file.read_bytes()
