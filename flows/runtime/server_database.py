"""Bringing a Prefect server's SQLite database to the schema of the installed Prefect.

Prefect builds a new database by replaying all its migrations, which takes longer than the rest of
a command's start. So the first result is kept in the user's cache, and later databases are copies.
"""

import asyncio
import os
import sqlite3
import zlib
from contextlib import closing, suppress
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory

from bugquarry.errors import BugquarryError


def prepare_database(folder: Path) -> None:
    """Create or migrate the database in the folder that `configure_prefect` was given."""
    try:
        with closing(sqlite3.connect(folder / "prefect.db", timeout=60)) as database:
            _prepare(database)
    except sqlite3.Error:
        raise unusable_database(folder) from None


def unusable_database(folder: Path) -> BugquarryError:
    """Return the error for a server that cannot start from the database in a folder."""
    remedy = "It holds only the history of runs: delete it, and run again."
    return BugquarryError(f"Prefect cannot start from {folder}. {remedy}")


def _prepare(database: sqlite3.Connection) -> None:
    is_new = _pragma(database, "page_count") == 0
    if is_new:
        _copy_template_into(database)
    if _pragma(database, "user_version") == _schema_stamp():
        return
    _migrate()
    database.execute(f"PRAGMA user_version = {_schema_stamp()}")
    if is_new:
        _save_as_template(database)


def _migrate() -> None:
    from prefect.server.database import provide_database_interface

    try:
        asyncio.run(provide_database_interface().create_db())
    except Exception as error:  # Alembic and SQLAlchemy each have errors of their own.
        raise sqlite3.DatabaseError from error


def _copy_template_into(database: sqlite3.Connection) -> None:
    """Fill a new database from the template. It stays empty if that is absent or damaged."""
    with suppress(sqlite3.Error, RuntimeError):
        address = f"{_template().as_uri()}?mode=ro&immutable=1"
        with closing(sqlite3.connect(address, uri=True)) as template:
            if _pragma(template, "quick_check") == "ok":
                template.backup(database)


def _save_as_template(database: sqlite3.Connection) -> None:
    """Keep a copy of a database that holds no run yet. A cache that is read-only does no harm."""
    with suppress(sqlite3.Error, OSError, RuntimeError):
        template = _template()
        template.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=template.parent) as folder:
            partial = Path(folder, template.name)
            with closing(sqlite3.connect(partial)) as copy:
                database.backup(copy)
            partial.replace(template)


def _template() -> Path:
    """Return the template's path. Raises `RuntimeError` for a user who has no home folder."""
    cache = Path(os.getenv("XDG_CACHE_HOME") or Path.home() / ".cache").resolve()
    return cache / "bugquarry" / f"prefect-{version('prefect')}.db"


def _schema_stamp() -> int:
    """Return the number that marks a database as migrated by this version of Prefect."""
    return zlib.crc32(version("prefect").encode()) >> 1  # SQLite stores 31 bits and a sign.


def _pragma(database: sqlite3.Connection, name: str) -> object:
    return database.execute(f"PRAGMA {name}").fetchone()[0]
