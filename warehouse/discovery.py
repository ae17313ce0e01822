"""What ingestion asks of the warehouse: hours read, repositories due, fixes known."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bugquarry.records import ArchiveHour, Candidate, Repo
from bugquarry.text import resource
from warehouse.database import Held, open_itself, open_warehouse, rows

WORDS = "(SELECT unnest(string_split(?, ' ')))"
"""The words of a parameter. DuckDB takes one long string much faster than a list."""


def hours(home: Path) -> list[ArchiveHour]:
    return [ArchiveHour(**row) for row in _ask(home, "FROM archive_hours ORDER BY hour")]


def pool_sizes(home: Path) -> dict[str, int]:
    """How many repositories have each status."""
    found = _ask(home, "SELECT status, count(*) AS n FROM store.repos GROUP BY 1 ORDER BY 1")
    return {row["status"]: row["n"] for row in found}


def due_for_lookup(home: Path, per_hour: int, refusal_days: float) -> list[Repo]:
    """The most promising, as far as this hour's budget goes."""
    query = resource("warehouse", "due_for_lookup.sql")
    return [Repo(**row) for row in _ask(home, query, per_hour, refusal_days)]


def refused_by_rule_judge(home: Path) -> list[Repo]:
    """Return the repositories that passed the gates, and that only keyword rules refused."""
    query = (
        "FROM store.repos AS r WHERE status = 'refused' AND EXISTS (FROM store.judgements AS j"
        " WHERE j.subject = r.repo AND j.judged_by = 'rules' AND j.reason = r.reason)"
    )
    return [Repo(**row) for row in _ask(home, query)]


def with_id(home: Path, github_id: str) -> Repo | None:
    found = _ask(home, "FROM store.repos WHERE github_id = ?", github_id)
    return Repo(**found[0]) if found else None


def tracked(home: Path) -> list[Repo]:
    """Those that have waited longest for a sweep come first, so that none starves."""
    query = "FROM store.repos WHERE status = 'tracked' ORDER BY swept_at NULLS FIRST, repo"
    return [Repo(**row) for row in _ask(home, query)]


def unread_pulls(home: Path) -> dict[str, list[int]]:
    """By repository, the pull requests whose commits could not be fetched lately."""
    query = (
        "SELECT repo, list(pull_number) AS numbers FROM store.candidates"
        " WHERE outcome = 'error' AND clone = '' AND statement_source IN ('issue', 'pull_request')"
        " AND stored_at < now() - INTERVAL 30 MINUTES GROUP BY repo"
    )
    return {row["repo"]: row["numbers"] for row in _ask(home, query)}


def namesakes(home: Path, found: Sequence[Candidate]) -> list[Candidate]:
    """Return the stored candidates that share an id, a commit or a pull request with these."""
    if not found:
        return []
    query = (
        f"FROM candidates WHERE instance_id IN {WORDS} OR nullif(fix_commit, '') IN {WORDS}"
        f" OR (lower(repo) || '#' || pull_number) IN {WORDS}"
        " ORDER BY length(instance_id), instance_id"
    )
    ids = " ".join(each.instance_id for each in found)
    commits = " ".join(each.fix_commit for each in found)
    pulls = " ".join(f"{each.repo.lower()}#{each.pull_number}" for each in found)
    return [Candidate(**row) for row in _ask(home, query, ids, commits, pulls)]


def record_clones(home: Path, clones: Mapping[str, str]) -> None:
    """Note where these candidates' commits are, and leave all else of them as it is.

    While another program holds the warehouse, nothing is written.
    """
    if not clones:
        return
    update = (
        "UPDATE store.candidates SET clone = path"
        " FROM (SELECT unnest(?::VARCHAR[]) AS name, unnest(?::VARCHAR[]) AS path) AS given"
        " WHERE instance_id = name"
    )
    with suppress(Held), open_itself(home) as database:
        database.execute(update, [list(clones), list(clones.values())])


def _ask(home: Path, query: str, *parameters: Any) -> list[dict[str, Any]]:
    with open_warehouse(home) as database:
        return rows(database, query, *parameters)
