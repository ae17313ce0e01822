"""Releases: immutable folders of Parquet, built aside and renamed into place."""

import hashlib
import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from pathlib import Path

import duckdb
from pydantic import ValidationError

from bugquarry.errors import InputError
from bugquarry.files import write_whole
from bugquarry.records import Record
from warehouse.database import Database, open_warehouse, rows

SCHEMA_VERSION = 1
DATA_FILE = "test.parquet"
MANIFEST_FILE = "manifest.json"
VERSION = re.compile(r"(\d{4}-\d\d-\d\d)\.(\d+)")
_ADDED = {"original_statement": "problem_statement", "repairs": "[]::VARCHAR[]"}
_FRUGAL = "SET threads = 1; SET memory_limit = '400MB'"
"""DuckDB would keep every block that it reads."""
_DIGEST = "hash(t, len(FAIL_TO_PASS), len(flags))"
"""A row's own hash does not see where one list ends and the next begins."""
_DIFFERENCES = f"""
    WITH new AS (SELECT instance_id, {_DIGEST} AS digest FROM tasks AS t),
         old AS (SELECT instance_id, {_DIGEST} AS digest FROM released AS t)
    SELECT instance_id,
           CASE WHEN old.digest IS NULL THEN 'added'
                WHEN new.digest IS NULL THEN 'withdrawn' ELSE 'changed' END
    FROM new FULL JOIN old USING (instance_id)
    WHERE new.digest IS DISTINCT FROM old.digest ORDER BY instance_id
"""


class Manifest(Record):
    version: str
    schema_version: int = SCHEMA_VERSION
    created_at: datetime
    previous: str | None
    tasks: int
    added: list[str] = []
    changed: list[str] = []
    withdrawn: list[str] = []
    reasons: dict[str, str] = {}
    """Why each was withdrawn."""
    sha256: dict[str, str] = {}


class Release(Record):
    path: Path
    version: str
    tasks: int
    new: bool = False


def latest(home: Path) -> Release | None:
    for folder in reversed(versions(home)):
        if manifest := read_manifest(folder):
            return Release(path=folder, version=manifest.version, tasks=manifest.tasks)
    return None


def publish(home: Path, keep: int | None = None) -> Release | None:
    """The release that holds today's tasks, which is new only if a row has changed."""
    try:
        return _publish(home, keep, _FRUGAL)
    except (duckdb.OutOfMemoryException, MemoryError, OSError) as error:
        if "memory" not in f"{type(error)} {error}".lower():
            raise
        return _publish(home, keep, "SET threads = 1")  # Some run of rows is very large.


def _publish(home: Path, keep: int | None, options: str) -> Release | None:
    releases = home / "releases"
    with open_warehouse(home) as database:
        database.execute(options)
        release = latest(home)
        if release and not (home / "warehouse.duckdb").exists():
            return release  # A missing warehouse withdraws nothing.
        if differences := _differences(database, release):
            release = _write(database, releases, release, differences)
        if release:
            _point_at(release.path)
            for old in versions(home)[:-keep] if keep else []:
                shutil.rmtree(old.rename(old.with_name(".old")))
    return release


@contextmanager
def open_release(location: Path) -> Iterator[Database]:
    """A release folder or its Parquet file, as the view `tasks`."""
    file = location / DATA_FILE if location.is_dir() else location
    if not file.is_file():
        raise InputError(f"{location} is no release. Name a folder that holds {DATA_FILE}.")
    manifest = read_manifest(file.parent) if file.name == DATA_FILE else None
    if manifest and manifest.schema_version > SCHEMA_VERSION:
        raise InputError(f"{location} is from a newer Bugquarry. Upgrade this one.")
    if manifest and manifest.sha256.get(DATA_FILE) != sha256(file):
        raise InputError(f"{file} does not match its manifest's checksum. Fetch it again.")
    try:
        with duckdb.connect() as database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            read_tasks(database, file).create_view("tasks")
            yield database
    except (duckdb.Error, ValidationError):
        raise InputError(f"{file} is not a Bugquarry release, or is damaged.") from None


