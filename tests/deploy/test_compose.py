import shutil
import subprocess
import uuid

import httpx
import pytest

from bugquarry.settings import Settings
from envbuilder.docker.base import base_recipe, ensure_base
from envbuilder.docker.client import DockerClient
from envbuilder.docker.network.mirrors import ca_bundle
from tests.support import NOWHERE, copy_of_the_project, free_port, variables
from tests.ui import Ui, until


@pytest.fixture
def compose(tmp_path):
    """Runs `docker compose`, on a base image with the certificates that this machine trusts."""
    name = f"bugquarry-test-{uuid.uuid4().hex[:8]}"
    settings = Settings()
    docker = DockerClient(settings)
    base = ensure_base(docker, base_recipe(docker).base)
    context = tmp_path / "base"
    context.mkdir()
    shutil.copy(ca_bundle(settings), context / "host.crt")
    steps = "COPY host.crt /usr/local/share/ca-certificates/\nRUN update-ca-certificates"
    (context / "Dockerfile").write_text(f"FROM {base}\n{steps}\n")
    subprocess.run(["docker", "build", "--quiet", "--tag", f"{name}-base", context], check=True)
    folder = copy_of_the_project(tmp_path).path / "deploy"
    given = variables(port=free_port(), ui_password="open-sesame", archive_url=NOWHERE)
    given |= variables(
        base_image=settings.base_image, ca_bundle="/etc/ssl/certs/ca-certificates.crt"
    )
    given |= {"BASE_IMAGE": f"{name}-base", "IMAGE_PREFIX": name, "POSTGRES_PASSWORD": "p@ss/w:rd"}
    (folder / ".env").write_text("".join(f"{key}={value}\n" for key, value in given.items()))
    program = ["docker-compose"] if shutil.which("docker-compose") else ["docker", "compose"]

    def compose(*arguments):
        return subprocess.check_output([*program, "-p", name, *arguments], cwd=folder, text=True)

    compose.ui = Ui(given["BUGQUARRY_PORT"], "admin:open-sesame")
    yield compose
    print(compose("logs", "--tail=60"))
    compose("down", "--volumes", "--rmi", "all")
    subprocess.run(["docker", "rmi", f"{name}-base"], check=True)


@pytest.mark.slow
@pytest.mark.docker
def test_the_stack_comes_up_and_runs_its_flows(compose):
    compose("up", "--detach", "--build")
    ui = compose.ui
    assert httpx.post(f"{ui.api}/deployments/filter").status_code == 401
    until(lambda: len(ui.all("deployments")) == 4)
    assert ui.take_over() == {"ingest", "reproduce", "recheck", "release"}

    def inside(*arguments):
        return compose("exec", "-T", "worker", *arguments)

    unpack = "import pathlib, miners.samples as s; s.unpack_samples(pathlib.Path('/data/samples'))"
    inside("python3", "-c", unpack)
    inside("bugquarry", "mine", "/data/samples/pocketagent", "--pr", "3", "--no-build")
    assert ui.run("reproduce")["message"] == "1 of 1 candidate verified"
    assert ui.run("release")["message"].endswith(": 1 task")
    assert "archive_url" in ui.run("ingest")["message"]
    assert ".env" not in inside("ls", "-a").split()
    inside("bugquarry", "images", "gc", "--all")
