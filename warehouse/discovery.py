"""What ingestion asks of the warehouse: hours read, repositories due, fixes known."""

from collections.abc import Iterable
from pathlib import Path
from typing import Any

from bugquarry.records import ArchiveHour, Repo
from bugquarry.templates import render
from warehouse.database import open_warehouse, rows


def hours(home: Path) -> list[ArchiveHour]:
    return [ArchiveHour(**row) for row in _ask(home, "FROM archive_hours ORDER BY hour")]


def pool_sizes(home: Path) -> dict[str, int]:
    """How many repositories have each status."""
    found = _ask(home, "SELECT status, count(*) AS n FROM store.repos GROUP BY 1 ORDER BY 1")
    return {row["status"]: row["n"] for row in found}


def due_for_lookup(home: Path, per_hour: int, refusal_days: float) -> list[Repo]:
    """The most promising, as far as this hour's budget goes."""
    query = render("warehouse", "due_for_lookup.sql")
    return [Repo(**row) for row in _ask(home, query, per_hour, refusal_days)]


def with_ids(home: Path, github_ids: Iterable[str]) -> dict[str, Repo]:
    query = "FROM store.repos WHERE github_id IN (SELECT unnest(?::VARCHAR[]))"
    return {row["github_id"]: Repo(**row) for row in _ask(home, query, list(github_ids))}


def tracked(home: Path) -> list[Repo]:
    """Those that have waited longest for a sweep come first, so that none starves."""
    query = "FROM store.repos WHERE status = 'tracked' ORDER BY swept_at NULLS FIRST, repo"
    return [Repo(**row) for row in _ask(home, query)]


def unread_pulls(home: Path) -> dict[str, list[int]]:
    """By repository, the pull requests whose commits could not be fetched lately."""
    query = (
        "SELECT repo, list(pull_number) AS numbers FROM store.candidates"
        " WHERE screened AND outcome = 'error' AND clone = ''"
        " AND stored_at < now() - INTERVAL 30 MINUTES GROUP BY repo"
    )
    return {row["repo"]: row["numbers"] for row in _ask(home, query)}


def known_pulls(home: Path, repo: str, merges: Iterable[str]) -> set[int]:
    """The numbers of a repository's candidates. Its merge commits find those of an older name."""
    query = (
        "SELECT pull_number FROM store.candidates WHERE pull_number IS NOT NULL"
        " AND (lower(repo) = lower(?) OR fix_commit IN (SELECT unnest(?::VARCHAR[])))"
    )
    return {row["pull_number"] for row in _ask(home, query, repo, list(merges))}


def _ask(home: Path, query: str, *parameters: Any) -> list[dict[str, Any]]:
    with open_warehouse(home) as database:
        return rows(database, query, *parameters)