def read_tasks(database: Database, file: Path) -> duckdb.DuckDBPyRelation:
    """Return a release's rows, with the columns that were added since it was made."""
    tasks = database.read_parquet(_literal(file))
    added = [f"{value} AS {name}" for name, value in _ADDED.items() if name not in tasks.columns]
    return tasks.project(", ".join(["*", *added]))


def _differences(database: Database, previous: Release | None) -> dict[str, list[str]]:
    try:
        file = _literal(previous.path / DATA_FILE) if previous else ""
        released = database.read_parquet(file) if previous else None
    except duckdb.Error:
        released = None  # The last release is damaged, so a whole new one is due.
    database.register(
        "released", database.sql("FROM tasks LIMIT 0") if released is None else released
    )
    differences: dict[str, list[str]] = {}
    for name, kind in database.execute(_DIFFERENCES).fetchall():
        differences.setdefault(kind, []).append(name)
    return differences


def _write(
    database: Database, releases: Path, previous: Release | None, differences: dict[str, list[str]]
) -> Release:
    from bugquarry.templates import render  # `status` has no time for these.
    from warehouse.parquet import write_tasks

    aside = releases / ".building"
    for leftover in (aside, releases / ".old"):
        shutil.rmtree(leftover, ignore_errors=True)
    aside.mkdir(parents=True)
    now = datetime.now(UTC)
    day, serial = max([(f"{now:%Y-%m-%d}", 0), *map(_order, versions(releases.parent))])
    write_tasks(database, aside / DATA_FILE)
    repos = rows(
        database,
        "SELECT repo, count(*) AS tasks, max(license) AS license FROM tasks GROUP BY 1 ORDER BY 1",
    )
    reasons = database.execute(
        "SELECT instance_id, outcome || ': ' || reason FROM candidates"
        " WHERE instance_id IN (SELECT unnest(?::VARCHAR[])) ORDER BY 1",
        [differences.get("withdrawn", [])],
    ).fetchall()
    (unpublished,) = rows(
        database,
        "SELECT count(*) AS n FROM tasks WHERE image NOT IN (SELECT image FROM store.published)",
    )
    manifest = Manifest.model_validate(
        {
            "version": f"{day}.{serial + 1}",
            "created_at": now,
            "previous": previous and previous.version,
            "tasks": sum(repo["tasks"] for repo in repos),
            "reasons": dict(reasons),
            **differences,
        }
    )
    card = render("warehouse", "card.md.j2", it=manifest, repos=repos, local=unpublished["n"])
    write_whole(aside / "README.md", card)
    manifest = manifest.but(sha256={file.name: sha256(file) for file in sorted(aside.iterdir())})
    write_whole(aside / MANIFEST_FILE, manifest.model_dump_json(indent=2) + "\n")
    folder = aside.rename(releases / manifest.version)
    return Release(path=folder, version=manifest.version, tasks=manifest.tasks, new=True)


def _point_at(folder: Path) -> None:
    link, aside = folder.with_name("latest"), folder.with_name(".latest")
    if link.resolve() != folder.resolve():
        aside.unlink(missing_ok=True)
        aside.symlink_to(folder.name)
        if link.is_dir() and not link.is_symlink():  # A copy of the home followed the link.
            shutil.rmtree(link)
        aside.replace(link)


def versions(home: Path) -> list[Path]:
    """The folders of the releases, oldest first."""
    return sorted((f for f in home.glob("releases/*") if VERSION.fullmatch(f.name)), key=_order)


def _order(folder: Path) -> tuple[str, int]:
    day, _, serial = folder.name.partition(".")
    return day, int(serial)


def read_manifest(folder: Path) -> Manifest | None:
    try:
        return Manifest.model_validate_json((folder / MANIFEST_FILE).read_bytes())
    except (OSError, ValidationError):
        return None


def sha256(file: Path) -> str:
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _literal(file: Path) -> str:
    """DuckDB reads a path as a pattern."""
    return re.sub(r"([*?\[])", r"[\1]", str(file))
