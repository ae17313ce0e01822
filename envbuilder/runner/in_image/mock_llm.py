"""A stand-in model provider on loopback, and the variables that send clients to it.

A test in any language steers it through two files: it writes the replies to give, and reads the
requests that were sent. docs/provider.md has their form.
"""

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

from envbuilder.runner.in_image import mock_llm_formats

FOLDER_VARIABLE = "MODEL_PROVIDER_DIR"
REPLIES, REQUESTS = "replies.json", "requests.jsonl"
_ADDRESSES = {
    "OPENAI_BASE_URL OPENAI_API_BASE": "/v1",
    "AZURE_OPENAI_ENDPOINT AZURE_API_BASE LITELLM_PROXY_API_BASE": "",
    "ANTHROPIC_BASE_URL ANTHROPIC_API_BASE ANTHROPIC_API_URL GOOGLE_GEMINI_BASE_URL": "",
    "GEMINI_API_BASE": "/v1beta",
}
_KEYS = "OPENAI AZURE_OPENAI AZURE ANTHROPIC GEMINI GOOGLE LITELLM_PROXY"


def variables(url: str, folder: str) -> dict[str, str]:
    return {
        **{name: url + path for names, path in _ADDRESSES.items() for name in names.split()},
        **{f"{name}_API_KEY": "sk-placeholder" for name in _KEYS.split()},
        **dict.fromkeys(("OPENAI_API_VERSION", "AZURE_API_VERSION"), "2024-10-21"),
        "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        "MODEL_PROVIDER_URL": url,
        FOLDER_VARIABLE: folder,
    }


class _Handler(BaseHTTPRequestHandler):
    server: _Server

    def do_POST(self) -> None:
        try:
            body = json.loads(self._read() or "{}")
            reply = self.server.next_reply(self.path, body)
            time.sleep(reply.get("delay", 0))
            status, kind, text = mock_llm_formats.answer(self.path, body, reply)
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            problem = f"The stand-in cannot use the request or its scripted reply: {error!r}"
            status, kind, text = mock_llm_formats.answer("", {}, {"status": 400, "error": problem})
        with suppress(OSError):  # The client may have given up waiting.
            self._send(status, kind, text.encode())

    do_GET = do_POST  # noqa: N815

    def _send(self, status: int, kind: str, data: bytes) -> None:
        self.send_response(status)
        self.send_header("Content-Type", kind)
        self.send_header("Content-Length", str(len(data)))
        self.send_header("retry-after-ms", "1")  # A client that retries need not wait.
        self.end_headers()
        self.wfile.write(data)

    def _read(self) -> bytes:
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers["Content-Length"] or 0))
        data = b""
        while size := int(self.rfile.readline(), 16):
            data += self.rfile.read(size + 2)[:size]
        self.rfile.readline()
        return data

    def log_message(self, *_: Any) -> None:
        pass


class _Server(ThreadingHTTPServer):
    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder = Path(tempfile.mkdtemp())
        self.variables = variables(f"http://127.0.0.1:{self.server_port}", str(self.folder))
        self.lock = threading.Lock()

    def next_reply(self, path: str, body: Any) -> dict[str, Any]:
        """Notes the request, and takes the first scripted reply that is meant for it."""
        script = self.folder / REPLIES
        with self.lock:
            with (self.folder / REQUESTS).open("a") as requests:
                requests.write(json.dumps({"path": path, "body": body}) + "\n")
            given = json.loads(script.read_bytes()) if script.exists() else []
            replies = [{"text": each} if isinstance(each, str) else dict(each) for each in given]
            for reply in replies:
                if reply["for"] in path if "for" in reply else mock_llm_formats.generates(path):
                    replies.remove(reply)
                    script.write_text(json.dumps(replies))
                    return reply
        return {}


@contextmanager
def serving() -> Iterator[None]:
    """Meanwhile, this process's children find the stand-in."""
    before = dict(os.environ)
    with _Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        os.environ.update(server.variables)
        try:
            yield
        finally:
            server.shutdown()
            os.environ.clear()
            os.environ.update(before)


def reset() -> None:
    """Between tests: none gets another's replies, or sees its requests."""
    for name in (REPLIES, REQUESTS):
        with suppress(KeyError, FileNotFoundError):
            Path(os.environ[FOLDER_VARIABLE], name).unlink()


def detach(more: dict[str, str]) -> None:
    """Serve in the background, and print the shell commands that set the variables."""
    server = _Server()
    if os.fork():
        pairs = {**server.variables, **more}.items()
        print("export", *(shlex.quote("=".join(pair)) for pair in pairs))
        return
    os.setsid()
    for stream in (sys.stdin, sys.stdout, sys.stderr):
        os.dup2(os.open(os.devnull, os.O_RDWR), stream.fileno())
    server.serve_forever()
