"""Running the schedules: with a Prefect server and UI of our own, or for the user's server."""

import asyncio
import os
import secrets
from collections.abc import Callable
from pathlib import Path

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.secrets import SecretUrl
from bugquarry.settings import Settings
from bugquarry.text import shorten
from flows.runtime.server import (
    NO_TELEMETRY,
    UI_PATH,
    address_of,
    configure_prefect,
    flushing_events,
    listen,
    prefect_folder,
    prefect_server,
)
from flows.runtime.sharing import sharing_server


def serve(settings: Settings, ready: Callable[[str, Path], None]) -> None:
    """Run a Prefect server, its UI and the schedules, until a signal comes.

    `ready` is called with the UI's address and the file that holds the login.
    """
    listener = listen(settings.port)
    address = address_of(listener)
    folder = prefect_folder(settings.home, "serve")
    login_file = settings.home / "login"
    login = _write_login(login_file, settings)
    variables = {
        "PREFECT_UI_URL": address + UI_PATH,
        "PREFECT_RUNNER_POLL_FREQUENCY": "3",
        "PREFECT_SERVER_UI_ENABLED": "true",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS": "3",
    }
    configure_prefect(folder, address, login, variables)

    from prefect import get_client
    from prefect.deployments import run_deployment

    from flows.deployments import register
    from flows.health.metrics import metrics_app
    from flows.health.watcher import Watcher
    from flows.runtime.leftovers import free_slots

    watcher = Watcher(settings)
    pages = {"/metrics": metrics_app(watcher)}
    with prefect_server(folder, listener, schedules=True, pages=pages), flushing_events():
        with get_client(sync_client=True) as client:
            free_slots(client)
        runner, deployment_ids = register(with_webhook=bool(settings.webhook_url))
        run_deployment(deployment_ids["ingest"], timeout=0)
        with sharing_server(folder, address, login), watcher.watching():
            ready(address + UI_PATH, login_file)
            asyncio.run(runner.start())


def serve_for_own_server(settings: Settings, ready: Callable[[str], None]) -> None:
    """Run the schedules of the server or Cloud workspace that Prefect's settings name.

    It returns when a signal comes. `ready` is called with the UI's address.
    """
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)

    import httpx
    from prefect.settings import get_current_settings

    from flows.deployments import register
    from flows.health.watcher import Watcher

    prefect = get_current_settings()
    if not (prefect.api.url and prefect.ui_url):
        raise UsageError("No Prefect server is named. Set PREFECT_API_URL, or use `serve`.")
    address = prefect.ui_url
    if not prefect.connected_to_cloud:
        address = address.removesuffix(UI_PATH) + UI_PATH
    address = os.environ.setdefault("PREFECT_UI_URL", address)  # For the runs' own processes.
    try:
        runner, _ = register(with_webhook=bool(settings.webhook_url))
    except httpx.HTTPError as error:
        cause = shorten(" ".join(str(error).split()), 400)
        raise BugquarryError(
            f"The deployments did not reach {SecretUrl(prefect.api.url)} ({cause}). "
            "Check PREFECT_API_URL, and PREFECT_API_KEY or PREFECT_API_AUTH_STRING."
        ) from None
    ready(address)
    with Watcher(settings).watching():
        asyncio.run(runner.start())


def _write_login(file: Path, settings: Settings) -> str:
    """Write the UI's login to a file that only its owner can read, and return it.

    Unless `ui_password` is set, the password is made once and then kept.
    """
    login = ""
    if settings.ui_password:
        login = f"admin:{settings.ui_password.get_secret_value()}"
    elif file.is_file():
        login = file.read_text().strip()
    if not login:
        login = f"admin:{secrets.token_urlsafe(18)}"
    file.unlink(missing_ok=True)
    descriptor = os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600)
    with os.fdopen(descriptor, "w") as stream:
        stream.write(f"{login}\n")
    return login
