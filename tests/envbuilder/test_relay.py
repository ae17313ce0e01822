"""The relay as a process of its own, and the control's reading of logs. Neither needs Docker."""

import http.client
import json
import os
import socket
import subprocess
import sys
from contextlib import ExitStack
from urllib.parse import urlsplit

import httpx
import pytest

from bugquarry.errors import UsageError
from bugquarry.settings import Settings
from envbuilder.docker.network import mirrors
from envbuilder.docker.network.in_image import probe
from envbuilder.docker.network.in_image.web import SIMPLE_JSON
from tests.stand_ins.index import SECRETS, IndexServer
from tests.stand_ins.server import Response, StandIn
from tests.support import ROOT

WHEEL = "wanted-1.0-py3-none-any.whl"
_SERVE = """import json, os
from envbuilder.docker.network.in_image.relay import Relay
relay = Relay(0, json.loads(os.environ["BUGQUARRY_MIRRORS"]))
print(relay.server_port, flush=True)
relay.serve_forever()"""


@pytest.fixture(autouse=True)
def _no_proxy_of_the_host(monkeypatch):
    for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(name)


@pytest.fixture
def start_relay():
    def start(settings):
        command, variables = [sys.executable, "-c", _SERVE], mirrors.relay_variables(settings)
        process = subprocess.Popen(command, cwd=ROOT, env=variables, stdout=subprocess.PIPE)
        stack.enter_context(process)
        stack.callback(process.kill)
        return mirrors.relayed_variables(settings, int(process.stdout.readline()))

    with ExitStack() as stack:
        yield start


@pytest.fixture
def index():
    with IndexServer(private=True) as server:
        yield server


@pytest.fixture
def installer_variables(index, start_relay):
    """The variables of an installer."""
    addresses = {"python_index": index.address("simple"), "cargo_index": index.address("index")}
    return start_relay(Settings(**addresses))


def get(url, **headers):
    response = httpx.get(url, headers=headers)
    everything = f"{response.headers.raw} {response.content}"
    assert [secret for secret in SECRETS if secret in everything] == []
    return response


def test_pages_and_files_come_through_with_no_secret(index, installer_variables):
    assert [secret for secret in SECRETS if secret in json.dumps(installer_variables)] == []
    page = f"{installer_variables['PIP_INDEX_URL']}/wanted/"
    (file,) = get(page, Accept=SIMPLE_JSON).json()["files"]
    assert file["upload-time"].startswith("2020")
    assert file["url"] in get(page).text
    assert get(httpx.URL(page).join(file["url"])).content == index.files[WHEEL]
    assert get(f"{installer_variables['BUGQUARRY_CARGO_INDEX']}/config.json").json()["dl"]
    assert get(f"{installer_variables['PIP_INDEX_URL']}/absent/").status_code == 404


def test_a_page_in_place_of_a_file_is_not_passed_on(index, installer_variables):
    page = Response(200, f"Log in to {index.root}/".encode(), {"Content-Type": "text/html"})
    index.fault = lambda path, sound: None if path.startswith("/simple") else page
    assert get(f"{installer_variables['PIP_INDEX_URL']}/wanted/{WHEEL}").status_code == 502
    assert get(f"{installer_variables['BUGQUARRY_CARGO_INDEX']}/wa/nt/wanted").status_code == 502


def test_a_cut_download_arrives_as_cut(index, installer_variables):
    cut = Response(200, b"PK", {"Content-Length": 500})
    index.fault = lambda path, sound: cut if path.startswith("/files") else None
    with pytest.raises(httpx.RemoteProtocolError):
        get(f"{installer_variables['PIP_INDEX_URL']}/wanted/{WHEEL}")


def test_the_login_does_not_follow_a_redirect_to_another_host(index, installer_variables):
    with IndexServer() as other:
        moved = Response(302, b"", {"Location": f"{other.url}/files/{WHEEL}"})
        index.fault = lambda path, sound: moved if path.startswith("/moved") else None
        assert (
            get(f"{installer_variables['PIP_INDEX_URL']}/wanted/{WHEEL}").content
            == other.files[WHEEL]
        )
    (request,) = other.requests
    assert (request.path, request.headers["Authorization"]) == (f"/files/{WHEEL}", None)


