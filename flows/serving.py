"""A Prefect server with its UI, and the schedules, in one process tree."""

import asyncio
import logging
import os
import secrets
from collections.abc import Callable
from pathlib import Path
from typing import Any

from bugquarry.settings import Settings
from flows.embedded import listen, prefect_server

SCHEDULES = {"ingest": "10 * * * *", "reproduce": "*/10 * * * *", "release": "0 0 * * *"}
"""In UTC. GH Archive publishes an hour some five minutes after it ends."""
_POLL_SECONDS = 3


def serve(settings: Settings, ready: Callable[[str, Path], None]) -> None:
    """Runs until a signal. `ready` gets the UI's address and the file that holds the login."""
    listener, login_file = listen(settings.port), settings.home / "login"
    folder = settings.home / "prefect" / "serve"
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

        logging.getLogger("prefect.runner").setLevel(logging.WARNING)
        # Pausing on the way out would hide which schedules the operator had paused.
        runner = Runner(name="bugquarry", query_seconds=_POLL_SECONDS, pause_on_shutdown=False)
        ids: list[Any] = [runner.add_deployment(each) for each in deployments()]
        run_deployment(ids[0], timeout=0)
        ready(f"http://127.0.0.1:{settings.port}", login_file)
        asyncio.run(runner.start())


def deployments() -> list[Any]:
    """A run that meets one of its own kind is cancelled, so that none piles up."""
    from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
    from prefect.types.entrypoint import EntrypointType

    from flows import scheduled

    alone = ConcurrencyLimitConfig(limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW)
    return [
        getattr(scheduled, name).to_deployment(
            name, cron=cron, concurrency_limit=alone, entrypoint_type=EntrypointType.MODULE_PATH
        )
        for name, cron in SCHEDULES.items()
    ]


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
