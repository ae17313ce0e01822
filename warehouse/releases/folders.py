"""Writing the `tasks` view as a release's folder: the splits, the card and the manifest."""

from pathlib import Path

from bugquarry.files import atomic_write
from bugquarry.templates import render
from warehouse.database import Database, rows
from warehouse.releases.differences import withheld_ids
from warehouse.releases.files import CARD_FILE, MANIFEST_FILE, Manifest, Reviews, sha256
from warehouse.releases.parquet import write_splits
from warehouse.splits import IS_WITHHELD, count_splits

_REPOS = f"""
    SELECT repo, count(*) FILTER (NOT {IS_WITHHELD}) AS tasks, max(license) AS license,
           count(*) FILTER (NOT {IS_WITHHELD} AND starts_with(image, 'bugquarry/')) AS unpublished
    FROM tasks GROUP BY 1 ORDER BY 1
"""
_REVIEWS = """
    SELECT instance_id, review, review_reason, reviewed_statement IS NOT NULL AS edited
    FROM tasks WHERE review IS NOT NULL OR edited ORDER BY 1
"""


def write_folder(database: Database, folder: Path, manifest: Manifest) -> Manifest:
    """Fill an empty folder. Return the manifest with all that follows from the rows."""
    write_splits(database, folder)
    repos = rows(database, _REPOS)
    splits = count_splits(database)
    manifest = manifest.but(
        tasks=splits.test,
        splits=splits,
        withheld=sorted(withheld_ids(database, "tasks")),
        reviews=_reviews(database),
    )
    unpublished = sum(repo["unpublished"] for repo in repos)
    card = render(
        __package__, "card.md.j2", manifest=manifest, repos=repos, unpublished=unpublished
    )
    atomic_write(folder / CARD_FILE, card)
    manifest = manifest.but(sha256={file.name: sha256(file) for file in sorted(folder.iterdir())})
    atomic_write(folder / MANIFEST_FILE, manifest.model_dump_json(indent=2) + "\n")
    return manifest


def _reviews(database: Database) -> Reviews:
    found = rows(database, _REVIEWS)
    excluded = [row for row in found if row["review"] == "excluded"]
    return Reviews(
        approved=[row["instance_id"] for row in found if row["review"] == "approved"],
        excluded={row["instance_id"]: row["review_reason"] for row in excluded},
        edited=[row["instance_id"] for row in found if row["edited"]],
    )
