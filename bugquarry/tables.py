"""Rows from a file as people save it: JSON lines, JSON, CSV with any separator, or Parquet."""

import csv
import io
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from bugquarry.errors import InputError
from bugquarry.json_values import JsonObject, json_values
from bugquarry.user_files import decode_file, read_bytes

MAX_MEGABYTES = 256
_MAX_TITLE_ROWS = 20
_MAX_HEADER_CHARACTERS = 100_000
_MAX_IDENTIFIER_CHARACTERS = 300
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_SAVE_AS_UTF8 = 'Save the file as UTF-8 (in Excel, as "CSV UTF-8")'
_BAD_BYTE = re.compile(r"[\ud800-\udfff]")
"""What the error handler `surrogateescape` makes of a byte that is not UTF-8."""
_IDENTIFIER = re.compile(
    r"(?i)(?P<hash>[0-9a-f]{7,64})|(?P<number>#?\d+)|(?P<repo>[\w.:/-]+/[\w.-]+/?)"
    r"|(?P<instance_id>[\w.-]+__[\w.-]+-\w+)"
)


class Row(NamedTuple):
    """One row of a user's file."""

    place: str
    """Where it stands in the file, such as `line 3`."""
    fields: dict[str, Any]
    """Names are in snake case. Empty cells are left out."""
    problem: str | None = None
    names: frozenset[str] = frozenset()
    """The names of all its cells, empty ones included."""


class _RawRow(NamedTuple):
    place: str
    cells: Iterable[tuple[str, Any]] = ()
    problem: str | None = None


class _Header(NamedTuple):
    line: int
    separator: str
    names: list[str]


def read_rows(
    path: Path, required: Sequence[str], key: str = "", optional: Collection[str] | None = None
) -> list[Row]:
    """Return a file's rows. One that cannot be read for certain has a problem, and no fields.

    With `key`, a JSON object of objects is rows too, and its keys fill that field.
    With `optional`, a fault matters only in those fields and in the required ones.
    """
    used = None
    if optional is not None:
        used = {*required, *optional}
    return [_checked(row, used) for row in _raw_rows(path, required, key)]


def _raw_rows(path: Path, required: Sequence[str], key: str) -> Iterable[_RawRow]:
    data = read_bytes(path, MAX_MEGABYTES)
    if data.startswith(b"PAR1"):
        return _parquet_rows(path, data)
    text = decode_file(path, data, "surrogateescape")
    if "\0" in text[:1000]:
        raise InputError(
            f"{path} is not UTF-8 text. Save it as JSONL or CSV in UTF-8, or as Parquet."
        )
    if not text.strip():
        return []
    starts_like_json = re.match(r'\s*(\{\s*"|\[\s*\{)', text)
    if starts_like_json:
        return _json_rows(text, key)
    header = _find_header(text, required)
    if header:
        return _csv_rows(path, text, header)
    if re.match(r"\s*[\[{]", text) and path.suffix.lower() not in (".csv", ".tsv"):
        return _json_rows(text, key)
    if path.suffix.lower() in _JSON_SUFFIXES:
        return _json_rows(text, key)
    raise InputError(f"{path} has no header that names {', '.join(required)}. Add one.")


def _checked(row: _RawRow, used: set[str] | None) -> Row:
    """Return the row with its names in snake case, or with the reason why it cannot be trusted."""
    fields: dict[str, Any] = {}
    names = set()
    for title, cell in row.cells:
        name = _snake_case(title)
        names.add(name)
        if cell is None or str(cell).strip() in ("", "nan"):
            continue
        if used is None or name in used:
            if _has_bad_byte(cell):
                problem = f"its {name} has a byte that is not UTF-8. {_SAVE_AS_UTF8}"
                return Row(row.place, {}, problem)
            if fields.get(name, cell) != cell:
                return Row(row.place, {}, f"it has two different values for {name}. Keep one")
        fields[name] = cell
    return Row(row.place, fields, row.problem, frozenset(names))


def _has_bad_byte(cell: object) -> bool:
    waiting = [cell]
    while waiting:
        value = waiting.pop()
        if isinstance(value, str) and _BAD_BYTE.search(value):
            return True
        if isinstance(value, dict):
            waiting.extend(value.values())
        elif isinstance(value, list):
            waiting.extend(value)
    return False


