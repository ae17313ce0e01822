"""How `serve` shares its Prefect server with the commands on its home.

Both sides keep files in the server's folder. `address.json` tells commands where the server is.
Each command has a file in `commands/` with the ids of its flow runs, so that `serve` can close
them if the command is killed.
"""

import json
import socket
import threading
import uuid
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import IO, NamedTuple

from bugquarry.liveness import live_file, writer_is_alive
from bugquarry.progress import reporter
from flows.runtime.server import address_of, listen, prefect_server, serving_app

_ADDRESS_FILE = "address.json"
_COMMANDS_FOLDER = "commands"
_TOOK_OVER = "took-over"
"""In a command's file: it has run a server of its own on the database."""
_SWEEP_SECONDS = 5


class SharedServer(NamedTuple):
    """The Prefect server of a running `serve`."""

    folder: Path
    address: str
    login: str
    address_file: IO[str]

    def is_alive(self) -> bool:
        return writer_is_alive(self.address_file)


@contextmanager
def sharing_server(folder: Path, address: str, login: str) -> Iterator[None]:
    """Offer this process's server to commands, and clean up after those that are killed."""
    stopping = threading.Event()

    def sweep() -> None:
        while not stopping.wait(_SWEEP_SECONDS):
            _close_runs_of_dead_commands(folder)

    _close_runs_of_dead_commands(folder)
    threading.Thread(target=sweep, daemon=True).start()
    try:
        with live_file(folder / _ADDRESS_FILE, json.dumps({"address": address, "login": login})):
            yield
    finally:
        stopping.set()


@contextmanager
def find_shared_server(folder: Path) -> Iterator[SharedServer | None]:
    """Yield the server that runs from a folder, or None. A dead server's file is ignored."""
    try:
        file = (folder / _ADDRESS_FILE).open()
    except FileNotFoundError:
        yield None
        return
    with file:
        if writer_is_alive(file):
            fields = json.load(file)
            yield SharedServer(folder, fields["address"], fields["login"], file)
        else:
            yield None


@contextmanager
def relaying_to(server: SharedServer, listener: socket.socket) -> Iterator[None]:
    """Pass all that reaches the listener on to the server. If that stops, take over from it."""
    from prefect.client.orchestration import SyncPrefectClient

    from flows.runtime.leftovers import free_slots
    from flows.runtime.relay import PrefectRelay

    progress = reporter.get()
    command_file = server.folder / _COMMANDS_FOLDER / uuid.uuid4().hex
    with live_file(command_file) as notes, ExitStack() as backup:

        def note(line: str) -> None:
            notes.write(f"{line}\n")

        def start_backup() -> str:
            progress.say("`serve` no longer answers. This run goes on with a server of its own.")
            note(_TOOK_OVER)
            backup_listener = listen(0)
            address = address_of(backup_listener)
            backup.enter_context(prefect_server(server.folder, backup_listener))
            with SyncPrefectClient(f"{address}/api", auth_string=server.login) as client:
                free_slots(client)
            return address

        relay = PrefectRelay(
            server.address,
            server.login,
            serve_is_alive=server.is_alive,
            start_backup=start_backup,
            note_flow_run=note,
        )
        with serving_app(relay.app, listener, grace_seconds=60):
            yield


def _close_runs_of_dead_commands(folder: Path) -> None:
    import httpx

    for path in (folder / _COMMANDS_FOLDER).glob("[!.]*"):
        # The command may just have removed its file. A failed request is made again next time.
        with suppress(FileNotFoundError, httpx.HTTPError), path.open() as file:
            if not writer_is_alive(file) and path.exists():
                _close_runs(file.read().split())
                path.unlink()


def _close_runs(notes: list[str]) -> None:
    from prefect import get_client

    from flows.runtime.leftovers import crash_unfinished_runs, free_slots

    flow_run_ids = [line for line in notes if line != _TOOK_OVER]
    with get_client(sync_client=True) as client:
        if flow_run_ids:
            crash_unfinished_runs(client, {"id": {"any_": flow_run_ids}})
        if _TOOK_OVER in notes:  # The leases of its slots died with it.
            free_slots(client)
