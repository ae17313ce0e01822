"""Rows from a file as people save it: JSON lines, JSON, CSV with any separator, or Parquet."""

import csv
import io
import json
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from bugquarry.errors import InputError
from bugquarry.text import decode

MAX_MEGABYTES = 256
_MAX_TITLE_ROWS = 20


class Row(NamedTuple):
    place: str
    fields: dict[str, Any]
    """Names are in snake case. Empty cells are left out."""
    problem: str | None = None
    names: frozenset[str] = frozenset()
    """Those of the empty cells too."""


class _Object(dict[str, Any]):
    """A JSON object that remembers a repeated key."""

    def __init__(self, pairs: list[tuple[str, Any]]) -> None:
        super().__init__(pairs)
        self.pairs = pairs


def read_rows(path: Path, required: Sequence[str], key: str = "") -> list[Row]:
    """With `key`, a JSON object of objects is rows too, and its keys fill that field."""
    try:
        if path.stat().st_size > MAX_MEGABYTES << 20:
            raise InputError(f"{path} is over the limit of {MAX_MEGABYTES} MB. Split it.")
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    if data.startswith(b"PAR1"):
        return _parquet(path)
    text = decode(data)
    if "\0" in text[:1000]:
        raise InputError(f"{path} is not text. Save it as JSONL, CSV or Parquet.")
    if not text.strip():
        return []
    if re.match(r"\s*[\[{]", text) or path.suffix.lower() in (".json", ".jsonl", ".ndjson"):
        return list(_json(text, key))
    return _csv(path, text, required)


def _row(place: str, value: Any) -> Row:
    if not isinstance(value, dict):
        return Row(place, {}, "it is not an object with named fields")
    present = {
        k: v for k, v in value.items() if v is not None and str(v).strip() not in ("", "nan")
    }
    fields = {_snake(name): cell for name, cell in present.items()}
    return Row(place, fields, names=frozenset(map(_snake, value)))


def _snake(name: str) -> str:
    return re.sub(r"[\W_]+", "_", re.sub(r"(?<=[a-z])(?=[A-Z])", "_", name)).strip("_").lower()


def _json(text: str, key: str) -> Iterator[Row]:
    """One value after another, however they are laid out. A broken one costs only its line."""
    text = re.sub(r"\r\n?", "\n", text)
    decoder, start = (
        json.JSONDecoder(strict=False, object_pairs_hook=_Object),
        re.compile(r"(?m)^[ \t]*(?:#|//).*|([^\s,\ufeff])"),
    )
    at, line, told_up_to = 0, 1, 0
    while found := start.search(text, at):
        line += text.count("\n", at, found.start())
        at = found.end()
        if not found[1]:
            continue
        try:
            value, at = decoder.raw_decode(text, found.start())
        except (ValueError, RecursionError) as error:
            at = text.find("\n", at) % (len(text) + 1)
            if found.start() >= told_up_to:
                fault = line
                if isinstance(error, json.JSONDecodeError) and not text[found.end() : at].strip():
                    fault, told_up_to = error.lineno, error.pos + 1
                yield Row(f"line {fault}", {}, _complaint(error))
            continue
        if found.start() < told_up_to and not isinstance(value, dict):
            pass  # A piece of a broken value that spreads over lines. Its whole rows still count.
        elif isinstance(value, list):
            yield from (_row(f"line {line}, item {n}", item) for n, item in enumerate(value, 1))
        elif key and isinstance(value, _Object) and _is_keyed(value, key):
            for name, item in value.pairs:
                yield _row(f"entry {name}", {key: name} | item if isinstance(item, dict) else item)
        else:
            yield _row(f"line {line}", value)
        line += text.count("\n", found.start(), at)


def _complaint(error: Exception) -> str:
    cause = getattr(error, "msg", str(error))
    if isinstance(error, json.JSONDecodeError) and (
        cause.startswith("Unterminated") or error.pos == len(error.doc)
    ):
        cause = "the file looks cut off"
    return f"it is not valid JSON ({cause})"


def _is_keyed(value: _Object, key: str) -> bool:
    return key not in map(_snake, value) and any(isinstance(v, dict) for v in value.values())


def _csv(path: Path, text: str, required: Sequence[str]) -> list[Row]:
    csv.field_size_limit(MAX_MEGABYTES << 20)
    for separator in ",;\t|":
        reader = csv.reader(
            io.StringIO(text, newline=""), delimiter=separator, skipinitialspace=True
        )
        for _, cells in zip(range(_MAX_TITLE_ROWS), reader, strict=False):
            if set(required) <= set(map(_snake, cells)):
                return list(_csv_rows(reader, cells))
    raise InputError(f"{path} has no header that names {', '.join(required)}. Add one.")


def _csv_rows(reader: Any, header: list[str]) -> Iterator[Row]:
    line = reader.line_num + 1
    for cells in reader:
        place, line = f"line {line}", reader.line_num + 1
        if any(cell.strip() for cell in cells[len(header) :]):
            yield Row(place, {}, "it has more cells than the header: put quotes around its text")
        elif any(cell.strip() for cell in cells) and cells != header:
            texts = (re.sub(r"\r\n?", "\n", cell) for cell in cells)
            yield _row(place, dict(zip(header, texts, strict=False)))


def _parquet(path: Path) -> list[Row]:
    import pyarrow
    import pyarrow.parquet

    try:
        rows = pyarrow.parquet.read_table(path).to_pylist()
    except (pyarrow.ArrowException, OSError):
        raise InputError(f"{path} is a damaged Parquet file. Write or fetch it again.") from None
    return [_row(f"row {number}", row) for number, row in enumerate(rows, 1)]
