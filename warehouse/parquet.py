"""The tasks as one Parquet file, sorted by id, in memory that does not grow with their number.

DuckDB's own sort needs gigabytes for rows this wide. So each row goes to a scratch file for its
row group, and each group is sorted by itself.
"""

from contextlib import ExitStack
from itertools import groupby
from pathlib import Path
from tempfile import TemporaryDirectory

import pyarrow
import pyarrow.parquet

from warehouse.database import Database

GROUP_ROWS = 500
_MAX_GROUPS = 500
"""Each is an open file."""


def write_tasks(database: Database, file: Path) -> None:
    ids = database.execute("SELECT instance_id FROM tasks ORDER BY 1").fetchall()
    size = max(GROUP_ROWS, -(-len(ids) // _MAX_GROUPS))
    groups = {name: place // size for place, (name,) in enumerate(ids)}
    with TemporaryDirectory(dir=file.parent) as folder:
        scratch = [f"{folder}/{number}" for number in range(-(-len(ids) // size))]
        schema = _scatter(database, groups, scratch)
        options = {"compression": "zstd", "store_schema": False, "write_batch_size": 32}
        with pyarrow.parquet.ParquetWriter(file, schema, **options) as writer:
            for path in scratch:
                with pyarrow.ipc.open_stream(path) as group:
                    writer.write_table(group.read_all().sort_by("instance_id"))


def _scatter(database: Database, groups: dict[str, int], scratch: list[str]) -> pyarrow.Schema:
    rows = database.sql("FROM tasks").to_arrow_reader(GROUP_ROWS)
    packed = pyarrow.ipc.IpcWriteOptions(compression="zstd", use_threads=False)
    with ExitStack() as stack:
        files = [
            stack.enter_context(pyarrow.ipc.new_stream(path, rows.schema, options=packed))
            for path in scratch
        ]
        for batch in rows:
            ids = batch["instance_id"].to_pylist()
            places = sorted((groups[name], at) for at, name in enumerate(ids))
            for group, members in groupby(places, lambda place: place[0]):
                files[group].write_batch(batch.take([at for _, at in members]))
    return rows.schema
