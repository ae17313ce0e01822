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
from bugquarry.progress import reporter
from bugquarry.text import shorten
from warehouse import spool
from warehouse.moving import follow_the_home
from warehouse.storing import store

Database = duckdb.DuckDBPyConnection
FILE_NAME = "warehouse.duckdb"
# An older storage format than the library's own, so that older DuckDB shells open the file.
_CONFIG: dict[str, Any] = {
    "storage_compatibility_version": "v1.4.0",
    "autoinstall_known_extensions": False,
}
_DAMAGE = (duckdb.IOException, duckdb.SerializationException, duckdb.FatalException)
_kept: ContextVar[tuple[Path, Database] | None] = ContextVar("kept", default=None)


class Held(Exception):
    """Another program, such as a DuckDB shell, has the file open."""


@contextmanager
def open_warehouse(home: Path, *, for_long: bool = False) -> Iterator[Database]:
    """All that is recorded. While a shell holds the file, that is a copy plus the spool.

    `for_long` is for a reader that may take any time. Others then treat it as such a shell.
    """
    if (kept := _kept.get()) and kept[0] == home:
        yield kept[1]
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
        except Held:
            reporter.get().say(f"Another program holds {file}. New results wait in the spool.")
            folder = stack.enter_context(TemporaryDirectory())
            for part in home.glob(f"{FILE_NAME}*"):
                shutil.copy(part, folder)
            database = stack.enter_context(_connect(Path(folder, FILE_NAME)))
        _catch_up(database, home)
        if for_long:
            lock.release()
            stack.callback(lock.acquire)  # Closing writes to the file, which others may be copying.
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
        _catch_up(database, home)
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
    except (duckdb.Error, UnicodeDecodeError) as error:
        _check_disk(error)
        if "lock" in str(error).split(str(file))[0] or "different configuration" in str(error):
            raise Held from None
        raise _damaged(file, error) from None
    try:
        with database:
            database.execute("SET TimeZone = 'UTC'; SET enable_progress_bar = false")
            _migrate(database, file)
            yield database
    except duckdb.Error as error:
        _check_disk(error)
        if isinstance(error, _DAMAGE):
            raise _damaged(file, error) from None
        raise


def _damaged(file: Path | str, error: Exception) -> BugquarryError:
    cause = shorten(str(error).partition("\n")[0], 300)
    return BugquarryError(
        f"{file} cannot be opened or read ({cause}). Put a backup in its place, or move it away. "
        "Then `bugquarry restore` brings back the released tasks."
    )


def _check_disk(error: Exception) -> None:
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
    load_waiting(database, home)
    follow_the_home(database, home.resolve())


def load_waiting(database: Database, home: Path) -> None:
    """Load the spool into an open warehouse. Loading a file twice changes nothing.

    A file goes only after its commit to the warehouse itself, and not to a copy.
    """
    waiting = spool.waiting(home)
    remove = bool(waiting) and _is_the_file_itself(database, home)
    for file in waiting:
        if batch := spool.read(file):
            database.begin()
            store(database, batch)
            database.commit()
            if remove:
                file.unlink()


def _is_the_file_itself(database: Database, home: Path) -> bool:
    ((_, _, opened),) = database.execute("PRAGMA database_list").fetchall()
    return bool(opened) and Path(opened).resolve() == (home / FILE_NAME).resolve()
