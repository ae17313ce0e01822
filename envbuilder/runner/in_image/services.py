"""Starting the databases that an image names, on loopback and empty, for one run of tests."""

from __future__ import annotations

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any, Iterator

from envbuilder.runner.in_image import apptainer

SERVICES_VARIABLE = "BUGQUARRY_SERVICES"
_START_SECONDS = 300
_POSTGRES_OPTIONS = "-c fsync=off -c listen_addresses=localhost -c max_connections=200"
_USUAL_SOCKET_FOLDER = "/var/run/postgresql"


class ServiceFailed(Exception):
    """A service did not start. That is never the fault of a patch."""


def declared() -> list[dict[str, Any]]:
    """Return the image's services."""
    services: list[dict[str, Any]] = json.loads(os.environ.get(SERVICES_VARIABLE, "[]"))
    return services


@contextmanager
def running() -> Iterator[None]:
    """Keep the services running until the block ends, and then remove their data."""
    with ExitStack() as stack:
        start(stack)
        yield


def start(stack: ExitStack) -> None:
    """Start the services, and return when they answer. Closing `stack` stops them."""
    for service in declared():
        folder = Path(tempfile.mkdtemp(dir="/tmp"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)
        if service["kind"] == "postgres" and apptainer.IMAGE_VARIABLES.exists():
            print("| PostgreSQL cannot start under Apptainer.", file=sys.stderr)
        elif service["kind"] == "postgres":
            _start_postgres(service, folder, stack)
        else:
            _start_redis(service, folder, stack)


def _start_postgres(service: dict[str, Any], folder: Path, stack: ExitStack) -> None:
    """Each user is a superuser, needs no password, and has a database of that name."""
    programs = max(Path("/usr/lib/postgresql").glob("*/bin"), default=Path("/usr/bin"))
    port = str(service["port"])

    def call(program: str, *arguments: str, stdin: str = "") -> None:
        # It refuses to run as root, and would take the tests' PGDATA or PGUSER for its own.
        command = ["/usr/bin/setpriv", "--reuid=postgres", "--regid=postgres", "--clear-groups"]
        command += ["/usr/bin/env", "-i", f"PGDATA={folder}", f"PGHOST={folder}", f"PGPORT={port}"]
        _call([*command, str(programs / program), *arguments], stdin)

    _call(["/usr/bin/env", "chown", "postgres:", str(folder)])
    call("initdb", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C.UTF-8")
    sockets = [str(folder)]
    if os.access(_USUAL_SOCKET_FOLDER, os.W_OK):
        sockets.append(_USUAL_SOCKET_FOLDER)
    options = f"{_POSTGRES_OPTIONS} -k {','.join(sockets)}"
    call("pg_ctl", "start", "-t", str(_START_SECONDS), "-l", str(folder / "log"), "-o", options)

    def stop() -> None:
        with suppress(ServiceFailed):  # A test may have stopped it.
            call("pg_ctl", "stop", "--mode=immediate")

    stack.callback(stop)
    users = sorted({"root", *service["users"]} - {"postgres"})
    databases = sorted({*users, *service["databases"]} - {"postgres", "template0", "template1"})
    statements = [f'CREATE ROLE "{name}" SUPERUSER LOGIN;' for name in users]
    statements += [f'CREATE DATABASE "{name}";' for name in databases]
    call("psql", "--quiet", stdin="\n".join(statements))


def _start_redis(service: dict[str, Any], folder: Path, stack: ExitStack) -> None:
    command = ["/usr/bin/env", "redis-server", "--port", str(service["port"]), "--save", ""]
    command += ["--bind", "127.0.0.1", "-::1", "--requirepass", service["password"]]
    with (folder / "log").open("w") as log:
        server = subprocess.Popen(
            command, cwd=folder, stdin=subprocess.DEVNULL, stdout=log, stderr=log
        )
    stack.callback(server.wait)
    stack.callback(server.kill)
    deadline = time.monotonic() + _START_SECONDS
    while server.poll() is None and time.monotonic() < deadline:
        with suppress(OSError), socket.create_connection(("127.0.0.1", service["port"])):
            return
        time.sleep(0.02)
    raise ServiceFailed(f"Redis did not start: {(folder / 'log').read_text()}")


def _call(command: list[str], stdin: str = "") -> None:
    done = subprocess.run(command, input=stdin, cwd="/", capture_output=True, text=True)
    if done.returncode:
        raise ServiceFailed(f"PostgreSQL did not start: {done.stdout}{done.stderr}")
