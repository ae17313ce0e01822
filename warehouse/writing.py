"""Adding records to the warehouse's tables, and deleting rows from them."""

from collections.abc import Iterable, Sequence
from typing import Any

from duckdb import DuckDBPyConnection as Database

from bugquarry.records import Record


def delete(database: Database, table: str, column: str, values: Sequence[str]) -> None:
    """Delete the rows whose `column`, which may be an expression, has one of these values."""
    if values:
        gone = f"DELETE FROM store.{table} WHERE {column} IN (SELECT unnest(?))"
        database.execute(gone, [values])


def insert(
    database: Database,
    table: str,
    records: Iterable[Record | dict[str, Any]],
    where: str = "",
    *,
    stamped: bool = False,
) -> None:
    """Add a row for each record. With `stamped`, its `stored_at` is set to now."""
    if rows := [each if isinstance(each, dict) else each.model_dump() for each in records]:
        import pyarrow

        columns = "*, now() AS stored_at" if stamped else "*"
        database.register("arriving", pyarrow.Table.from_pylist(rows))
        database.execute(
            f"INSERT INTO store.{table} BY NAME SELECT {columns} FROM arriving {where}"
        )
        database.unregister("arriving")
