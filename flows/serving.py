"""A Prefect server with its UI, and the schedules, in one process tree."""

import asyncio
import logging
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bugquarry.settings import Settings
from flows.embedded import listen, prefect_folder, prefect_server

SCHEDULES = {
    "ingest": "10 * * * *",
    "reproduce": "*/10 * * * *",
    "recheck": "0 21 * * *",
    "release": "0 0 * * *",
}
"""In UTC. GH Archive publishes an hour some five minutes after it ends."""
_POLL_SECONDS = 3


def serve(settings: Settings, ready: Callable[[str, Path], None]) -> None:
    """Runs until a signal. `ready` gets the UI's address and the file that holds the login."""
    listener, login_file = listen(settings.port), settings.home / "login"
    folder = prefect_folder(settings.home, "serve")
    variables = {
        "PREFECT_SERVER_UI_ENABLED": "true",
        "PREFECT_SERVER_UI_API_URL": "/api",
        "PREFECT_SERVER_UI_STATIC_DIRECTORY": str(folder / "ui"),
        "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
        "PREFECT_SERVER_SERVICES_SCHEDULER_MAX_RUNS": "3",
    }
    login = _login(login_file, settings)
    with prefect_server(folder, listener, login, variables, schedules=True):
        from prefect.deployments import run_deployment
        from prefect.runner import Runner
        from prefect.types.entrypoint import EntrypointType

        from flows import scheduled

        logging.getLogger("prefect.runner").setLevel(logging.WARNING)
        _close_leftovers()
        runner = Runner(name="bugquarry", query_seconds=_POLL_SECONDS, pause_on_shutdown=False)
        ids: dict[str, Any] = {}
        for name, cron in SCHEDULES.items():
            deployment = getattr(scheduled, name).to_deployment(
                name, cron=cron, entrypoint_type=EntrypointType.MODULE_PATH
            )
            ids[name] = runner.add_deployment(deployment)
        run_deployment(ids["ingest"], timeout=0)
        ready(f"http://127.0.0.1:{settings.port}", login_file)
        asyncio.run(runner.start())


def _close_leftovers() -> None:
    """The runs that were going when the last `serve` ended would show as running for ever."""
    from prefect import get_client
    from prefect.client.schemas.filters import FlowRunFilter
    from prefect.states import Crashed

    going = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
    with get_client(sync_client=True) as client:
        for run in client.read_flow_runs(flow_run_filter=FlowRunFilter.model_validate(going)):
            client.set_flow_run_state(run.id, Crashed(message="serve was stopped."), force=True)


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
