"""A Prefect server inside this process: on loopback, behind a password, and gone when we are.

Prefect reads its settings when it is imported. So call `configure_prefect` first, and import
Prefect only afterwards.
"""

import os
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bugquarry.errors import BugquarryError
from flows.runtime.redacting import AsgiApp, Message, Receive, RedactingApp, Send
from flows.runtime.server_database import prepare_database, unusable_database

UI_PATH = "/v2"
"""Where a server has Prefect's current UI. Links without it open the old one."""
NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
_SETTINGS = NO_TELEMETRY | {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_API_DATABASE_MIGRATE_ON_START": "false",  # `prepare_database` does it, when it is due.
    "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
    "PREFECT_RESULTS_PERSIST_BY_DEFAULT": "false",
    # How long a task waits before it asks again for a slot of a limit. Prefect's default is 10.
    "PREFECT_SERVER_TASKS_TAG_CONCURRENCY_SLOT_WAIT_SECONDS": "1",
}


class StartError(Exception):
    """A web app ended before it was ready."""


def prefect_folder(home: Path, name: str) -> Path:
    """Return the folder for a server's database. Only the home's owner can read any of them."""
    private = home / "prefect"
    private.mkdir(parents=True, exist_ok=True)
    private.chmod(0o700)
    folder = private / name
    folder.mkdir(0o700, exist_ok=True)
    return folder


def listen(port: int) -> socket.socket:
    """Return a socket that listens on a loopback port. Port 0 stands for any free one."""
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise BugquarryError(f"Port {port} cannot be used: {cause}. Choose a --port.") from None


def address_of(listener: socket.socket) -> str:
    """Return the URL at which a listener is reached."""
    _, port = listener.getsockname()
    return f"http://127.0.0.1:{port}"


def configure_prefect(folder: Path, address: str, login: str, variables: Mapping[str, str]) -> None:
    """Point this process's Prefect at an address, and at the database in a folder.

    The user's own Prefect profile and variables are ignored: they may point at a real server.
    """
    for name in list(os.environ):
        if name.startswith("PREFECT_"):
            del os.environ[name]
    os.environ.update(_SETTINGS)
    os.environ.update(variables)
    os.environ["PREFECT_HOME"] = str(folder)
    os.environ["PREFECT_API_URL"] = f"{address}/api"
    os.environ["PREFECT_API_AUTH_STRING"] = login
    os.environ["PREFECT_SERVER_API_AUTH_STRING"] = login
    for name in ("no_proxy", "NO_PROXY"):
        exempt = os.getenv(name) or os.getenv(name.swapcase())
        os.environ[name] = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"


@contextmanager
def prefect_server(
    folder: Path,
    listener: socket.socket,
    *,
    schedules: bool = False,
    pages: Mapping[str, AsgiApp] | None = None,
) -> Iterator[None]:
    """Run Prefect's server until the block ends. With `schedules`, it has its UI and scheduler.

    `pages` are apps of ours that answer at their paths, with no login.
    """
    from prefect.server.api.server import create_app

    prefect = create_app(ephemeral=not schedules)

    async def app(scope: Message, receive: Receive, send: Send) -> None:
        page = (pages or {}).get(scope.get("path", ""), prefect)
        await page(scope, receive, send)

    prepare_database(folder)
    try:
        with serving_app(app, listener, grace_seconds=2):
            yield
    except StartError:
        raise unusable_database(folder) from None


@contextmanager
def serving_app(app: AsgiApp, listener: socket.socket, *, grace_seconds: int) -> Iterator[None]:
    """Serve a web app from a thread until the block ends. No secret reaches the app.

    At the end, the requests in flight get `grace_seconds` to finish.
    """
    import uvicorn

    config = uvicorn.Config(
        RedactingApp(app), log_config=None, timeout_graceful_shutdown=grace_seconds
    )
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while not server.started:
        if not thread.is_alive():
            raise StartError
        time.sleep(0.01)
    try:
        yield
    finally:
        server.should_exit = True
        thread.join(grace_seconds + 8)


@contextmanager
def flushing_events() -> Iterator[None]:
    """When the block ends, send the states of task runs that Prefect still holds in its queue."""
    from prefect.events.worker import EventsWorker

    try:
        yield
    finally:
        EventsWorker.drain_all(timeout=5)
