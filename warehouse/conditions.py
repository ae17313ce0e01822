"""`--where`: a user's condition on the rows of `tasks`, in the warehouse or in a release."""

from collections.abc import Mapping

import duckdb

from bugquarry.errors import UsageError
from warehouse.database import FILE_NAME, Database
from warehouse.grades import SolveRate
from warehouse.splits import SPLIT

_ROWS = f"""
    SELECT tasks.*, {SPLIT} AS split, solve_rate FROM tasks LEFT JOIN (
        SELECT unnest(?::VARCHAR[]) AS instance_id, unnest(?::DOUBLE[]) AS solve_rate
    ) USING (instance_id)
"""
_EXAMPLE = """--where "merged_at >= '2026-01-01' AND language = 'rust'\""""


def needs_solve_rates(condition: str) -> bool:
    return "solve_rate" in condition.lower()


def ids_meeting(database: Database, condition: str, rates: Mapping[str, SolveRate]) -> set[str]:
    """Return the ids of the rows that meet a condition. It may also use `split` and `solve_rate`.

    It is parsed as one expression, so it can hold no statement.
    """
    parameters = [list(rates), [rate.solve_rate for rate in rates.values()]]
    try:
        expression = duckdb.SQLExpression(condition)
        query = f"SELECT instance_id FROM ({_ROWS}) AS tasks WHERE {expression}"
        return {name for (name,) in database.execute(query, parameters).fetchall()}
    except duckdb.Error as error:
        if isinstance(error, duckdb.IOException) and FILE_NAME in str(error):
            raise  # The warehouse is damaged, and the condition is not at fault.
        cause = " ".join(str(error).partition("\n\nLINE")[0].split())
        raise UsageError(
            f"--where cannot be used ({cause}). "
            f"It is one SQL condition on the columns in docs/releases.md, as in {_EXAMPLE}."
        ) from None
