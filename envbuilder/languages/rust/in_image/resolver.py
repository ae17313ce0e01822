"""Locks a workspace's dependencies with a recent Cargo, from the index as it stood on a given day.

Cargo reads the index through a filter on loopback. Its own `--publish-time` would not do: it
cannot take a yanked version, keep a committed lock file, or hold one crate to another day.

This script is sent into the sandbox alone, so it imports only the standard library.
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
from typing import Any, TypedDict
from urllib.parse import unquote, urlsplit

CARGO = "/opt/tools/cargo"
REQUEST_FILE = "request.json"
RESULT_MARKER = "=== result ==="
"""What follows this in the output is the result, and what precedes it is the log."""
MAX_ROUNDS = 60
DOWNLOAD_ATTEMPTS = 3
EXTRA_DAYS = (0, 0, 30, 365, 36500)
"""How late a version may be, at each level of relaxation. From level 1 on, it may be yanked."""

_UNRESOLVED_CRATE = re.compile(
    r"(?:select a version for (?:the requirement )?|package named |name: )`([\w-]+)"
)


class ResolveRequest(TypedDict):
    folders: list[str]
    """The workspaces to lock. One with no lock file starts from that of the first."""
    day: str
    """The last day on which a third-party version may have been published."""
    base_time: str
    """The time before which a release of the project's own crates must have been published."""
    workspace_crates: list[str]


class DatedIndex(ThreadingHTTPServer):
    """A proxy for Cargo's index that hides the versions published after the request's day."""

    request_queue_size = 128

    def __init__(self, resolve_request: ResolveRequest) -> None:
        super().__init__(("127.0.0.1", 0), _IndexHandler)
        self.resolve_request = resolve_request
        self.upstream = os.environ.get("BUGQUARRY_CARGO_INDEX") or _default_index()
        self.locked: set[tuple[str, str]] = set()
        """The versions in the committed lock file, which are offered whatever their date."""
        self.relaxation: Counter[str] = Counter()
        """Each crate's index into `EXTRA_DAYS`."""

    def filter_versions(self, index_file: bytes) -> bytes:
        """Return a crate's index file with only the versions that Cargo may choose."""
        lines = []
        for line in filter(None, index_file.splitlines()):
            version = json.loads(line)
            if version.get("yanked") and self.relaxation[version["name"]]:
                version["yanked"] = False
            if self._is_offered(version):
                lines.append(json.dumps(version))
        return "\n".join(lines).encode()

    def relax(self, log: str) -> bool:
        """Offer more versions of a crate that Cargo failed on. Return False if there are none."""
        for name in _UNRESOLVED_CRATE.findall(log):
            if self.relaxation[name] < len(EXTRA_DAYS) - 1:
                self.relaxation[name] += 1
                return True
        return False

    def _is_offered(self, version: dict[str, Any]) -> bool:
        name = version["name"]
        if name in self.resolve_request["workspace_crates"]:
            # A later release of the project would hold the fix, and so might an undated one.
            published = version.get("pubtime")
            return published is not None and published < self.resolve_request["base_time"]
        if (name, version["vers"]) in self.locked:
            return True
        day = datetime.fromisoformat(self.resolve_request["day"])
        cutoff = day + timedelta(days=EXTRA_DAYS[self.relaxation[name]] + 1)
        return bool(version.get("pubtime", "") < cutoff.isoformat())


class _IndexHandler(BaseHTTPRequestHandler):
    server: DatedIndex

    def do_GET(self) -> None:
        status, body = _download(self.server.upstream.rstrip("/") + self.path)
        if status == 200 and self.path != "/config.json":
            body = self.server.filter_versions(body)
        self.send_response(status)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: object) -> None:
        pass


@cache
def _download(url: str) -> tuple[int, bytes]:
    """Return the status and body to give Cargo for a URL, which may hold a user and a password."""
    parts = urlsplit(url)
    bare_url = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    passwords = urllib.request.HTTPPasswordMgrWithPriorAuth()
    if parts.username:
        user = unquote(parts.username)
        password = unquote(parts.password or "")
        passwords.add_password(None, bare_url, user, password, is_authenticated=True)
    opener = urllib.request.build_opener(urllib.request.HTTPBasicAuthHandler(passwords))
    for _ in range(DOWNLOAD_ATTEMPTS):
        try:
            with opener.open(bare_url, timeout=60) as response:
                return 200, response.read()
        except OSError as error:
            if isinstance(error, urllib.error.HTTPError) and error.code in (403, 404, 410, 451):
                return 404, b""
            last_error = error
    print(f"{parts.path} cannot be fetched: {last_error}", flush=True)
    return 502, b""


def _default_index() -> str:
    """Return the address of Cargo's default index, from the name of its cache folder."""
    home = Path("/tmp/probe")
    probe = [CARGO, "search", "--limit", "0", "cargo"]
    subprocess.run(probe, env=os.environ | {"CARGO_HOME": str(home)}, capture_output=True)
    for folder in home.glob("registry/index/*"):
        return f"https://{folder.name.rpartition('-')[0]}"
    sys.exit("error: Cargo cannot reach its registry")


def _lock(index: DatedIndex, folder: Path) -> str:
    """Complete a workspace's lock file and return its text, or exit with what Cargo lacks."""
    lock_file = folder / "Cargo.lock"
    index.locked = set()
    if lock_file.exists():
        # The image's Python may have no tomllib.
        index.locked = set(re.findall(r'name = "(.+)"\nversion = "(.+)"', lock_file.read_text()))
    address = f"sparse+http://127.0.0.1:{index.server_port}/"
    command = [CARGO, "update", "--workspace", "--config", 'source.crates-io.replace-with="day"']
    command += ["--config", f'source.day.registry="{address}"']
    for _ in range(MAX_ROUNDS):
        update = subprocess.run(command, cwd=folder, capture_output=True, text=True)
        if update.returncode == 0:
            return lock_file.read_text()
        if not index.relax(update.stderr):
            break
    git_source = re.search(r"(?i)unable to update (?!registry)(\S+)", update.stderr)
    if git_source and "github.com/" in git_source[1].lower():
        print(update.stderr, RESULT_MARKER, json.dumps({"git_source": git_source[1]}))
        sys.exit()
    if git_source:
        sys.exit(f"{update.stderr}\nerror: its git repository {git_source[1]} cannot be fetched")
    sys.exit(update.stderr)


def main() -> None:
    """Lock the workspaces of the request file, and print the result as JSON.

    It has their `locks`, or else the address of a `git_source` on GitHub that it lacks.
    """
    request: ResolveRequest = json.loads(Path(REQUEST_FILE).read_text())
    os.environ["no_proxy"] = f"127.0.0.1,{os.environ.get('no_proxy', '')}"
    index = DatedIndex(request)
    threading.Thread(target=index.serve_forever, daemon=True).start()
    locks: list[str] = []
    for folder in map(Path, request["folders"]):
        if locks and not (folder / "Cargo.lock").exists():
            (folder / "Cargo.lock").write_text(locks[0])
        locks.append(_lock(index, folder))
    for name, level in index.relaxation.items():
        kind = "yanked" if level == 1 else "later"
        print(f"Allowed {kind} versions of {name}.")
    print(RESULT_MARKER, json.dumps({"locks": locks}))


if __name__ == "__main__":
    main()
