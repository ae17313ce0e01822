"""Tasks, from folders. docs/winbench.md describes their files."""

import difflib
import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from bugquarry.errors import InputError, UsageError
from bugquarry.records import Record
from bugquarry.user_files import read_text

BUILT_IN = Path(__file__).with_name("tasks")
MAX_FILE_BYTES = 200_000
_EVERYONES = {"CloseHandle", "GetLastError", "SetLastError"}
Group = Literal["single", "multi", "general"]
_FILES = {
    "prompt": "prompt.md",
    "tests": "tests.rs",
    "reference": "reference.rs",
    "wrong": "wrong.rs",
}


class _Heading(Record, extra="forbid"):
    family: str = Field(min_length=1)
    split: Literal["train", "held-out"]
    group: Literal["single", "multi"]
    calls: list[str] = []


class Task(Record):
    name: str
    group: Group
    family: str
    split: Literal["train", "held-out"]
    calls: list[str] = []
    """The API functions that a solution must use."""
    prompt: str
    tests: str
    reference: str
    wrong: str
    given: str = ""
    """The imports and helpers that a general problem's solution and tests may take for granted."""
    opening: str = ""
    """A general problem's signature, which a reply may leave out."""


def load_tasks(folders: Sequence[Path] = ()) -> list[Task]:
    """Ours, and those in `folders`. Each is a task's own, or has one for each task."""
    tasks: dict[str, Task] = {}
    sides: dict[str, Task] = {}
    for folder in dict.fromkeys(f for given in (BUILT_IN, *folders) for f in _task_folders(given)):
        task = _read(folder)
        if tasks.setdefault(task.name.lower(), task) is not task:
            raise InputError(f"There is already a task called {task.name}. Rename {folder}.")
        if (first := sides.setdefault(task.family, task)).split != task.split:
            raise InputError(
                f"{folder} is {task.split}, but {first.name} of its family is {first.split}. "
                "Give it that split, or a family of its own."
            )
    _check_calls(list(tasks.values()))
    return list(tasks.values())


def _check_calls(tasks: list[Task]) -> None:
    held = {_stem(call): task for task in tasks if task.split != "train" for call in task.calls}
    for task in (task for task in tasks if task.split == "train"):
        for call in task.calls:
            if call not in _EVERYONES and (holder := held.get(_stem(call))):
                raise InputError(
                    f"{task.name} trains on {call}, which {holder.name} holds out. "
                    "Put them in one split."
                )


def _stem(call: str) -> str:
    """CreateEventA and CreateEventExW are forms of one function."""
    return re.sub(r"(Ex)?[AW]?$", "", call)


def chosen(tasks: list[Task], names: Sequence[str]) -> list[Task]:
    """Those named, or else all."""
    known = {task.name.lower(): task for task in tasks}
    for name in names:
        if name.lower() not in known:
            near = difflib.get_close_matches(name, [task.name for task in tasks], 3, 0)
            raise UsageError(f"No task is called {name}. Did you mean {', '.join(near)}?")
    return [known[name] for name in dict.fromkeys(map(str.lower, names))] or tasks


def _task_folders(given: Path) -> list[Path]:
    if not (given := given.resolve()).is_dir():
        raise InputError(f"{given} is no folder. Name one with tasks.")
    if _files_in(given).keys() & {"task.toml", *_FILES.values()}:
        return [given]
    inside = sorted(each for each in given.iterdir() if each.is_dir() and each.name[0] not in "._")
    if not inside:
        raise InputError(f"{given} holds no task. Give each a folder with a task.toml.")
    return inside


def _files_in(folder: Path) -> dict[str, Path]:
    return {file.name.lower(): file for file in folder.iterdir() if file.is_file()}


def _read(folder: Path) -> Task:
    try:
        given = {_plain(k): v for k, v in tomllib.loads(_text(folder, "task.toml")).items()}
        words = {key: _plain(value) for key, value in given.items() if isinstance(value, str)}
        heading = _Heading.model_validate(given | words)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{folder}/task.toml is not valid TOML: {error}.") from None
    except ValidationError as error:
        field, cause = (error.errors()[0]["loc"][0], error.errors()[0]["msg"])
        raise InputError(f"In {folder}/task.toml, correct {field}: {cause}.") from None
    texts = {field: _text(folder, name) for field, name in _FILES.items()}
    if "#[test]" not in texts["tests"]:
        raise InputError(f"{folder}/tests.rs has no #[test]. Add one.")
    return Task.model_validate({"name": folder.name, **dict(heading), **texts})


def _plain(word: str) -> str:
    return re.sub(r"[\s_]+", "-", word.strip().lower())


def _text(folder: Path, name: str) -> str:
    if not (file := _files_in(folder).get(name)):
        raise InputError(f"{folder} has no {name}. Add it.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{file} is over the limit of {MAX_FILE_BYTES // 1000} KB. Shorten it.")
    if not (text := re.sub(r"\r\n?", "\n", read_text(file))).strip():
        raise InputError(f"{file} is empty. Fill it.")
    return text
