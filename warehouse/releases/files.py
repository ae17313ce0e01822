"""What a release folder holds, and reading it."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path

import duckdb
from pydantic import ValidationError

from bugquarry.errors import InputError
from bugquarry.records import Record
from warehouse.database import Database
from warehouse.splits import SplitCounts

SCHEMA_VERSION = 1
DATA_FILE = "test.parquet"
AUDITED_FILE = "audited.parquet"
WITHHELD_FILE = "withheld.parquet"
SPLIT_FILES = (DATA_FILE, AUDITED_FILE, WITHHELD_FILE)
CARD_FILE = "README.md"
MANIFEST_FILE = "manifest.json"
VERSION = re.compile(r"(\d{4}-\d\d-\d\d)\.(\d+)")
# DuckDB quotes a damaged file's bytes in its message, which may then not be text.
UNREADABLE = (duckdb.Error, UnicodeDecodeError)
_ADDED_COLUMNS = {
    "original_statement": "problem_statement",
    "repairs": "[]::VARCHAR[]",
    "platform": "NULL::VARCHAR",
    "variants_tried": "NULL::BIGINT",
    "flaky_tests": "[]::VARCHAR[]",
    "findings": "[]::STRUCT(flag VARCHAR, reason VARCHAR, cured BOOLEAN, requirement VARCHAR,"
    " ungraded VARCHAR[], added_test VARCHAR, judged_by VARCHAR)[]",
    "rewritten_statement": "NULL::VARCHAR",
    "failing_tests": "NULL::VARCHAR[]",
    "review": "NULL::VARCHAR",
    "review_reason": "NULL::VARCHAR",
    "reviewed_statement": "NULL::VARCHAR",
}


class Reviews(Record):
    """What people have said of a release's tasks."""

    approved: list[str] = []
    excluded: dict[str, str] = {}
    """The reason for each."""
    edited: list[str] = []
    """The tasks whose statement a person has replaced."""


class Manifest(Record):
    """A release's `manifest.json`: its checksums, and how it differs from the one before."""

    version: str
    mark: str | None = None
    """Random, so that no two releases have one name. Version 0.1.0 recorded none."""
    follows: list[str] = []
    """The names of the home's earlier releases, or of an export: of its earlier exports."""
    schema_version: int = SCHEMA_VERSION
    created_at: datetime
    previous: str | None
    tasks: int
    added: list[str] = []
    changed: list[str] = []
    withdrawn: list[str] = []
    reasons: dict[str, str] = {}
    """Why each withdrawn task was withdrawn."""
    splits: SplitCounts | None = None
    withheld: list[str] = []
    """Every task that is withheld. One that has just left `test.parquet` is also `withdrawn`."""
    reviews: Reviews = Reviews()
    sources: list[str] = []
    """Of an export: the names of the releases that it was made from."""
    taken_from: dict[str, str] = {}
    """Of an export: for each task, the home's release that its row comes from."""
    where: str | None = None
    """Of an export: the condition that its rows meet."""
    duplicates: dict[str, str] = {}
    """Of an export: for each id that was left out as a copy, the task that has the same fix."""
    sha256: dict[str, str] = {}

    @property
    def name(self) -> str:
        return release_name(self.version, self.mark)


def release_name(version: str, mark: str | None) -> str:
    """Return what tells a release from another of the same version."""
    return f"{version}+{mark}" if mark else version


@contextmanager
def open_release(location: Path) -> Iterator[Database]:
    """Yield a connection in which a release's folder or Parquet file is the view `tasks`.

    As in the warehouse, that view also has the withheld tasks.
    """
    file = location / DATA_FILE if location.is_dir() else location
    if not file.is_file():
        raise InputError(f"{location} is no release. Name a folder that holds {DATA_FILE}.")
    manifest = read_manifest(file.parent) if file.name == DATA_FILE else None
    if manifest and manifest.schema_version > SCHEMA_VERSION:
        raise InputError(f"{location} is from a newer Bugquarry. Upgrade this one.")
    if manifest and not is_intact(file.parent):
        raise InputError(
            f"{file.parent} does not match its manifest's checksum. Fetch it again, "
            "or run `bugquarry release` in the home that made it."
        )
    try:
        with duckdb.connect() as database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            read = read_release if location.is_dir() else read_tasks
            read(database, location).create_view("tasks")
            yield database
    except (*UNREADABLE, ValidationError):
        raise InputError(f"{file} is not a Bugquarry release, or is damaged.") from None


def read_release(database: Database, folder: Path) -> duckdb.DuckDBPyRelation:
    """Return the rows of all of a release's splits, each once."""
    tasks = read_tasks(database, folder / DATA_FILE)
    if not (folder / WITHHELD_FILE).is_file():
        return tasks
    return tasks.union(read_tasks(database, folder / WITHHELD_FILE).project(*tasks.columns))


def read_tasks(database: Database, file: Path) -> duckdb.DuckDBPyRelation:
    """Return a file's rows, with the columns that were added since it was made."""
    literal = re.sub(r"([*?\[])", r"[\1]", str(file))  # DuckDB reads a path as a pattern.
    tasks = database.read_parquet(literal)
    columns = ["*"]
    for name, default in _ADDED_COLUMNS.items():
        if name not in tasks.columns:
            columns.append(f"{default} AS {name}")
    return tasks.project(", ".join(columns))


def is_intact(folder: Path) -> bool:
    """Return whether the release has a manifest, and the data that the manifest describes.

    A copy may leave out every split but `test`.
    """
    manifest = read_manifest(folder)
    if not manifest or not (folder / DATA_FILE).is_file():
        return False
    files = [folder / name for name in SPLIT_FILES]
    return all(manifest.sha256.get(file.name) == sha256(file) for file in files if file.is_file())


def versions(home: Path) -> list[Path]:
    """Return the folders of the home's releases, oldest first."""
    folders = (folder for folder in home.glob("releases/*") if VERSION.fullmatch(folder.name))
    return sorted(folders, key=lambda folder: version_order(folder.name))


def version_order(version: str) -> tuple[str, int]:
    """Return a version's day and serial number."""
    day, _, serial = version.partition(".")
    return day, int(serial)


def next_version(last: str | None, now: datetime) -> str:
    """Return today's next version. It is above `last`, even if the clock was set back."""
    highest = (f"{now:%Y-%m-%d}", 0)
    if last:
        highest = max(highest, version_order(last))
    day, serial = highest
    return f"{day}.{serial + 1}"


def read_manifest(folder: Path) -> Manifest | None:
    """Return a release's manifest, or None if it is missing or damaged."""
    try:
        return parse_manifest((folder / MANIFEST_FILE).read_bytes())
    except OSError:
        return None


def parse_manifest(data: bytes) -> Manifest | None:
    try:
        return Manifest.model_validate_json(data)
    except ValidationError:
        return None


def files_of(folder: Path) -> list[Path]:
    """Return a release's own files, with the manifest last. Nothing else in its folder is sent."""
    files = [folder / name for name in (*SPLIT_FILES, CARD_FILE, MANIFEST_FILE)]
    return [file for file in files if file.is_file()]


def sha256(file: Path) -> str:
    """Return a file's checksum, in hexadecimal."""
    with file.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
