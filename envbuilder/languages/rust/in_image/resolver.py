"""Has a recent Cargo lock each folder's dependencies, from the index as it stood on a given day.

Cargo reads the index through a filter on loopback. Its own `--publish-time` would not do: it
cannot take a yanked version, keep a committed lock file, or hold one crate to another day.
"""

import json
import os
import re
import subprocess
import sys
import threading
import urllib.error
import urllib.request
from collections import Counter
from datetime import datetime, timedelta
from functools import cache
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import unquote, urlsplit

CARGO = "/opt/tools/cargo"
MAX_ROUNDS = 60
# A crate that cannot be chosen gets its yanked versions back, and then later ones.
LATER_DAYS = (0, 0, 30, 365, 36500)
_STUCK = re.compile(
    r"(?:select a version for (?:the requirement )?|package named |name: )`([\w-]+)"
)


class Index(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, order: dict[str, Any]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.order = order
        self.upstream = os.environ.get("BUGQUARRY_CARGO_INDEX") or _cargos_own_index()
        self.locked: set[tuple[str, str]] = set()
        self.eased: Counter[str] = Counter()

    def admit(self, entry: dict[str, Any]) -> bool:
        name = entry["name"]
        entry["yanked"] = entry.get("yanked") and not self.eased[name]
        if name in self.order["own"]:  # A later release of the project would hold the fix.
            return bool(entry.get("pubtime", "9") < self.order["base_time"])
        cutoff = datetime.fromisoformat(self.order["day"]) + timedelta(
            LATER_DAYS[self.eased[name]] + 1
        )
        return (name, entry["vers"]) in self.locked or entry.get("pubtime", "") < cutoff.isoformat()

    def ease(self, log: str) -> bool:
        names = [name for name in _STUCK.findall(log) if self.eased[name] < len(LATER_DAYS) - 1]
        self.eased.update(names[:1])
        return bool(names)


class _Handler(BaseHTTPRequestHandler):
    server: Index

    def do_GET(self) -> None:
        status, body = _download(self.server.upstream.rstrip("/") + self.path)
        if status == 200 and self.path != "/config.json":
            entries = map(json.loads, filter(None, body.splitlines()))
            body = "\n".join(map(json.dumps, filter(self.server.admit, entries))).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


@cache
def _download(url: str) -> tuple[int, bytes]:
    parts = urlsplit(url)
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2])
    passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
    if parts.username:
        user, password = unquote(parts.username), unquote(parts.password or "")
        passwords.add_password(None, bare.geturl(), user, password, is_authenticated=True)
    opener = urllib.request.build_opener(urllib.request.HTTPBasicAuthHandler(passwords))
    for _ in range(3):
        try:
            with opener.open(bare.geturl(), timeout=60) as response:
                return 200, response.read()
        except OSError as error:
            if isinstance(error, urllib.error.HTTPError) and error.code in (403, 404, 410, 451):
                return 404, b""
            cause = error
    print(f"{parts.path} cannot be fetched: {cause}", flush=True)
    return 502, b""


def _cargos_own_index() -> str:
    """Cargo names its folder for a registry after that registry's host."""
    home = Path("/tmp/probe")
    probe = [CARGO, "search", "--limit", "0", "cargo"]
    subprocess.run(probe, env=os.environ | {"CARGO_HOME": str(home)}, capture_output=True)
    for folder in home.glob("registry/index/*"):
        return f"https://{folder.name.rpartition('-')[0]}"
    sys.exit("error: Cargo cannot reach its registry")


def _lock(index: Index, folder: Path) -> str:
    file = folder / "Cargo.lock"
    start = file.read_text() if file.exists() else ""
    index.locked = set(re.findall(r'name = "(.+)"\nversion = "(.+)"', start))
    address = f"sparse+http://127.0.0.1:{index.server_port}/"
    command = [CARGO, "update", "--workspace", "--config", 'source.crates-io.replace-with="day"']
    command += ["--config", f'source.day.registry="{address}"']
    for _ in range(MAX_ROUNDS):
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if done.returncode == 0:
            return file.read_text()
        if not index.ease(done.stderr):
            break
    if remote := re.search(r"(?i)unable to update (?!registry)(\S+)", done.stderr):
        sys.exit(f"{done.stderr}\nerror: its git repository {remote[1]} cannot be fetched")
    sys.exit(done.stderr)


def main() -> None:
    order = json.loads(Path("order.json").read_text())
    os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy', '')}"
    index = Index(order)
    threading.Thread(target=index.serve_forever, daemon=True).start()
    locks: list[str] = []
    for folder in map(Path, order["folders"]):
        if locks and not (folder / "Cargo.lock").exists():
            (folder / "Cargo.lock").write_text(locks[0])
        locks.append(_lock(index, folder))
    for name, steps in index.eased.items():
        print(f"Allowed {'yanked' if steps == 1 else 'later'} versions of {name}.")
    print(order["result"], json.dumps(locks))


if __name__ == "__main__":
    main()
