"""How the `tasks` view differs from a release's rows, which are registered as `released`."""

from datetime import datetime

from warehouse.database import Database
from warehouse.splits import IS_WITHHELD, WHY_WITHHELD

# A row's own hash does not see where one list ends and the next begins.
_DIGESTS = """
    SELECT instance_id, hash(t, len(FAIL_TO_PASS), len(flags)) AS digest
    FROM (SELECT * {columns} FROM {table}) AS t
"""
_DIFFERENCES = """
    SELECT instance_id,
           CASE WHEN old.digest IS NULL THEN 'added'
                WHEN new.digest IS NULL THEN 'withdrawn' ELSE 'changed' END AS kind
    FROM ({new}) AS new FULL JOIN ({old}) AS old USING (instance_id)
    WHERE new.digest IS DISTINCT FROM old.digest
"""
_STABLE_COLUMNS = """
    EXCLUDE (image, image_name, flaky_tests) REPLACE (
        list_filter(flags, lambda f: f <> 'reverted') AS flags,
        CASE WHEN year(issue_opened_at) BETWEEN 1971 AND 9000 THEN issue_opened_at END
            AS issue_opened_at
    )
"""
_UNPUBLISHED = """
    SELECT instance_id, 'changed' FROM tasks JOIN released USING (instance_id)
    WHERE tasks.image <> released.image AND tasks.image NOT IN (SELECT image FROM store.published)
"""
_UNEXPLAINED = """
    SELECT DISTINCT instance_id
    FROM ({differences}) LEFT JOIN store.candidates USING (instance_id)
    LEFT JOIN store.rechecks USING (instance_id)
    WHERE CASE WHEN kind = 'added' THEN stored_at > $1
               ELSE $2 AND greatest(stored_at, checked_at) > $1 END IS NOT TRUE
    ORDER BY 1
"""


def differences(database: Database) -> dict[str, list[str]]:
    """Return the ids that are `added` to `test.parquet`, `changed` in it and `withdrawn` from it.

    The result is empty only if no row of any split has changed.
    """
    withheld_now = withheld_ids(database, "tasks")
    withheld_before = withheld_ids(database, "released")
    found: dict[str, list[str]] = {}
    for name, kind in database.execute(f"{_comparison_query()} ORDER BY instance_id").fetchall():
        if name in withheld_now:
            was_in_test = kind == "changed" and name not in withheld_before
            kind = "withdrawn" if was_in_test else "still withheld"
        elif name in withheld_before and kind == "changed":
            kind = "added"
        found.setdefault(kind, []).append(name)
    return found


def withheld_ids(database: Database, table: str) -> set[str]:
    query = f"SELECT instance_id FROM {table} WHERE {IS_WITHHELD}"
    return {name for (name,) in database.execute(query).fetchall()}


def unexplained_differences(database: Database, released_at: datetime) -> list[str]:
    """Return the tasks that differ from the release, with no later work to account for it.

    This is for a release that the warehouse has no record of. A task may gain a published
    image or the flag `reverted` without being stored again, migration 008 clears a date that
    stands for "no date", and 012 fills in `flaky_tests`. None of these loses anything.
    """
    compared = _comparison_query(_STABLE_COLUMNS)
    query = _UNEXPLAINED.format(differences=f"{compared} UNION ALL {_UNPUBLISHED}")
    parameters = [released_at, may_have_published(database, released_at)]
    return [name for (name,) in database.execute(query, parameters).fetchall()]


def may_have_published(database: Database, released_at: datetime) -> bool:
    """Return whether the warehouse existed then, and has yet to keep a record of any release."""
    query = (
        "SELECT 1 FROM store.migrations"
        " WHERE applied_at <= ? AND NOT EXISTS (FROM store.releases) LIMIT 1"
    )
    return bool(database.execute(query, [released_at]).fetchall())


def withdrawal_reasons(database: Database, ids: list[str]) -> dict[str, str]:
    """Return why each of these tasks was withdrawn, where the warehouse has a reason."""
    query = (
        "FROM (SELECT instance_id, outcome || ': ' || reason FROM store.candidates"
        " WHERE outcome NOT IN ('verified', 'pending', 'error') UNION ALL"
        f" SELECT instance_id, 'withheld: ' || {WHY_WITHHELD} FROM tasks WHERE {IS_WITHHELD})"
        " WHERE instance_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY 1"
    )
    return dict(database.execute(query, [ids]).fetchall())


def _comparison_query(columns: str = "") -> str:
    return _DIFFERENCES.format(
        new=_DIGESTS.format(columns=columns, table="tasks"),
        old=_DIGESTS.format(columns=columns, table="released"),
    )
