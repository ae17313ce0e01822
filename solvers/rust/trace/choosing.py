"""From what someone typed, such as `src/lib.rs:Parser::new`, to the functions that they mean."""

import difflib
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from bugquarry.errors import UsageError
from solvers.rust.trace.functions import Function, functions_in

MAX_SOURCE_BYTES = 20_000_000
_SUGGESTIONS = 5


class Chosen(NamedTuple):
    file: Path
    function: Function


def choose(wishes: Sequence[str], folder: Path, files: Iterable[Path]) -> list[Chosen]:
    """`files` are those that can be instrumented. Names are relative to `folder`."""
    sources = [file for file in files if file.suffix == ".rs" and not file.is_symlink()]
    return list(dict.fromkeys(each for wish in wishes for each in _meant(wish, folder, sources)))


def _meant(wish: str, folder: Path, sources: list[Path]) -> list[Chosen]:
    parts = re.fullmatch(r"(?s)(?:(.*?\.rs)(?::+|$))?(?:fn )?(.*?)(?:\(\))?", wish.strip())
    assert parts
    path, name = (parts[1] or "").replace("\\", "/"), "".join(parts[2].split())
    file = (folder / path).resolve()
    if path and file in sources:
        offered = _all_in([file])
        if found := [each for each in offered if name in each.function.aliases]:
            return found
        if name.isdecimal() and (found := [e for e in offered if int(name) in e.function.lines]):
            return found[-1:]
        cause = f"{path} has no function {name}" if name else f"{wish} names no function"
    else:
        offered = []
        cause = f"{folder} has no file {path}" if path else f"No function is called {name}"
        if path and file.is_file():
            raise UsageError(f"{path} is no source of this workspace. Give its own as the folder.")
    last = name.rpartition("::")[2]
    elsewhere = [e for e in _all_in(_mentioning(last, sources)) if last in e.function.aliases]
    if not path and (found := [each for each in elsewhere if name in each.function.aliases]):
        return found
    near = _nearest(name, elsewhere + offered) or _nearest(name, _all_in(sources[:300]))
    names = (f"{shown_path(each.file, folder)}:{each.function.name}" for each in near or offered)
    listed = ", ".join(list(dict.fromkeys(names))[:_SUGGESTIONS])
    remedy = f"Did you mean {listed}?" if listed else "Give FILE:NAME, such as src/lib.rs:parse."
    raise UsageError(f"{cause}. {remedy}")


def shown_path(file: Path, folder: Path) -> str:
    return str(file.relative_to(folder) if file.is_relative_to(folder) else file)


def _nearest(name: str, offered: list[Chosen]) -> list[Chosen]:
    def likeness(each: Chosen) -> float:
        pairs = ((name.lower(), alias.lower()) for alias in each.function.aliases)
        return max(difflib.SequenceMatcher(None, *pair).ratio() for pair in pairs)

    last = name.rpartition("::")[2]
    near = (each for each in offered if last in each.function.aliases or likeness(each) >= 0.6)
    return sorted(near, key=likeness, reverse=True)


def _mentioning(name: str, sources: list[Path]) -> list[Path]:
    word = name.encode(errors="replace")
    return [file for file in sources if word and word in _read(file)]


def _all_in(files: list[Path]) -> list[Chosen]:
    return [Chosen(file, function) for file in files for function in functions_in(_read(file))]


def _read(file: Path) -> bytes:
    return file.read_bytes() if file.stat().st_size <= MAX_SOURCE_BYTES else b""
