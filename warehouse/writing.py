"""Adding records to the warehouse's tables, and deleting rows from them."""

from collections.abc import Iterable, Sequence
from typing import Any

from duckdb import DuckDBPyConnection as Database

from bugquarry.records import Record


def delete(database: Database, table: str, column: str, values: Sequence[str]) -> None:
    """Delete the rows whose `column`, which may be an expression, has one of these values."""
    if values:
        statement = f"DELETE FROM store.{table} WHERE {column} IN (SELECT unnest(?))"
        database.execute(statement, [values])


def insert(
    database: Database,
    table: str,
    records: Iterable[Record | dict[str, Any]],
    where: str = "",
    *,
    stamped: bool = False,
) -> None:
    """Add a row for each record. With `stamped`, its `stored_at` is set to now."""
    rows = [record if isinstance(record, dict) else record.model_dump() for record in records]
    if not rows:
        return
    import pyarrow  # It is slow to load, and commands that only read never get here.

    columns = "*, now() AS stored_at" if stamped else "*"
    database.register("arriving", pyarrow.Table.from_pylist(rows))
    database.execute(f"INSERT INTO store.{table} BY NAME SELECT {columns} FROM arriving {where}")
    database.unregister("arriving")