@pytest.mark.parametrize(
    ("method", "path"),
    [("PUT", "/python/a/"), ("GET", "/python/../api/"), ("GET", "/cargo/../me"), ("GET", "/me")],
)
def test_only_packages_can_be_asked_for(index, installer_variables, method, path):
    connection = http.client.HTTPConnection(urlsplit(installer_variables["PIP_INDEX_URL"]).netloc)
    connection.request(method, path)
    assert connection.getresponse().status >= 400
    connection.close()
    assert index.requests == []


class Proxy(StandIn):
    """Answers plain requests itself, and echoes what is sent through a tunnel."""

    def __init__(self):
        super().__init__()
        self.logins = logins = []

        def tunnel(handler):
            logins.append(handler.headers["Proxy-Authorization"])
            handler.send_response(200)
            handler.end_headers()
            handler.wfile.write(handler.rfile.read(4))

        self._server.RequestHandlerClass.do_CONNECT = tunnel

    def answer(self, request):
        self.logins.append(request.headers["Proxy-Authorization"])
        denied = Response(403, str(request.headers).encode())
        return Response(200, b"a file") if request.path.endswith("/file") else denied


def test_a_proxys_login_is_added_for_the_installer(start_relay, monkeypatch):
    with Proxy() as proxy:
        monkeypatch.setenv("ALL_PROXY", proxy.url.replace("://", "://reader:pa55%2Fw0rd@"))
        relay = start_relay(Settings())["ALL_PROXY"]
        with httpx.Client(proxy=relay) as client:
            assert client.get("http://mirror.invalid/file").text == "a file"
            refusal = client.get("http://mirror.invalid/other")
        with socket.create_connection(("127.0.0.1", urlsplit(relay).port), 30) as connection:
            connection.sendall(b"CONNECT mirror.invalid:443 HTTP/1.1\r\n\r\n")
            assert connection.recv(4096).startswith(b"HTTP/1.1 200")
            connection.sendall(b"ping")
            assert connection.recv(4096) == b"ping"
    assert "pa55" not in relay
    assert (refusal.status_code, refusal.text) == (403, "")
    assert proxy.logins == [f"Basic {SECRETS[-1]}"] * 3


def test_what_cannot_be_relayed_is_refused_unless_it_is_shared_by_name(monkeypatch):
    monkeypatch.setenv("all_proxy", "socks5://me:pa55w0rd@127.0.0.1:9")
    assert mirrors.needs_relay(Settings())
    with pytest.raises(UsageError, match=r"all_proxy is not.*share_mirror_credentials"):
        mirrors.relay_variables(Settings())
    assert not mirrors.needs_relay(Settings(share_mirror_credentials=True))


def test_a_socks_proxy_that_the_relay_does_not_use_stops_nothing(monkeypatch):
    proxy = "http://me:pa55w0rd@127.0.0.1:9"
    monkeypatch.setenv("ALL_PROXY", "socks5://me:pa55w0rd@127.0.0.1:9")
    monkeypatch.setenv("http_proxy", proxy)
    monkeypatch.setenv("https_proxy", proxy)
    found = mirrors.relay_variables(Settings())
    assert (found["http_proxy"], found["https_proxy"]) == (proxy, proxy)
    assert "pa55" not in str(mirrors.relayed_variables(Settings(), 1))


def test_a_mirror_with_no_secret_needs_no_relay():
    assert not mirrors.needs_relay(Settings(python_index="https://mirror.invalid/pypi/simple/"))


@pytest.mark.parametrize(
    "log",
    [
        "error: Failed to download `wanted==1.0`",
        f"Failed to extract archive: {WHEEL}",
        "Because Wanted[extra]==1.0 has an invalid package format, we can conclude",
    ],
)
def test_the_control_fetches_what_a_log_names(index, monkeypatch, tmp_path, log):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("UV_DEFAULT_INDEX", index.address("simple"))
    (check,) = probe.named_wheels(log, "", [])
    assert probe.problem_of(check) is None
    index.fault = lambda path, sound: Response(200, b"PK") if path.startswith("/files") else None
    assert "arrives cut" in probe.problem_of(check)
