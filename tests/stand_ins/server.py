"""A real HTTP server on loopback, for a stand-in to answer through."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple


class Request(NamedTuple):
    path: str
    headers: dict
    body: dict | bytes | None
    method: str = "GET"


class Response(NamedTuple):
    status: int
    body: bytes | dict = b""
    headers: dict = {}


HANG_UP = Response(0)
"""The connection is closed with no answer."""


class StandIn:
    """`script` holds answers to give first. A `None` in it lets one request through."""

    def __init__(self):
        self.requests = []
        self.script = []
        stand_in = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self):
                sent = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                payload = stand_in.decode(sent)
                request = Request(self.path, self.headers, payload, self.command)
                stand_in.requests.append(request)
                scripted = stand_in.script.pop(0) if stand_in.script else None
                status, body, headers = scripted or stand_in.answer(request)
                if status == HANG_UP.status:
                    return
                if not isinstance(body, bytes):
                    body = json.dumps(body).encode()
                    headers = {"Content-Type": "application/json"} | headers
                self.send_response(status)
                for name, value in ({"Content-Length": len(body)} | headers).items():
                    self.send_header(name, str(value))
                self.end_headers()
                if self.command != "HEAD":
                    self.wfile.write(body)

            do_POST = do_PUT = do_HEAD = do_DELETE = do_GET  # noqa: N815

            def log_message(self, *_):
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def decode(self, sent):
        return json.loads(sent) if sent else None

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()
