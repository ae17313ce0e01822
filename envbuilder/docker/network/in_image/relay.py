"""Serves the operator's mirrors and proxy on loopback, so that an installer needs no secret.

It only reads. It rewrites index pages with links to itself, and passes on neither an error page
nor a redirect, as any of them may quote a secret.
"""

import json
import os
import re
import select
import socket
import sys
from contextlib import suppress
from html import escape
from http.client import HTTPException, HTTPResponse
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any
from urllib.parse import quote, unquote, urlsplit
from urllib.request import getproxies

from envbuilder.docker.network.in_image import web

FIRST_PORT = 28417
"""Download caches are kept by an index's address, so the port is the same whenever it is free."""
_FILE_FIELDS = ("filename", "hashes", "requires-python", "upload-time", "size", "core-metadata")
_REQUEST_HEADERS = ("Range", "If-Range", "If-None-Match", "If-Modified-Since", "Cache-Control")
_RESPONSE_HEADERS = (
    *("Content-Type", "Content-Length", "Content-Range", "Content-Encoding", "Accept-Ranges"),
    *("ETag", "Last-Modified", "Cache-Control"),
)
_NAME = r"\w[\w.-]*"


class Relay(ThreadingHTTPServer):
    """Serves each mirror under its name: `/python`, `/cargo`, `/conda` and `/debian`."""

    request_queue_size = 128

    def __init__(self, port: int, mirrors: dict[str, str]) -> None:
        super().__init__(("127.0.0.1", port), _RelayHandler)
        self.mirrors = {name: web.Mirror(url) for name, url in mirrors.items()}
        self.links: dict[tuple[str, str], str] = {}
        """The real URL of each Python file, by its project and its name."""

    def python_files(self, project: str) -> list[dict[str, Any]]:
        """Return a project's files, with links that lead here."""
        shown = []
        for file in self.mirrors["python"].python_files(project):
            self.links[project, file["filename"]] = file["url"]
            fields = {name: file[name] for name in _FILE_FIELDS if file.get(name) is not None}
            link = f"/python/{project}/{quote(file['filename'])}"
            shown.append(fields | {"url": link, "yanked": bool(file.get("yanked"))})
        return shown


