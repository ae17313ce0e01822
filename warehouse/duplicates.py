"""The queries and updates behind de-duplication and the search for reverts."""

from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from bugquarry.records import Candidate
from warehouse.database import WarehouseInUse, open_for_writing, open_warehouse, rows
from warehouse.discovery import SPLIT_WORDS

_PAIRS = (
    f"(SELECT split_part(pair, '=', 1) AS name, split_part(pair, '=', 2) AS value"
    f" FROM {SPLIT_WORDS} AS pairs(pair)) AS given"
)
"""SQL for a table of names and values, from a parameter of `name=value` words."""


def possible_originals(
    home: Path,
    *,
    excluding: Iterable[str],
    repos: Iterable[str],
    lines: Iterable[str],
    commits: Iterable[str],
) -> list[Candidate]:
    """Return the verified and pending candidates that may hold the same fix as some others.

    They have one of these repositories, `lines` parts of a patch id, or commits; or no patch id.
    """
    query = (
        "FROM candidates WHERE outcome IN ('verified', 'pending')"
        f" AND instance_id NOT IN {SPLIT_WORDS} AND (patch_id IS NULL OR repo IN {SPLIT_WORDS}"
        f" OR split_part(nullif(patch_id, ''), '-', 1) IN {SPLIT_WORDS}"
        f" OR fix_commit IN {SPLIT_WORDS}) ORDER BY instance_id"
    )
    parameters = [" ".join(words) for words in (excluding, repos, lines, commits)]
    return _candidates(home, query, *parameters)


def orphaned_copies(home: Path, copy_of: str) -> list[Candidate]:
    """Return the copies whose kept candidate is neither verified nor pending any more.

    A copy's reason is `copy_of` and then the kept candidate's id.
    """
    query = (
        "FROM candidates WHERE outcome = 'filtered' AND starts_with(reason, $1) AND reason NOT IN"
        " (SELECT $1 || instance_id FROM store.candidates WHERE outcome IN ('verified', 'pending'))"
        " ORDER BY instance_id"
    )
    return _candidates(home, query, copy_of)


def copies_of(home: Path, copy_of: str, ids: Iterable[str]) -> list[Candidate]:
    """Return the filtered copies of these candidates."""
    query = (
        "FROM candidates WHERE outcome = 'filtered' AND starts_with(reason, ?)"
        f" AND regexp_extract(reason, '[^ ]+$') IN {SPLIT_WORDS}"
    )
    return _candidates(home, query, copy_of, " ".join(ids))


def unreverted(home: Path, copy_of: str, repos: Iterable[str]) -> list[Candidate]:
    """Return these repositories' tasks that are not flagged `reverted`, and copies of any such."""
    query = (
        "WITH unflagged AS (SELECT instance_id FROM store.tasks WHERE 'reverted' NOT IN flags)"
        f" FROM candidates WHERE lower(repo) IN {SPLIT_WORDS} AND (instance_id IN (FROM unflagged)"
        " OR outcome = 'filtered' AND reason IN (SELECT ? || instance_id FROM unflagged))"
    )
    return _candidates(home, query, " ".join(repos).lower(), copy_of)


def has_pending(home: Path, repo: str) -> bool:
    """Return whether a candidate of this repository waits to be built."""
    query = "SELECT 1 FROM store.candidates WHERE repo = ? AND outcome = 'pending' LIMIT 1"
    with open_warehouse(home) as database:
        return bool(rows(database, query, repo))


def task_patches(home: Path, ids: Iterable[str]) -> dict[str, str]:
    """Return the patch of each of these candidates that is a task."""
    query = f"SELECT instance_id, patch FROM store.tasks WHERE instance_id IN {SPLIT_WORDS}"
    with open_warehouse(home) as database:
        return dict(database.execute(query, [" ".join(ids)]).fetchall())


def record_patch_ids(home: Path, patch_ids: Mapping[str, str]) -> None:
    """Store the patch id of each of these candidates, and change nothing else of them."""
    update = f"UPDATE store.candidates SET patch_id = value FROM {_PAIRS} WHERE instance_id = name"
    _update(home, [update], patch_ids)


def record_reverts(home: Path, reverts: Mapping[str, str]) -> None:
    """Store the commit that undid each of these candidates, and flag their tasks."""
    updates = [
        f"UPDATE store.candidates SET reverted_by = value FROM {_PAIRS} WHERE instance_id = name",
        f"UPDATE store.tasks SET flags = list_append(flags, 'reverted') FROM {_PAIRS}"
        " WHERE instance_id = name AND 'reverted' NOT IN flags",
    ]
    _update(home, updates, reverts)


def _update(home: Path, updates: list[str], values: Mapping[str, str]) -> None:
    """Run the updates, unless another program holds the warehouse. A later run repeats them."""
    if not values:
        return
    pairs = " ".join(f"{name}={value}" for name, value in values.items())
    with suppress(WarehouseInUse), open_for_writing(home) as database:
        for update in updates:
            database.execute(update, [pairs])


def _candidates(home: Path, query: str, *parameters: Any) -> list[Candidate]:
    with open_warehouse(home) as database:
        return [Candidate(**row) for row in rows(database, query, *parameters)]
