"""The tasks as one Parquet file, sorted by id, with only their ids in memory all at once.

DuckDB's own sort needs gigabytes for rows this wide. So each row is packed into a scratch file,
and read back in its turn.
"""

import pickle
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any, NamedTuple

import pyarrow
import pyarrow.parquet

from warehouse.database import Database

GROUP_ROWS = 500
_CODEC = pyarrow.Codec("zstd")


class _Place(NamedTuple):
    instance_id: str
    offset: int
    packed_size: int
    size: int


def write_tasks(database: Database, file: Path) -> None:
    tasks = database.sql("FROM tasks").to_arrow_reader(GROUP_ROWS)
    options = {"compression": "zstd", "store_schema": False, "write_batch_size": 32}
    with (
        TemporaryFile(dir=file.parent) as scratch,
        pyarrow.parquet.ParquetWriter(file, tasks.schema, **options) as writer,
    ):
        places = sorted(_pack(row, scratch) for batch in tasks for row in batch.to_pylist())
        for start in range(0, len(places), GROUP_ROWS):
            rows = [_unpack(place, scratch) for place in places[start : start + GROUP_ROWS]]
            writer.write_table(pyarrow.Table.from_pylist(rows, tasks.schema))


def _pack(row: dict[str, Any], scratch: IO[bytes]) -> _Place:
    data, offset = pickle.dumps(row), scratch.tell()
    return _Place(row["instance_id"], offset, scratch.write(_CODEC.compress(data)), len(data))


def _unpack(place: _Place, scratch: IO[bytes]) -> Any:
    scratch.seek(place.offset)
    return pickle.loads(_CODEC.decompress(scratch.read(place.packed_size), place.size))