class _RelayHandler(BaseHTTPRequestHandler):
    server: Relay
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self) -> None:
        self.answered = False
        try:
            self._route()
        except (OSError, HTTPException, ValueError, KeyError, TypeError) as error:
            if self.answered:  # The client must see that the file was cut.
                self.close_connection = True
            elif isinstance(error, web.StatusError):
                self._reply(error.status)
            else:
                self._reply(502)

    do_HEAD = do_GET  # noqa: N815

    def _route(self) -> None:
        if self.path.startswith("http://"):
            self._forward_to_proxy()
            return
        _, name, path = self.path.split("/", 2)
        if name not in self.server.mirrors:
            self._reply(404)
        elif name == "python":
            self._serve_python(path)
        elif name == "cargo":
            self._serve_cargo(path)
        elif re.fullmatch(r"(\w[\w.+~:-]*/)*\w[\w.+~:!=-]*", unquote(path)):
            self._forward_file(name, f"./{path}")
        else:
            self._reply(404)

    def _serve_python(self, path: str) -> None:
        project, _, filename = unquote(path).partition("/")
        if not re.fullmatch(_NAME, project):
            self._reply(404)
        elif filename:
            self._serve_python_file(project, filename)
        elif web.SIMPLE_JSON in self.headers.get("Accept", ""):
            files = self.server.python_files(project)
            page = {"meta": {"api-version": "1.0"}, "name": project, "files": files}
            self._reply(200, json.dumps(page), web.SIMPLE_JSON)
        else:
            links = [_html_link(file) for file in self.server.python_files(project)]
            self._reply(200, "".join(links), "text/html")

    def _serve_python_file(self, project: str, filename: str) -> None:
        archive = filename.removesuffix(".metadata")
        if (project, archive) not in self.server.links:
            self.server.python_files(project)
        if (project, archive) not in self.server.links:
            raise web.StatusError(404)
        path, mark, query = self.server.links[project, archive].partition("?")
        self._forward_file("python", path + filename.removeprefix(archive) + mark + query)

    def _serve_cargo(self, path: str) -> None:
        mirror = self.server.mirrors["cargo"]
        download = re.fullmatch(r"-/(\w+)/([\w-]+)/(\d[\w.+-]*)/download", unquote(path))
        entry = re.fullmatch(r"(?:[\w-]{1,2}/){1,2}([\w-]+)", path)
        if path == "config.json":
            here = f"http://127.0.0.1:{self.server.server_port}/cargo"
            template = here + "/-/{sha256-checksum}/{crate}/{version}/download"
            self._reply(200, json.dumps({"dl": template}))
        elif download:
            checksum, name, version = download.groups()
            self._forward_file("cargo", mirror.crate_url(name, version, checksum))
        elif entry:
            lines = [json.dumps(record) for record in mirror.crate_versions(entry[1])]
            self._reply(200, "\n".join(lines))
        else:
            self._reply(404)

    def _forward_file(self, mirror: str, url: str) -> None:
        headers = {name: self.headers[name] for name in _REQUEST_HEADERS if name in self.headers}
        with self.server.mirrors[mirror].open(url, self.command, headers) as response:
            if "html" in response.headers.get("Content-Type", ""):  # A login or maintenance page.
                raise web.StatusError(502)
            self._forward_response(response, _RESPONSE_HEADERS)

    def _forward_to_proxy(self) -> None:
        if "http" not in getproxies():
            raise web.StatusError(403)
        names = (*_REQUEST_HEADERS, "Accept", "User-Agent", "Authorization")
        headers = {name: self.headers[name] for name in names if name in self.headers}
        with web.open_once(self.path, self.command, headers) as response:
            if response.status >= 400:
                raise web.StatusError(response.status)
            self._forward_response(response, (*_RESPONSE_HEADERS, "Location"))

    def do_CONNECT(self) -> None:
        """Open a tunnel through the operator's proxy, with its login."""
        self.close_connection = True
        proxy = urlsplit(getproxies().get("https", ""))
        if not proxy.hostname or not re.fullmatch(r"[\w.:\[\]-]+", self.path):
            self._reply(403)
            return
        request = f"CONNECT {self.path} HTTP/1.1\r\nHost: {self.path}\r\n"
        if proxy.username:
            request += f"Proxy-Authorization: {web.basic_login(proxy)}\r\n"
        address = (proxy.hostname, proxy.port or 80)
        with (
            suppress(OSError, HTTPException),
            socket.create_connection(address, web.TIMEOUT) as upstream,
        ):
            upstream.sendall(f"{request}\r\n".encode())
            answer = HTTPResponse(upstream, method="CONNECT")
            answer.begin()
            self.send_response(answer.status)
            self.end_headers()
            if answer.status == 200:
                _tunnel(self.connection, upstream)

    def _forward_response(self, response: HTTPResponse, headers: tuple[str, ...]) -> None:
        has_body = self.command != "HEAD" and response.status not in (204, 304)
        length = response.headers.get("Content-Length")
        chunked = has_body and length is None
        self.answered = True
        self.send_response(response.status)
        for name in headers:
            if name in response.headers:
                self.send_header(name, response.headers[name])
        if chunked:
            self.send_header("Transfer-Encoding", "chunked")
        self.end_headers()
        if not has_body:
            return
        chunks = iter(lambda: response.read(1 << 16), b"")
        if chunked:
            for chunk in chunks:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(chunk), chunk))
            self.wfile.write(b"0\r\n\r\n")
            return
        sent = 0
        for chunk in chunks:
            self.wfile.write(chunk)
            sent += len(chunk)
        if str(sent) != length:  # The client must see that the file was cut.
            self.close_connection = True

    def _reply(self, status: int, text: str = "", kind: str = "text/plain") -> None:
        body = text.encode()
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def _html_link(file: dict[str, Any]) -> str:
    url = file["url"]
    digest = file["hashes"].get("sha256")
    if digest:
        url += f"#sha256={digest}"
    attributes = {
        "href": url,
        "data-requires-python": file.get("requires-python"),
        "data-upload-time": file.get("upload-time"),
        "data-yanked": "yanked" if file["yanked"] else None,
    }
    written = " ".join(f'{name}="{escape(value)}"' for name, value in attributes.items() if value)
    return f"<a {written}>{escape(file['filename'])}</a>\n"


def _tunnel(client: socket.socket, upstream: socket.socket) -> None:
    """Copy bytes both ways until one side closes."""
    other_side = {client: upstream, upstream: client}
    while True:
        readable, _, _ = select.select([client, upstream], [], [])
        for source in readable:
            data = source.recv(1 << 16)
            if not data:
                return
            other_side[source].sendall(data)


def listen(mirrors: dict[str, str]) -> Relay:
    """Return a relay on the first free port from `FIRST_PORT` on, or else on any."""
    for port in range(FIRST_PORT, FIRST_PORT + 64):
        with suppress(OSError):
            return Relay(port, mirrors)
    return Relay(0, mirrors)


def main() -> None:
    """Print the port, and serve in the background."""
    relay = listen(json.loads(os.environ["BUGQUARRY_MIRRORS"]))
    print(relay.server_port, flush=True)
    if os.fork():
        sys.exit()
    for stream in (0, 1, 2):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream)
    relay.serve_forever()


if __name__ == "__main__":
    main()
