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
from typing import Any, NamedTuple

import duckdb
from filelock import FileLock, Timeout

from bugquarry.errors import BugquarryError, is_about_space
from bugquarry.progress import reporter
from bugquarry.text import shorten
from warehouse import spool
from warehouse.moving import update_clone_paths
from warehouse.storing import store

Database = duckdb.DuckDBPyConnection
FILE_NAME = "warehouse.duckdb"
# An older storage format than the library's own, so that older DuckDB shells open the file.
_CONFIG: dict[str, Any] = {
    "storage_compatibility_version": "v1.4.0",
    "autoinstall_known_extensions": False,
}
_DAMAGE_ERRORS = (duckdb.IOException, duckdb.SerializationException, duckdb.FatalException)


class _OpenWarehouse(NamedTuple):
    home: Path
    database: Database


_shared_connection: ContextVar[_OpenWarehouse | None] = ContextVar("warehouse", default=None)


class WarehouseInUse(Exception):
    """Another program, such as a DuckDB shell, has the file open."""


@contextmanager
def open_warehouse(home: Path, *, slow_reader: bool = False) -> Iterator[Database]:
    """Yield a connection that sees all that is recorded, the spool included.

    While another program holds the file, the connection is to a temporary copy. A `slow_reader`
    gives up the lock while it reads, and other commands treat it as such a program.
    """
    shared = _shared_connection.get()
    if shared and shared.home == home:
        yield shared.database
        return
    file = home / FILE_NAME
    with ExitStack() as stack:
        if not file.exists() and not spool.waiting(home):
            yield stack.enter_context(_connect(":memory:"))
            return
        lock = _lock(home)
        stack.enter_context(lock)
        try:
            database = stack.enter_context(_connect(file))
        except WarehouseInUse:
            reporter.get().say(f"Another program holds {file}. New results wait in the spool.")
            folder = stack.enter_context(TemporaryDirectory())
            for part in home.glob(f"{FILE_NAME}*"):
                shutil.copy(part, folder)
            database = stack.enter_context(_connect(Path(folder, FILE_NAME)))
        _catch_up(database, home)
        if slow_reader:
            lock.release()
            stack.callback(lock.acquire)  # Closing writes to the file, which others may be copying.
        yield database


@contextmanager
def one_connection(home: Path) -> Iterator[None]:
    """Open the warehouse once for all the queries in the block, so that they see one state."""
    with open_warehouse(home) as database:
        token = _shared_connection.set(_OpenWarehouse(home, database))
        try:
            yield
        finally:
            _shared_connection.reset(token)


def load_spool(home: Path) -> None:
    """Load the spool into the warehouse. If that is in use, leave the spool for a later call."""
    with suppress(WarehouseInUse, Timeout), open_for_writing(home, lock_timeout=2):
        pass


@contextmanager
def open_for_writing(home: Path, lock_timeout: float = -1) -> Iterator[Database]:
    """Yield a connection to the file itself, never to a copy. Raises `WarehouseInUse`."""
    with _lock(home, lock_timeout), _connect(home / FILE_NAME) as database:
        _catch_up(database, home)
        yield database


def rows(database: Database, query: str, *parameters: Any) -> list[dict[str, Any]]:
    """Run a query, and return each row as a dictionary."""
    result = database.execute(query, parameters)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _lock(home: Path, timeout: float = -1) -> FileLock:
    return FileLock(home / "warehouse.lock", timeout=timeout)


@contextmanager
def _connect(file: Path | str) -> Iterator[Database]:
    try:
        database = duckdb.connect(file, config=_CONFIG)
    except (duckdb.Error, UnicodeDecodeError) as error:
        _raise_if_disk_is_full(error)
        before_the_path = str(error).split(str(file))[0]
        if "lock" in before_the_path or "different configuration" in str(error):
            raise WarehouseInUse from None
        raise _damage_error(file, error) from None
    try:
        with database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            _migrate(database, file)
            yield database
    except duckdb.Error as error:
        _raise_if_disk_is_full(error)
        if isinstance(error, _DAMAGE_ERRORS):
            raise _damage_error(file, error) from None
        raise


def _damage_error(file: Path | str, error: Exception) -> BugquarryError:
    cause = shorten(str(error).partition("\n")[0], 300)
    return BugquarryError(
        f"{file} cannot be opened or read ({cause}). Put a backup in its place, or move it away. "
        "Then `bugquarry restore` brings back the released tasks."
    )


def _raise_if_disk_is_full(error: Exception) -> None:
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


def _catch_up(database: Database, home: Path) -> None:
    """Apply what has happened since the warehouse was last open: new results, or a moved home."""
    load_waiting(database, home)
    update_clone_paths(database, home.resolve())


def load_waiting(database: Database, home: Path) -> None:
    """Load the spool into an open warehouse. Loading a file twice changes nothing.

    A file is deleted only once it is committed to the warehouse itself, and not to a copy.
    """
    waiting = spool.waiting(home)
    if not waiting:
        return
    is_original = _is_original(database, home)
    for file in waiting:
        batch = spool.read(file)
        if batch is None:
            continue
        database.begin()
        store(database, batch)
        database.commit()
        if is_original:
            file.unlink()


def _is_original(database: Database, home: Path) -> bool:
    ((_, _, opened),) = database.execute("PRAGMA database_list").fetchall()
    if not opened:
        return False
    return Path(opened).resolve() == (home / FILE_NAME).resolve()
