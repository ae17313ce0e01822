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
from flows.runtime.server import NO_TELEMETRY, listen, prefect_folder, prefect_server

_UI_PATH = "/v2"
"""Where a server has Prefect's current UI. Links without it open the old one."""


def serve(settings: Settings, ready: Callable[[str, Path], None]) -> None:
    """Runs until a signal. `ready` gets the UI's address and the file that holds the login."""
    listener, login_file = listen(settings.port), settings.home / "login"
    folder = prefect_folder(settings.home, "serve")
    address = f"http://127.0.0.1:{settings.port}{_UI_PATH}"
    variables = {
        "PREFECT_UI_URL": address,
        "PREFECT_RUNNER_POLL_FREQUENCY": "3",
        "PREFECT_SERVER_UI_ENABLED": "true",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS": "3",
    }
    login = _login(login_file, settings)
    with prefect_server(folder, listener, login, variables, schedules=True):
        from prefect.deployments import run_deployment

        from flows.deployments import register

        runner, ids = register()
        run_deployment(ids["ingest"], timeout=0)
        ready(address, login_file)
        asyncio.run(runner.start())


def serve_for_own_server(ready: Callable[[str], None]) -> None:
    """Run the schedules of the server or Cloud workspace that Prefect's settings name.

    Runs until a signal. `ready` gets the UI's address.
    """
    for name, value in NO_TELEMETRY.items():
        os.environ.setdefault(name, value)

    import httpx
    from prefect.settings import get_current_settings

    from flows.deployments import register

    prefect = get_current_settings()
    if not (prefect.api.url and prefect.ui_url):
        raise UsageError("No Prefect server is named. Set PREFECT_API_URL, or use `serve`.")
    address = prefect.ui_url
    if not prefect.connected_to_cloud:
        address = address.removesuffix(_UI_PATH) + _UI_PATH
    address = os.environ.setdefault("PREFECT_UI_URL", address)  # For the runs' own processes.
    try:
        runner, _ = register()
    except httpx.HTTPError as error:
        cause = shorten(" ".join(str(error).split()), 400)
        raise BugquarryError(
            f"The deployments did not reach {SecretUrl(prefect.api.url)} ({cause}). "
            "Check PREFECT_API_URL, and PREFECT_API_KEY or PREFECT_API_AUTH_STRING."
        ) from None
    ready(address)
    asyncio.run(runner.start())


def _login(file: Path, settings: Settings) -> str:
    """A password is made once, and only its owner can read the file."""
    kept = file.read_text().strip() if file.is_file() else ""
    if settings.ui_password:
        login = f"admin:{settings.ui_password.get_secret_value()}"
    else:
        login = kept or f"admin:{secrets.token_urlsafe(18)}"
    file.unlink(missing_ok=True)
    with os.fdopen(os.open(file, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "w") as stream:
        stream.write(f"{login}\n")
    return login
