"""The queries of ingestion: the hours read, the repositories due, and the fixes known."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from bugquarry.records import ArchiveHour, Candidate, Repo
from bugquarry.text import resource
from warehouse.database import WarehouseInUse, open_for_writing, open_warehouse, rows

SPLIT_WORDS = "(SELECT unnest(string_split(?, ' ')))"
"""SQL for the words of a parameter. DuckDB takes one long string much faster than a list."""
RENAMED = "it is now "
"""How the reason begins in the row of a repository's old name."""


def hours(home: Path) -> list[ArchiveHour]:
    """Return the archive hours that have been read or tried, oldest first."""
    return [ArchiveHour(**row) for row in _query(home, "FROM archive_hours ORDER BY hour")]


def pool_sizes(home: Path) -> dict[str, int]:
    """Return how many repositories have each status."""
    found = _query(home, "SELECT status, count(*) AS n FROM store.repos GROUP BY 1 ORDER BY 1")
    return {row["status"]: row["n"] for row in found}


def due_for_lookup(home: Path, per_hour: int, refusal_days: float) -> list[Repo]:
    """Return the most promising repositories to look up, as far as this hour's budget goes."""
    query = resource("warehouse", "due_for_lookup.sql")
    return [Repo(**row) for row in _query(home, query, per_hour, refusal_days)]


def wanted_and_not_tracked(home: Path) -> list[Repo]:
    """Return the repositories that a user tracks, and that GitHub has yet to show."""
    query = "FROM store.repos WHERE wanted AND status <> 'tracked' AND NOT starts_with(reason, ?)"
    return [Repo(**row) for row in _query(home, query, RENAMED)]


def repos_named(home: Path, names: list[str]) -> list[Repo]:
    """Return the pool's rows with these lower-case names."""
    query = "FROM store.repos WHERE lower(repo) IN (SELECT unnest(?::VARCHAR[]))"
    return [Repo(**row) for row in _query(home, query, names)]


def refused_from_lists(home: Path) -> list[Repo]:
    """Return the repositories of users' lists that are refused, the latest first."""
    query = (
        "FROM store.repos WHERE status = 'refused' AND discovered_by = 'list'"
        " AND NOT starts_with(reason, ?) ORDER BY checked_at DESC, repo"
    )
    return [Repo(**row) for row in _query(home, query, RENAMED)]


def refused_by_rule_judge(home: Path) -> list[Repo]:
    """Return the repositories that passed the gates, and that only keyword rules refused."""
    query = (
        "FROM store.repos AS r WHERE status = 'refused' AND EXISTS (FROM store.judgements AS j"
        " WHERE j.subject = r.repo AND j.judged_by = 'rules' AND j.reason = r.reason)"
    )
    return [Repo(**row) for row in _query(home, query)]


def repo_with_id(home: Path, github_id: str) -> Repo | None:
    """Return the repository with this GitHub id, under whichever name it is stored."""
    found = _query(home, "FROM store.repos WHERE github_id = ?", github_id)
    return Repo(**found[0]) if found else None


def tracked(home: Path) -> list[Repo]:
    """Return the tracked repositories. Those that have waited longest for a sweep come first."""
    query = "FROM store.repos WHERE status = 'tracked' ORDER BY swept_at NULLS FIRST, repo"
    return [Repo(**row) for row in _query(home, query)]


def unread_pulls(home: Path) -> dict[str, list[int]]:
    """Return, by repository, the pull requests that failed to be read over 30 minutes ago."""
    query = (
        "SELECT repo, list(pull_number) AS numbers FROM store.candidates"
        " WHERE outcome = 'error' AND clone = '' AND statement_source IN ('issue', 'pull_request')"
        " AND stored_at < now() - INTERVAL 30 MINUTES GROUP BY repo"
    )
    return {row["repo"]: row["numbers"] for row in _query(home, query)}


def related_candidates(home: Path, found: Sequence[Candidate]) -> list[Candidate]:
    """Return the stored candidates that share an id, a commit or a pull request with these."""
    if not found:
        return []
    query = (
        f"FROM candidates WHERE instance_id IN {SPLIT_WORDS}"
        f" OR nullif(fix_commit, '') IN {SPLIT_WORDS}"
        f" OR (lower(repo) || '#' || pull_number) IN {SPLIT_WORDS}"
        " ORDER BY length(instance_id), instance_id"
    )
    ids = " ".join(each.instance_id for each in found)
    commits = " ".join(each.fix_commit for each in found)
    pulls = " ".join(f"{each.repo.lower()}#{each.pull_number}" for each in found)
    return [Candidate(**row) for row in _query(home, query, ids, commits, pulls)]


def record_clones(home: Path, clones: Mapping[str, str]) -> None:
    """Store the clone of each of these candidates, and change nothing else of them.

    While another program holds the warehouse, nothing is written.
    """
    if not clones:
        return
    update = (
        "UPDATE store.candidates SET clone = path"
        " FROM (SELECT unnest(?::VARCHAR[]) AS name, unnest(?::VARCHAR[]) AS path) AS given"
        " WHERE instance_id = name"
    )
    with suppress(WarehouseInUse), open_for_writing(home) as database:
        database.execute(update, [list(clones), list(clones.values())])


def _query(home: Path, query: str, *parameters: Any) -> list[dict[str, Any]]:
    with open_warehouse(home) as database:
        return rows(database, query, *parameters)
