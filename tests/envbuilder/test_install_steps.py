"""Whose fault a failed install is, with the real uv, Cargo and apt against stand-in mirrors."""

import threading
import uuid

import pytest

from bugquarry.errors import TransientError
from bugquarry.git import Tree
from bugquarry.progress import AttemptLog
from bugquarry.secrets import MirrorUrl
from envbuilder.docker import install_steps, sandbox
from envbuilder.docker.base import base_recipe
from envbuilder.docker.client import DockerClient
from envbuilder.docker.images import ImageBuilder, StepFailed
from envbuilder.docker.network import mirrors
from envbuilder.docker.recipe import Layer
from envbuilder.docker.system_packages import system_layer
from envbuilder.languages.python import layers
from envbuilder.languages.python.resolve import resolve
from envbuilder.languages.python.spec import PythonSpec
from envbuilder.languages.rust import layers as rust
from tests.stand_ins.index import SECRETS, IndexServer
from tests.stand_ins.server import Response

pytestmark = pytest.mark.docker

SPEC = PythonSpec(python="3.11", pythons=["3.11"], day="2025-03-03", roots=[""], local={})
INSTALL = (
    "/opt/tools/bin/uv pip install --quiet --python /opt/python/bin/python --target /opt/x"
    " --exclude-newer 2025-01-01 -r - <<'END'{after}\n{name}==1.0\nEND\n"
)
VENDOR = """cd $(mktemp -d); export CARGO_HOME=$PWD/home
printf '[package]\\nname="a"\\n[lib]\\npath="a"\\n[dependencies]\\n{name}="1"' >Cargo.toml
/opt/tools/cargo vendor --respect-source-config --config 'source.crates-io.replace-with="m"' \\
    --config "source.m.registry='sparse+$BUGQUARRY_CARGO_INDEX/'" /opt/x
"""
MAINTENANCE = Response(200, b"<html>Back soon</html>", {"Content-Type": "text/html"})


@pytest.fixture
def index():
    with IndexServer() as server:
        yield server


@pytest.fixture(autouse=True)
def _no_waiting_between_retries(monkeypatch):
    direct = mirrors.direct_variables
    quick = {"UV_HTTP_RETRIES": "0", "CARGO_NET_RETRY": "0"}
    monkeypatch.setattr(mirrors, "direct_variables", lambda given: direct(given) | quick)


@pytest.fixture
def tree(repository):
    project = '[project]\nname = "a"\nversion = "1"\ndependencies = ["wanted"]\n'
    return Tree(repository.path, repository.commit("Start", {"pyproject.toml": project}))


def builder(docker, index, **more):
    changes = {
        "python_index": MirrorUrl(index.address("simple")),
        "cargo_index": MirrorUrl(index.address("index")),
        "install_network": "host",
    }
    changed = DockerClient(docker.settings.model_copy(update=changes | more))
    return ImageBuilder(changed, uuid.uuid4().hex, None, AttemptLog(""))


def build(images, script, tools=None):
    layer = Layer(name="dependencies", script=f"# {uuid.uuid4()}\n{script}", folders=["/opt/x"])
    return images.build(base_recipe(images.docker).adding(*tools or layers.tools(SPEC), layer))


def install(name="wanted", after=""):
    return INSTALL.format(name=name, after=after)


def asked_for(index, name):
    return sum(name in request.path for request in index.requests)


def cut(path, answer):
    if path.startswith("/files/wanted"):
        return answer._replace(body=answer.body[:100])
    return None


def test_a_step_that_works_runs_once_with_no_control(docker, index):
    build(builder(docker, index), install())
    assert (asked_for(index, "simple/wanted"), asked_for(index, "iniconfig")) == (1, 0)


def test_a_package_that_a_working_index_lacks_is_the_recipes_fault(docker, index):
    with pytest.raises(StepFailed, match="absent"):
        build(builder(docker, index), install("absent"))
    assert asked_for(index, "simple/iniconfig") == 1


@pytest.mark.parametrize(
    "answer",
    [
        Response(404),
        *(pytest.param(Response(n), marks=pytest.mark.system) for n in (400, 401, 403, 503)),
        pytest.param(MAINTENANCE, marks=pytest.mark.system),
    ],
    ids=lambda answer: str(answer.status),
)
def test_a_broken_index_is_our_fault(docker, index, answer):
    index.fault = lambda path, sound: answer
    with pytest.raises(TransientError, match="iniconfig from the Python index"):
        build(builder(docker, index), install())


@pytest.mark.system
@pytest.mark.parametrize(
    "fault",
    [
        cut,
        lambda path, sound: Response(404) if path.startswith("/files/wanted") else None,
        lambda path, sound: Response(503) if path == "/simple/wanted/" else None,
    ],
    ids=["cut file", "lost file", "one page"],
)
def test_one_broken_package_in_a_working_index_is_not_autofixed_away(docker, index, tree, fault):
    index.fault = fault
    images = builder(docker, index)
    with pytest.raises(TransientError, match=r"wanted.* cannot be fetched"):
        resolve(SPEC, tree, images, [])
    assert "autofix" not in [entry.step for entry in images.attempt_log.entries]
    with pytest.raises(TransientError, match=r"wanted.* cannot be fetched"):
        build(images, install())


