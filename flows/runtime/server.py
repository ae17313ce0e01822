"""A Prefect server inside this process: on loopback, behind a password, and gone when we are."""

import logging
import os
import secrets
import socket
import threading
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from bugquarry.errors import BugquarryError
from flows.runtime.redacting import RedactingApp

NO_TELEMETRY = {
    "DO_NOT_TRACK": "1",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}
_SETTINGS = NO_TELEMETRY | {
    "PREFECT_API_BLOCKS_REGISTER_ON_START": "false",
    "PREFECT_CLIENT_SERVER_VERSION_CHECK_ENABLED": "false",
    "PREFECT_RESULTS_PERSIST_BY_DEFAULT": "false",
}


def prefect_folder(home: Path, name: str) -> Path:
    """Return a folder for a server's database. Only the home's owner can read any of them."""
    private = home / "prefect"
    private.mkdir(parents=True, exist_ok=True)
    private.chmod(0o700)
    return private / name


@contextmanager
def embedded_prefect(folder: Path) -> Iterator[None]:
    """A silent server, for the flows of one command."""
    logging.disable(logging.CRITICAL)
    silent = {"PREFECT_SERVER_UI_ENABLED": "false", "PREFECT_LOGGING_TO_API_ENABLED": "false"}
    with prefect_server(folder, listen(0), f"bugquarry:{secrets.token_hex(16)}", silent):
        yield


def listen(port: int) -> socket.socket:
    try:
        return socket.create_server(("127.0.0.1", port))
    except OSError as error:
        cause = os.strerror(error.errno or 0)
        raise BugquarryError(f"Port {port} cannot be used: {cause}. Choose a --port.") from None


@contextmanager
def prefect_server(
    folder: Path,
    listener: socket.socket,
    login: str,
    variables: Mapping[str, str],
    *,
    schedules: bool = False,
) -> Iterator[None]:
    """Enter this before anything imports Prefect, which reads its settings on import.

    The user's own Prefect profile and variables are set aside: they may point at a real server.
    """
    folder.mkdir(0o700, parents=True, exist_ok=True)
    for name in [name for name in os.environ if name.startswith("PREFECT_")]:
        del os.environ[name]
    os.environ |= _SETTINGS | {
        **variables,
        "PREFECT_HOME": str(folder),
        "PREFECT_API_URL": f"http://127.0.0.1:{listener.getsockname()[1]}/api",
        "PREFECT_API_AUTH_STRING": login,
        "PREFECT_SERVER_API_AUTH_STRING": login,
    }
    for name in ("no_proxy", "NO_PROXY"):
        exempt = os.getenv(name) or os.getenv(name.swapcase())
        os.environ[name] = f"{exempt},127.0.0.1" if exempt else "127.0.0.1"

    import uvicorn
    from prefect.events.worker import EventsWorker
    from prefect.server.api.server import create_app

    app = RedactingApp(create_app(ephemeral=not schedules))
    config = uvicorn.Config(app, log_config=None, timeout_graceful_shutdown=2)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while not server.started:
        if not thread.is_alive():
            remedy = "It holds only the history of runs: delete it, and run again."
            raise BugquarryError(f"Prefect cannot start from {folder}. {remedy}")
        time.sleep(0.05)
    try:
        yield
    finally:
        EventsWorker.drain_all(timeout=5)
        server.should_exit = True
        thread.join(10)
