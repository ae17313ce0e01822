"""The Prefect server for the flows of one command: that of `serve`, or else one of its own."""

import logging
import secrets
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from bugquarry.progress import reporter
from flows.runtime.server import (
    UI_PATH,
    address_of,
    configure_prefect,
    flushing_events,
    listen,
    prefect_folder,
    prefect_server,
)
from flows.runtime.sharing import SharedServer, find_shared_server, relaying_to

_SILENT = {"PREFECT_SERVER_UI_ENABLED": "false", "PREFECT_LOGGING_TO_API_ENABLED": "false"}
_NO_AUTOMATIONS = {"PREFECT_SERVER_SERVICES_TRIGGERS_ENABLED": "false"}
"""Nobody can define one on a command's own server, and their service builds a second web app."""


@contextmanager
def prefect_for_command(home: Path, work: str) -> Iterator[None]:
    """Give the block's flows a server. Enter this before anything imports Prefect.

    The caller must hold the home's lock for this kind of work.
    """
    logging.disable(logging.CRITICAL)
    with find_shared_server(home / "prefect" / "serve") as shared:
        if shared:
            server = _using_shared_server(shared)
        else:
            server = _using_own_server(prefect_folder(home, work))
        with server, flushing_events():
            yield


@contextmanager
def _using_shared_server(shared: SharedServer) -> Iterator[None]:
    listener = listen(0)
    configure_prefect(shared.folder, address_of(listener), shared.login, _SILENT)
    reporter.get().say(f"This run is shown in the UI at {shared.address}{UI_PATH}/runs")
    with relaying_to(shared, listener):
        yield


@contextmanager
def _using_own_server(folder: Path) -> Iterator[None]:
    listener = listen(0)
    login = f"bugquarry:{secrets.token_hex(16)}"
    configure_prefect(folder, address_of(listener), login, _SILENT | _NO_AUTOMATIONS)
    from prefect import get_client

    from flows.runtime.leftovers import crash_unfinished_runs, free_slots

    # The mark outlasts a command that does not end well, and spares all others the clean-up.
    mark = folder / "in-use"
    with prefect_server(folder, listener):
        if mark.exists():
            with get_client(sync_client=True) as client:
                crash_unfinished_runs(client, {})
                free_slots(client)
        mark.touch()
        yield
        mark.unlink(missing_ok=True)