@pytest.mark.parametrize("after", ["", pytest.param(" || true", marks=pytest.mark.system)])
def test_an_outage_that_ends_just_before_the_control_costs_nothing(docker, index, after):
    index.fault = lambda path, sound: None if asked_for(index, "iniconfig") else Response(404)
    image = build(builder(docker, index), install(after=after))
    with sandbox.offline(docker, image) as box:
        assert box.run("test -f /opt/x/wanted.py", 60).status == 0


@pytest.mark.system
@pytest.mark.parametrize(
    ("slow", "control_seconds"), [("/", 0), ("/files/wanted", 6), ("/simple/wanted", 6)]
)
def test_an_index_that_does_not_deliver_in_time_is_our_fault(
    docker, index, tree, monkeypatch, slow, control_seconds
):
    monkeypatch.setattr(install_steps, "_MIN_CONTROL_SECONDS", control_seconds)
    ended = threading.Event()
    index.fault = lambda path, sound: path.startswith(slow) and ended.wait() and None
    images = builder(docker, index, install_timeout=3)
    try:
        with pytest.raises(TransientError, match="too slow"):
            if "simple" in slow:
                resolve(SPEC, tree, images, [])
            else:
                build(images, install())
    finally:
        ended.set()


@pytest.mark.system
@pytest.mark.parametrize(
    ("name", "fault", "raised"),
    [
        ("wanted", lambda path, sound: Response(503), TransientError),
        ("wanted", lambda path, sound: Response(404) if "files" in path else None, TransientError),
        ("wanted", lambda path, sound: Response(503) if "wa/nt" in path else None, TransientError),
        ("wanted", cut, TransientError),
        ("absent", lambda path, sound: None, StepFailed),
    ],
    ids=["index", "downloads", "one entry", "cut crate", "no such crate"],
)
def test_cargo_has_the_same_control(docker, rust_layers, index, name, fault, raised):
    index.fault = fault
    with pytest.raises(raised, match=f"{name}|itoa"):
        build(builder(docker, index), VENDOR.format(name=name), [rust.tools()])


@pytest.mark.system
def test_apt_has_the_same_control(docker, index, monkeypatch):
    recipe = base_recipe(docker).adding(system_layer(("no-such-package",)))
    with pytest.raises(StepFailed, match="no-such-package"):
        ImageBuilder(docker, "a/b", None, AttemptLog("")).build(recipe)
    index.fault = lambda path, sound: Response(503)
    images = builder(docker, index)
    for name in ("http_proxy", "https_proxy"):
        monkeypatch.setenv(name, index.url)
    with pytest.raises(TransientError, match="from apt's mirror"):
        images.build(recipe)


@pytest.mark.system
def test_a_conda_channel_that_fails_is_our_fault(docker, rust_layers, index):
    images = builder(docker, index, conda_channel=MirrorUrl(index.address("conda")))
    with pytest.raises(TransientError, match="only our tools"):
        images.build(base_recipe(docker).adding(rust.tools(), rust.toolchain("1.84.0")))


@pytest.mark.parametrize("client", ["uv", pytest.param("cargo", marks=pytest.mark.system)], ids=str)
def test_a_private_mirror_works_and_an_install_script_cannot_read_its_secrets(
    docker, client, request
):
    look_around = """env; cat /proc/*/environ /proc/*/cmdline || true
grep -ra '' /run/bugquarry --exclude=ca.pem $BUGQUARRY_CACHE /opt/x"""
    with IndexServer(private=True) as index:
        images = builder(docker, index)
        # Logs are redacted, so what the script saw is read from the image.
        seen = f"({look_around}) >/tmp/seen 2>&1 || true; mv /tmp/seen /opt/x"
        if client == "uv":
            image = build(images, install() + seen)
        else:
            request.getfixturevalue("rust_layers")
            image = build(images, VENDOR.format(name="wanted") + seen, [rust.tools()])
    with sandbox.offline(docker, image) as box:
        found = box.run("ls /opt/x/wanted*; cat /opt/x/seen", 60)
    assert found.status == 0
    assert "PIP_INDEX_URL=http://127.0.0.1:" in found.output
    everything = found.output + str(docker.api.inspect_image(image))
    assert [secret for secret in SECRETS if secret in everything] == []


@pytest.mark.system
def test_a_relayed_installer_can_go_offline(docker, monkeypatch):
    monkeypatch.setenv("https_proxy", "http://me:pa55w0rd@127.0.0.1:9")
    image = base_recipe(docker).tag()
    with sandbox.installer(docker, image) as box:
        for online in (False, True):
            box.set_online(online)
            assert ("eth" in box.run("cat /proc/net/dev", 60).output) == online
