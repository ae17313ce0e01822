"""A Python index and a Cargo index on loopback, with packages made here. It can be made to fail."""

import base64
import hashlib
import io
import json
import tarfile
import zipfile

from tests.stand_ins.server import Response, StandIn

LOGIN = "reader:pa55/w0rd"
PATH_TOKEN = "t0k"
QUERY = "sig=9f8e7d6c5b4a3"
SECRETS = ("pa55", f"/{PATH_TOKEN}/", "9f8e7d6c5b4a3", base64.b64encode(LOGIN.encode()).decode())


def wheel(name):
    info = f"{name}-1.0.dist-info"
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as files:
        files.writestr(f"{name}.py", "")
        files.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        files.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
        files.writestr(f"{info}/RECORD", "")
    return archive.getvalue()


def crate(name):
    archive = io.BytesIO()
    manifest = f'[package]\nname = "{name}"\nversion = "1.0.0"\n'.encode()
    with tarfile.open(fileobj=archive, mode="w:gz") as files:
        for path, content in {"Cargo.toml": manifest, "src/lib.rs": b""}.items():
            entry = tarfile.TarInfo(f"{name}-1.0.0/{path}")
            entry.size = len(content)
            files.addfile(entry, io.BytesIO(content))
    return archive.getvalue()


def _do_head(handler):
    """This index serves no ranges, so a client goes on to fetch the whole file."""
    handler.send_response(200)
    handler.end_headers()


class IndexServer(StandIn):
    """`fault` gets each path and the sound answer, and may return another answer.

    A `private` index wants a login, a token in the path and a signed query. Like real ones, it
    repeats them in links, redirects and error pages.
    """

    def __init__(self, private=False):
        super().__init__()
        self._server.RequestHandlerClass.do_HEAD = _do_head
        self.private = private
        self.fault = lambda path, answer: None
        wheels = ("iniconfig", "pytest", "pip", "setuptools", "wanted")
        self.files = {f"{name}-1.0-py3-none-any.whl": wheel(name) for name in wheels}
        self.files |= {f"{name}-1.0.0.crate": crate(name) for name in ("itoa", "wanted")}
        self.root = f"{self.url}/{PATH_TOKEN}" if private else self.url
        self.query = f"?{QUERY}" if private else ""

    def address(self, folder):
        login = f"{LOGIN.replace('/', '%2F')}@" if self.private else ""
        return f"{self.root}/{folder}{self.query}".replace("://", f"://{login}")

    def answer(self, request):
        path, _, query = request.path.partition("?")
        if self.private:
            given = (request.headers["Authorization"], path.split("/")[1], query)
            if given != (f"Basic {SECRETS[-1]}", PATH_TOKEN, QUERY):
                return Response(401)
            path = path.removeprefix(f"/{PATH_TOKEN}")
        echo = Response(404, f"No {request.path} for {request.headers['Authorization']}".encode())
        sound = self._sound_answer(path) or echo
        return self.fault(path, sound) or sound

    def _sound_answer(self, path):
        folder, name = path.split("/")[1], path.rstrip("/").rpartition("/")[2]
        if folder == "simple" and f"{name}-1.0-py3-none-any.whl" in self.files:
            file = f"{name}-1.0-py3-none-any.whl"
            link = f"{self.root}/moved/{file}{self.query}#sha256={self._digest(file)}"
            page = f'<h1>{self.root}</h1><a href="{link}" data-upload-time="2020-01-01T00:00:00Z">'
            return Response(200, f"{page}{file}</a>".encode(), {"Content-Type": "text/html"})
        if path == "/index/config.json":
            return Response(200, {"dl": self.root + "/files/{crate}-{version}.crate" + self.query})
        if folder == "index" and f"{name}-1.0.0.crate" in self.files:
            entry = {"name": name, "vers": "1.0.0", "deps": [], "features": {}, "yanked": False}
            entry["cksum"] = self._digest(f"{name}-1.0.0.crate")
            return Response(200, json.dumps(entry).encode())
        if folder == "moved":
            return Response(302, b"", {"Location": f"{self.root}/files/{name}{self.query}"})
        return Response(200, self.files[name]) if name in self.files else None

    def _digest(self, file):
        return hashlib.sha256(self.files[file]).hexdigest()
