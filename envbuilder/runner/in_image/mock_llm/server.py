"""The HTTP server on loopback, and the variables that send model clients to it."""

from __future__ import annotations

import json
import os
import shlex
import sys
import tempfile
import threading
import time
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, Iterator

from envbuilder.runner.in_image.mock_llm import FOLDER_VARIABLE, REPLIES, REQUESTS, routes
from envbuilder.runner.in_image.mock_llm.message import Json

_BASE_URL_PATHS = {
    "OPENAI_BASE_URL": "/v1",
    "OPENAI_API_BASE": "/v1",
    "AZURE_OPENAI_ENDPOINT": "",
    "AZURE_API_BASE": "",
    "LITELLM_PROXY_API_BASE": "",
    "ANTHROPIC_BASE_URL": "",
    "ANTHROPIC_API_BASE": "",
    "ANTHROPIC_API_URL": "",
    "GOOGLE_GEMINI_BASE_URL": "",
    "GEMINI_API_BASE": "/v1beta",
}
_PROVIDERS = ("OPENAI", "AZURE_OPENAI", "AZURE", "ANTHROPIC", "GEMINI", "GOOGLE", "LITELLM_PROXY")
_AZURE_API_VERSION = "2024-10-21"


@contextmanager
def serving() -> Iterator[None]:
    """Serve until the block ends. Meanwhile, this process's children have the variables."""
    before = dict(os.environ)
    with _MockServer() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        os.environ.update(server.client_variables())
        try:
            yield
        finally:
            server.shutdown()
            os.environ.clear()
            os.environ.update(before)


def detach(more_variables: dict[str, str]) -> None:
    """Serve in the background, and print the shell command that sets the variables."""
    server = _MockServer()
    if os.fork():
        variables = {**server.client_variables(), **more_variables}
        print("export", *(shlex.quote(f"{name}={value}") for name, value in variables.items()))
        return
    os.setsid()
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream.fileno())
    server.serve_forever()


class _MockServer(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _MockHandler)
        self.folder = Path(tempfile.mkdtemp())
        self.lock = threading.Lock()

    def client_variables(self) -> dict[str, str]:
        """Return the variables that send the usual clients here, with placeholder keys."""
        url = f"http://127.0.0.1:{self.server_port}"
        return {
            **{name: url + path for name, path in _BASE_URL_PATHS.items()},
            **{f"{name}_API_KEY": "sk-placeholder" for name in _PROVIDERS},
            "OPENAI_API_VERSION": _AZURE_API_VERSION,
            "AZURE_API_VERSION": _AZURE_API_VERSION,
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
            "MODEL_PROVIDER_URL": url,
            FOLDER_VARIABLE: str(self.folder),
        }

    def take_reply(self, path: str, body: Json) -> Json:
        """Record a request, and take the first scripted reply that is meant for it, if any."""
        script = self.folder / REPLIES
        with self.lock:
            with (self.folder / REQUESTS).open("a") as requests:
                requests.write(json.dumps({"path": path, "body": body}) + "\n")
            if not script.exists():
                return {}
            replies = [_as_reply(entry) for entry in json.loads(script.read_bytes())]
            for reply in replies:
                if _is_meant_for(reply, path):
                    replies.remove(reply)
                    script.write_text(json.dumps(replies))
                    return reply
        return {}


def _as_reply(entry: str | Json) -> Json:
    if isinstance(entry, str):
        return {"text": entry}
    return dict(entry)


def _is_meant_for(reply: Json, path: str) -> bool:
    if "for" in reply:
        return reply["for"] in path
    return routes.generates_text(path)


class _MockHandler(BaseHTTPRequestHandler):
    server: _MockServer

    def do_POST(self) -> None:
        try:
            body = json.loads(self._read_body() or "{}")
            reply = self.server.take_reply(self.path, body)
            time.sleep(reply.get("delay", 0))
            response = routes.respond(self.path, body, reply)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            problem = f"The mock server cannot use the request or its scripted reply: {error!r}"
            response = routes.error_response(400, problem)
        with suppress(OSError):  # The client may have given up waiting.
            self._send(response)

    do_GET = do_POST  # noqa: N815

    def _send(self, response: routes.MockResponse) -> None:
        data = response.text.encode()
        self.send_response(response.status)
        self.send_header("Content-Type", response.content_type)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "1")  # A client that retries need not wait.
        self.end_headers()
        self.wfile.write(data)

    def _read_body(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return data

    def log_message(self, *_: Any) -> None:
        pass