@lru_cache(maxsize=1000)
def _snake_case(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


def _json_rows(text: str, key: str) -> Iterator[_RawRow]:
    for line, value, problem in json_values(text):
        if problem:
            yield _RawRow(f"line {line}", problem=problem)
        elif isinstance(value, list):
            for number, item in enumerate(value, 1):
                yield _json_row(f"line {line}, item {number}", item)
        elif key and isinstance(value, JsonObject) and _is_keyed(value, key):
            for name, item in value.pairs:
                if isinstance(item, JsonObject) and not item.get(key):
                    item = JsonObject([(key, name), *item.pairs])
                yield _json_row(f"entry {name}", item)
        else:
            yield _json_row(f"line {line}", value)


def _json_row(place: str, value: object) -> _RawRow:
    if isinstance(value, JsonObject):
        return _RawRow(place, value.pairs)
    return _RawRow(place, problem="it is not an object with named fields")


def _is_keyed(value: JsonObject, key: str) -> bool:
    """Return whether an object maps keys to rows, and is not itself a row."""
    if key in map(_snake_case, value):
        return False
    return any(isinstance(member, dict) for member in value.values())


def _find_header(text: str, required: Sequence[str]) -> _Header | None:
    """Return the first line that names the required columns. Titles may stand above it."""
    csv.field_size_limit(MAX_MEGABYTES << 20)
    lines = re.split(r"\r\n?|\n", text[:_MAX_HEADER_CHARACTERS])[:_MAX_TITLE_ROWS]
    for number, line in enumerate(lines, 1):
        for separator in ",;\t|":
            names = next(csv.reader([line], delimiter=separator, skipinitialspace=True), [])
            if set(required) <= set(map(_snake_case, names)):
                return _Header(number, separator, names)
    return None


def _csv_rows(path: Path, text: str, header: _Header) -> Iterator[_RawRow]:
    """Yield the rows. Raises `InputError` at an unclosed quote, after which none is certain."""
    lines = io.StringIO(text, newline=None)
    for _ in range(header.line):
        lines.readline()
    reader = csv.reader(lines, delimiter=header.separator, skipinitialspace=True, strict=True)
    line = header.line + 1
    try:
        for cells in reader:
            if _swallows_rows(cells, header.separator):
                raise csv.Error
            if any(cell.strip() for cell in cells[len(header.names) :]):
                problem = "it has more cells than the header: put quotes around its text"
                yield _RawRow(f"line {line}", problem=problem)
            elif any(cell.strip() for cell in cells) and cells != header.names:
                yield _RawRow(f"line {line}", zip(header.names, cells, strict=False))
            line = header.line + reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{path}, line {line} opens a quote that is not closed at the end of its cell. "
            'Close it there, and write a quote inside a cell as "".'
        ) from None


def _swallows_rows(cells: list[str], separator: str) -> bool:
    """Return whether a quoted cell runs over lines that look like rows of their own.

    That happens when its quote is left open, and a later cell ends in one, such as `5"`.
    A line looks like a row if it has the first line's kinds of identifier in the same columns.
    """
    for column, cell in enumerate(cells):
        if "\n" not in cell:
            continue
        first, *later = [text.split(separator) for text in cell.split("\n")]
        later[-1] += cells[column + 1 :]
        # Within the last column, separators are only text.
        kinds = _identifiers((cells[:column] + first)[: len(cells)])
        kinds.pop(column, None)
        for parts in later:
            filled = {index for index in kinds if index < len(parts) and parts[index].strip()}
            if filled and len(parts) >= len(cells):
                found = _identifiers(parts)
                if all(found.get(index) == kinds[index] for index in filled):
                    return True
    return False


def _identifiers(cells: list[str]) -> dict[int, str | None]:
    """Return, by column, the kind of each cell that is an identifier."""
    kinds = {}
    for column, cell in enumerate(cells):
        if len(cell) < _MAX_IDENTIFIER_CHARACTERS:
            match = _IDENTIFIER.fullmatch(cell.strip())
            if match:
                kinds[column] = match.lastgroup
    return kinds


def _parquet_rows(path: Path, data: bytes) -> list[_RawRow]:
    import pyarrow
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.ParquetFile(pyarrow.BufferReader(data)).read().to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError):
        raise InputError(f"{path} is a damaged Parquet file. Write or fetch it again.") from None
    return [_RawRow(f"row {number}", row.items()) for number, row in enumerate(rows, 1)]
