"""The tasks as one Parquet file, sorted by id, with only their ids in memory all at once.

DuckDB's own sort needs gigabytes for rows this wide. So each row is set aside in a scratch file,
and read back in its turn.
"""

import pickle
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from warehouse.database import Database

GROUP_ROWS = 500


def write_tasks(database: Database, file: Path) -> None:
    tasks = database.sql("FROM tasks").to_arrow_reader(GROUP_ROWS)
    options = {"compression": "zstd", "store_schema": False, "write_batch_size": 32}
    with (
        TemporaryFile(dir=file.parent) as scratch,
        pyarrow.parquet.ParquetWriter(file, tasks.schema, **options) as writer,
    ):
        places = sorted(
            (row["instance_id"], _set_aside(row, scratch))
            for batch in tasks
            for row in batch.to_pylist()
        )
        for start in range(0, len(places), GROUP_ROWS):
            rows = [_read_back(at, scratch) for _, at in places[start : start + GROUP_ROWS]]
            writer.write_table(pyarrow.Table.from_pylist(rows, tasks.schema))


def _set_aside(row: dict[str, Any], scratch: IO[bytes]) -> int:
    at = scratch.tell()
    pickle.dump(row, scratch)
    return at


def _read_back(at: int, scratch: IO[bytes]) -> Any:
    scratch.seek(at)
    return pickle.load(scratch)
