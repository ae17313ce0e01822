"""Reading winbench's tasks from their folders. docs/winbench.md describes their files."""

import re
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field, ValidationError

from bugquarry.errors import InputError
from bugquarry.records import Record
from bugquarry.user_files import read_text

BUILT_IN = Path(__file__).with_name("tasks")
MAX_FILE_BYTES = 200_000
_CALLS_OF_BOTH_SPLITS = {"CloseHandle", "GetLastError", "SetLastError"}
Group = Literal["single", "multi", "general"]
_FILES = {
    "prompt": "prompt.md",
    "tests": "tests.rs",
    "reference": "reference.rs",
    "wrong": "wrong.rs",
}


class _TaskToml(Record, extra="forbid"):
    family: str = Field(min_length=1)
    split: Literal["train", "held-out"]
    group: Literal["single", "multi"]
    calls: list[str] = []


class WinTask(Record):
    """A function to write, with hidden tests, a right solution and a wrong one."""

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


def load_tasks(folders: Sequence[Path] = ()) -> list[WinTask]:
    """Return the built-in tasks and those in `folders`. Each is a task's folder, or holds some."""
    task_folders = [folder for given in (BUILT_IN, *folders) for folder in _task_folders(given)]
    tasks: dict[str, WinTask] = {}
    first_of_family: dict[str, WinTask] = {}
    for folder in dict.fromkeys(task_folders):
        task = _read(folder)
        if task.name.lower() in tasks:
            raise InputError(f"There is already a task called {task.name}. Rename {folder}.")
        tasks[task.name.lower()] = task
        first = first_of_family.setdefault(task.family, task)
        if first.split != task.split:
            raise InputError(
                f"{folder} is {task.split}, but {first.name} of its family is {first.split}. "
                "Give it that split, or a family of its own."
            )
    _check_calls(list(tasks.values()))
    return list(tasks.values())


def _check_calls(tasks: list[WinTask]) -> None:
    """Refuse a training task that uses an API function which a held-out task tests."""
    training = [task for task in tasks if task.split == "train"]
    held_out = [task for task in tasks if task.split != "train"]
    held_calls = {_stem(call): task for task in held_out for call in task.calls}
    for task in training:
        for call in task.calls:
            holder = held_calls.get(_stem(call))
            if holder and call not in _CALLS_OF_BOTH_SPLITS:
                raise InputError(
                    f"{task.name} trains on {call}, which {holder.name} holds out. "
                    "Put them in one split."
                )


def _stem(call: str) -> str:
    """Return the name that a function's forms share, as CreateEventA and CreateEventExW do."""
    return re.sub(r"(Ex)?[AW]?$", "", call)


def _task_folders(given: Path) -> list[Path]:
    folder = given.resolve()
    if not folder.is_dir():
        raise InputError(f"{folder} is no folder. Name one with tasks.")
    if _files_in(folder).keys() & {"task.toml", *_FILES.values()}:
        return [folder]
    inside = sorted(each for each in folder.iterdir() if each.is_dir() and each.name[0] not in "._")
    if not inside:
        raise InputError(f"{folder} holds no task. Give each a folder with a task.toml.")
    return inside


def _files_in(folder: Path) -> dict[str, Path]:
    return {file.name.lower(): file for file in folder.iterdir() if file.is_file()}


def _read(folder: Path) -> WinTask:
    config = _read_toml(folder)
    texts = {field: _text(folder, name) for field, name in _FILES.items()}
    if "#[test]" not in texts["tests"]:
        raise InputError(f"{folder}/tests.rs has no #[test]. Add one.")
    return WinTask.model_validate({"name": folder.name, **dict(config), **texts})


def _read_toml(folder: Path) -> _TaskToml:
    try:
        table = tomllib.loads(_text(folder, "task.toml"))
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{folder}/task.toml is not valid TOML: {error}.") from None
    fields = {}
    for key, value in table.items():
        fields[_normalise(key)] = _normalise(value) if isinstance(value, str) else value
    try:
        return _TaskToml.model_validate(fields)
    except ValidationError as error:
        first = error.errors()[0]
        field = first["loc"][0]
        raise InputError(f"In {folder}/task.toml, correct {field}: {first['msg']}.") from None


def _normalise(word: str) -> str:
    return re.sub(r"[\s_]+", "-", word.strip().lower())


def _text(folder: Path, name: str) -> str:
    file = _files_in(folder).get(name)
    if not file:
        raise InputError(f"{folder} has no {name}. Add it.")
    if file.stat().st_size > MAX_FILE_BYTES:
        raise InputError(f"{file} is over the limit of {MAX_FILE_BYTES // 1000} KB. Shorten it.")
    text = re.sub(r"\r\n?", "\n", read_text(file))
    if not text.strip():
        raise InputError(f"{file} is empty. Fill it.")
    return text
