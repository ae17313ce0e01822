"""Writing each split to its Parquet file, sorted by id, with only the ids in memory.

DuckDB's own sort needs gigabytes for rows this wide. So each row is written to a scratch file,
and read back in its turn.
"""

import pickle
from pathlib import Path
from tempfile import TemporaryFile
from typing import IO, Any

import pyarrow
import pyarrow.parquet

from warehouse.database import Database
from warehouse.releases.files import AUDITED_FILE, DATA_FILE, WITHHELD_FILE
from warehouse.splits import IS_AUDITED, IS_WITHHELD, WHY_WITHHELD

GROUP_ROWS = 500
_QUERIES = {
    DATA_FILE: f"FROM tasks WHERE NOT {IS_WITHHELD}",
    AUDITED_FILE: f"FROM tasks WHERE {IS_AUDITED}",
    WITHHELD_FILE: f"SELECT *, {WHY_WITHHELD} AS reason FROM tasks WHERE {IS_WITHHELD}",
}


def write_splits(database: Database, folder: Path) -> None:
    """Write the `tasks` view into a release's folder. An empty split has a file too."""
    for name, query in _QUERIES.items():
        _write_sorted(database, query, folder / name)


def _write_sorted(database: Database, query: str, file: Path) -> None:
    tasks = database.sql(query).to_arrow_reader(GROUP_ROWS)
    options = {"compression": "zstd", "store_schema": False, "write_batch_size": 32}
    with (
        TemporaryFile(dir=file.parent) as scratch,
        pyarrow.parquet.ParquetWriter(file, tasks.schema, **options) as writer,
    ):
        offsets = sorted(
            (row["instance_id"], _write_row(row, scratch))
            for batch in tasks
            for row in batch.to_pylist()
        )
        for start in range(0, len(offsets), GROUP_ROWS):
            rows = [_read_row(offset, scratch) for _, offset in offsets[start : start + GROUP_ROWS]]
            writer.write_table(pyarrow.Table.from_pylist(rows, tasks.schema))


def _write_row(row: dict[str, Any], scratch: IO[bytes]) -> int:
    offset = scratch.tell()
    pickle.dump(row, scratch)
    return offset


def _read_row(offset: int, scratch: IO[bytes]) -> Any:
    scratch.seek(offset)
    return pickle.load(scratch)
