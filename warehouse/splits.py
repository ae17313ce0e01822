"""Which split of a release each task is in, and why. The SQL is about a row of `tasks`."""

from collections import Counter
from collections.abc import Collection
from typing import Literal, Self

from bugquarry.records import Record
from warehouse.database import Database, rows

Split = Literal["audited", "test", "withheld"]
"""A task of `audited` is in `test` too."""
MIN_STRENGTH = 0.75
IS_WITHHELD = "(list_contains(flags, 'rejects_right_fix') OR coalesce(review = 'excluded', false))"
WHY_WITHHELD = """
    CASE WHEN review = 'excluded' THEN 'A person excluded it: ' || review_reason
    ELSE 'It rejects a right fix. ' || array_to_string(
        [f.reason FOR f IN findings IF f.flag = 'rejects_right_fix' AND NOT f.cured], ' '
    ) END
"""
_DOUBTS = f"""
    CASE WHEN review = 'excluded' THEN [{WHY_WITHHELD}]
    WHEN review = 'approved' AND NOT {IS_WITHHELD} THEN []
    ELSE ['the flag ' || flag FOR flag IN flags] || list_filter([
        CASE WHEN statement_source NOT IN ('issue', 'provided')
                  AND coalesce(reviewed_statement, rewritten_statement) IS NULL
             THEN 'a statement that was written with the fix in hand' END,
        CASE WHEN variants_tried IS NULL THEN 'no audit yet'
             WHEN test_strength IS NULL THEN 'no measured strength'
             WHEN test_strength < {MIN_STRENGTH} THEN 'a strength under {MIN_STRENGTH}' END
    ], lambda doubt: doubt IS NOT NULL) END
"""
IS_AUDITED = f"len({_DOUBTS}) = 0"
SPLIT = f"CASE WHEN {IS_WITHHELD} THEN 'withheld' WHEN {IS_AUDITED} THEN 'audited' ELSE 'test' END"
_PLACEMENTS = f"SELECT instance_id, {_DOUBTS} AS doubts, {SPLIT} AS split FROM tasks"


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

    @classmethod
    def of(cls, placed: Collection[Placement]) -> Self:
        sizes = Counter(each.split for each in placed)
        doubts = Counter(doubt for each in placed if each.split == "test" for doubt in each.doubts)
        return cls(
            test=sizes["test"] + sizes["audited"],
            audited=sizes["audited"],
            withheld=sizes["withheld"],
            doubts=dict(sorted(doubts.items(), key=lambda item: (-item[1], item[0]))),
        )


def count_splits(database: Database) -> SplitCounts:
    """Count the rows of `tasks`, in the warehouse or in a release."""
    return SplitCounts.of([Placement(**row) for row in rows(database, _PLACEMENTS)])


def placements(database: Database, ids: list[str]) -> dict[str, Placement]:
    """Return where each of these rows of `tasks` stands."""
    found = rows(database, f"{_PLACEMENTS} WHERE instance_id IN (SELECT unnest(?::VARCHAR[]))", ids)
    return {row["instance_id"]: Placement(**row) for row in found}
