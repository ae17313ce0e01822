"""Which split of a release each task is in, and why. The SQL is about a row of `tasks`."""

from pathlib import Path
from typing import Literal

from bugquarry.records import Record
from warehouse.database import Database, open_warehouse, rows

Split = Literal["audited", "test", "withheld"]
"""A task of `audited` is in `test` too."""
MIN_STRENGTH = 0.75
IS_WITHHELD = "list_contains(flags, 'rejects_right_fix')"
WHY_WITHHELD = """
    'It rejects a right fix. ' || array_to_string(
        [f.reason FOR f IN findings IF f.flag = 'rejects_right_fix' AND NOT f.cured], ' '
    )
"""
_DOUBTS = f"""
    ['the flag ' || flag FOR flag IN flags] || list_filter([
        CASE WHEN statement_source NOT IN ('issue', 'provided') AND rewritten_statement IS NULL
             THEN 'a statement that was written with the fix in hand' END,
        CASE WHEN variants_tried IS NULL THEN 'no audit yet'
             WHEN test_strength IS NULL THEN 'no measured strength'
             WHEN test_strength < {MIN_STRENGTH} THEN 'a strength under {MIN_STRENGTH}' END
    ], lambda doubt: doubt IS NOT NULL)
"""
IS_AUDITED = f"len({_DOUBTS}) = 0"
_PLACEMENTS = f"""
    SELECT instance_id, {_DOUBTS} AS doubts,
           CASE WHEN {IS_WITHHELD} THEN 'withheld'
                WHEN len(doubts) = 0 THEN 'audited' ELSE 'test' END AS split
    FROM tasks
"""


class Placement(Record):
    """Where one task stands."""

    split: Split
    doubts: list[str]
    """All that keeps it out of `audited`."""


class SplitCounts(Record):
    """How many tasks each split has."""

    test: int
    audited: int
    withheld: int
    doubts: dict[str, int]
    """How many tasks of `test` each doubt keeps out of `audited`. A task may have several."""


def count_splits(database: Database) -> SplitCounts:
    """Count the rows of `tasks`, in the warehouse or in a release."""
    by_split = f"SELECT split, count(*) FROM ({_PLACEMENTS}) GROUP BY 1"
    sizes = dict(database.execute(by_split).fetchall())
    doubts = database.execute(
        f"SELECT doubt, count(*) FROM (SELECT unnest(doubts) AS doubt FROM ({_PLACEMENTS})"
        " WHERE split = 'test') GROUP BY 1 ORDER BY 2 DESC, 1"
    )
    audited = sizes.get("audited", 0)
    return SplitCounts(
        test=sizes.get("test", 0) + audited,
        audited=audited,
        withheld=sizes.get("withheld", 0),
        doubts=dict(doubts.fetchall()),
    )


def placement_of(home: Path, instance_id: str) -> Placement:
    """Return where the next release puts a stored task."""
    with open_warehouse(home) as database:
        (row,) = rows(database, f"{_PLACEMENTS} WHERE instance_id = ?", instance_id)
    return Placement(**row)
