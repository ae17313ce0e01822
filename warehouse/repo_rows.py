"""Writing repositories to the pool. What a user wants of one outlasts every other write."""

from duckdb import DuckDBPyConnection as Database

from bugquarry.records import Repo
from warehouse.writing import insert

_SAME_REPO = "(lower(repo) = lower($1) OR github_id = $2)"


def store_new_repos(database: Database, repos: list[Repo]) -> None:
    """Add the repositories that are not in the pool yet. Their names ignore case, as on GitHub.

    A repository that a user has only mined by name may join the schedule this way.
    """
    waiting = [repo.repo.lower() for repo in repos if repo.status == "waiting"]
    if waiting:
        database.execute(
            "UPDATE store.repos SET status = 'waiting'"
            " WHERE status = 'named' AND lower(repo) IN (SELECT unnest(?))",
            [waiting],
        )
    by_name = {repo.repo.lower(): repo for repo in repos}
    unknown = "WHERE lower(repo) NOT IN (SELECT lower(repo) FROM store.repos)"
    insert(database, "repos", by_name.values(), unknown)


def store_repo_updates(database: Database, repos: list[Repo]) -> None:
    """Store what ingestion has learnt, which may have begun before a `track` or an `untrack`."""
    query = f"SELECT bool_and(wanted) FROM store.repos WHERE {_SAME_REPO}"
    for repo in repos:
        ((wanted,),) = database.execute(query, [repo.repo, repo.github_id]).fetchall()
        if wanted is not None and wanted != repo.wanted:
            repo = repo.as_wanted(wanted)
        _replace(database, repo)


def store_repo_choices(database: Database, repos: list[Repo]) -> None:
    """Store the rows that `track` or `untrack` has made."""
    for repo in repos:
        _replace(database, repo)
        if repo.wanted:
            database.execute(
                "UPDATE store.candidates SET screened = false,"
                " outcome = if(outcome = 'not_relevant', 'pending', outcome),"
                " reason = if(outcome = 'not_relevant', 'waiting to be built', reason)"
                " WHERE screened AND lower(repo) = lower(?)",
                [repo.repo],
            )


def _replace(database: Database, repo: Repo) -> None:
    # After a rename, the commits that are still to be fetched are fetched by the new name.
    database.execute(
        "UPDATE store.candidates SET repo = $1 WHERE outcome = 'error' AND clone = ''"
        " AND repo IN (SELECT repo FROM store.repos WHERE github_id = $2 AND repo <> $1)",
        [repo.repo, repo.github_id],
    )
    database.execute(f"DELETE FROM store.repos WHERE {_SAME_REPO}", [repo.repo, repo.github_id])
    insert(database, "repos", [repo])
