"""Opening the warehouse: one process at a time, migrated, and with the spool loaded."""

import errno
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from contextvars import ContextVar
from importlib.resources import files
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import duckdb
from filelock import FileLock, Timeout

from bugquarry.errors import BugquarryError, is_about_space
from bugquarry.progress import watcher
from warehouse import spool
from warehouse.storing import store

Database = duckdb.DuckDBPyConnection
FILE_NAME = "warehouse.duckdb"
# An older storage format than the library's own, so that older DuckDB shells open the file.
_CONFIG: dict[str, Any] = {
    "storage_compatibility_version": "v1.4.0",
    "autoinstall_known_extensions": False,
}
_kept: ContextVar[tuple[Path, Database] | None] = ContextVar("kept", default=None)


class Held(Exception):
    """Another program, such as a DuckDB shell, has the file open."""


@contextmanager
def open_warehouse(home: Path) -> Iterator[Database]:
    """All that is recorded. While a shell holds the file, that is a copy plus the spool."""
    if (kept := _kept.get()) and kept[0] == home:
        yield kept[1]
        return
    file = home / FILE_NAME
    with ExitStack() as stack:
        if not file.exists() and not spool.waiting(home):
            yield stack.enter_context(_connect(":memory:"))
            return
        stack.enter_context(_lock(home))
        try:
            database = stack.enter_context(_connect(file))
            _load(database, home, remove=True)
        except Held:
            watcher.get().say(f"Another program holds {file}. New results wait in the spool.")
            folder = stack.enter_context(TemporaryDirectory())
            for part in home.glob(f"{FILE_NAME}*"):
                shutil.copy(part, folder)
            database = stack.enter_context(_connect(Path(folder, FILE_NAME)))
            _load(database, home, remove=False)
        yield database


@contextmanager
def kept_open(home: Path) -> Iterator[None]:
    """The questions asked meanwhile see one state, and the file is opened once."""
    with open_warehouse(home) as database:
        token = _kept.set((home, database))
        try:
            yield
        finally:
            _kept.reset(token)


def load_spool(home: Path) -> None:
    """Load what waits, unless the warehouse is in use. It can wait."""
    with suppress(Held, Timeout), open_itself(home, patience=2):
        pass


@contextmanager
def open_itself(home: Path, patience: float = -1) -> Iterator[Database]:
    """Never a copy, for work that writes. Raises `Held`."""
    with _lock(home, patience), _connect(home / FILE_NAME) as database:
        _load(database, home, remove=True)
        yield database


def rows(database: Database, query: str, *parameters: Any) -> list[dict[str, Any]]:
    result = database.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _lock(home: Path, timeout: float = -1) -> FileLock:
    return FileLock(home / "warehouse.lock", timeout=timeout)


@contextmanager
def _connect(file: Path | str) -> Iterator[Database]:
    try:
        database = duckdb.connect(file, config=_CONFIG)
    except duckdb.Error as error:
        _check_disk(error)
        if "lock" in str(error).split(str(file))[0] or "different configuration" in str(error):
            raise Held from None
        raise BugquarryError(
            f"{file} cannot be opened ({error}). Restore it from a backup, or use another --home."
        ) from None
    try:
        with database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            _migrate(database, file)
            yield database
    except duckdb.Error as error:
        _check_disk(error)
        raise


def _check_disk(error: duckdb.Error) -> None:
    if is_about_space(error):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC)) from None


def _migrate(database: Database, file: Path | str) -> None:
    database.execute(
        "CREATE SCHEMA IF NOT EXISTS store; CREATE TABLE IF NOT EXISTS store.migrations"
        " (name VARCHAR PRIMARY KEY, applied_at TIMESTAMPTZ DEFAULT now())"
    )
    applied = {name for (name,) in database.execute("SELECT name FROM store.migrations").fetchall()}
    scripts = {
        script.name: script for script in files("warehouse").joinpath("migrations").iterdir()
    }
    if applied - scripts.keys():
        raise BugquarryError(f"{file} is from a newer Bugquarry. Upgrade this one.")
    for name in sorted(name for name in scripts.keys() - applied if name.endswith(".sql")):
        database.begin()
        database.execute(scripts[name].read_text(encoding="utf-8"))
        database.execute("INSERT INTO store.migrations (name) VALUES (?)", [name])
        database.commit()


def _load(database: Database, home: Path, *, remove: bool) -> None:
    """A file goes only after its commit, and loading it twice changes nothing."""
    for file in spool.waiting(home):
        if batch := spool.read(file):
            database.begin()
            store(database, batch)
            database.commit()
            if remove:
                file.unlink()
