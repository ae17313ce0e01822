import subprocess
import sys
import tarfile
from contextlib import suppress

import pytest
from docker.errors import NotFound

from bugquarry.progress import AttemptLog
from envbuilder.docker import sandbox
from envbuilder.docker.base import base_recipe, ensure_base, import_base
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import download_caches, other_homes
from envbuilder.docker.images import ImageBuilder, StepFailed
from envbuilder.docker.recipe import Layer

pytestmark = pytest.mark.docker


@pytest.fixture
def image(docker):
    return ensure_base(docker, base_recipe(docker).base)


@pytest.mark.parametrize(("script", "cap"), [("sleep 600", "time limit"), ("yes", "output limit")])
def test_a_cap_ends_the_container(docker, image, script, cap):
    with sandbox.offline(docker, image) as box:
        done = box.run(script, 1 if cap == "time limit" else 120)
    assert done.status is None
    assert cap in done.output.splitlines()[-1]


def test_a_container_that_docker_is_already_removing_is_gone_with_its_sandbox(docker, image):
    with sandbox.offline(docker, image) as box:

        def states():
            found = docker.api.containers(all=True, filters={"id": box.container})
            return [each["State"] for each in found]

        box.run("cd /opt; seq 5000 | xargs mkdir", 120)  # Slow to remove.
        docker.api.kill(box.container)
        while states() in (["running"], ["exited"]):
            pass
    assert states() == []


def test_a_container_goes_when_the_process_that_started_it_is_killed(docker, image):
    program = f"""
from bugquarry.settings import Settings
from envbuilder.docker import sandbox
from envbuilder.docker.client import DockerClient
with sandbox.offline(DockerClient(Settings(home={str(docker.settings.home)!r})), {image!r}) as box:
    print(box.container, flush=True)
    box.run("sleep 600", 600)
"""
    with subprocess.Popen([sys.executable, "-c", program], stdout=subprocess.PIPE) as process:
        ours = {"id": process.stdout.readline().decode().strip()}
        assert docker.api.containers(filters=ours)
        process.kill()
    with suppress(NotFound):
        docker.api.wait(ours["id"], 120, condition="removed")
    assert not docker.api.containers(all=True, filters=ours)


def test_the_size_of_a_file_is_capped(docker, image):
    with sandbox.offline(docker, image) as box:
        assert box.run(f"truncate -s {sandbox.MAX_FILE_BYTES} /opt/sparse", 60).status == 0
        assert box.run(f"truncate -s {sandbox.MAX_FILE_BYTES + 1} /opt/sparse", 60).status != 0


def test_an_installer_leaves_the_network_and_joins_it_again(docker, image):
    with sandbox.installer(docker, image) as box:
        for online in (True, False, False, True):
            box.set_online(online)
            assert ("eth" in box.run("cat /proc/net/dev", 60).output) == online


def test_a_download_cache_belongs_to_its_home(docker, image):
    cache = f"bugquarry-{docker.owner}-cache"
    for _ in range(2):
        with sandbox.installer(docker, image, cache=cache) as box:
            visits = box.run("cd $BUGQUARRY_CACHE; echo >>visits; wc -l <visits", 60).output
    assert visits == "2\n"
    assert cache in download_caches(docker, other_homes(docker))


def test_memory_is_capped(docker, image):
    if docker.settings.run_without_caps:
        pytest.skip("This engine is used without caps.")
    small = DockerClient(docker.settings.model_copy(update={"memory_mb": 64}))
    with sandbox.offline(small, image) as box:
        assert box.run("python3 -c 'b\"x\" * (16 << 20)'", 60).status == 0
        done = box.run("python3 -c 'b\"x\" * (256 << 20)'", 60)
    assert done.status is None
    assert done.output.endswith("the memory limit of 64 MB")


@pytest.mark.parametrize("importing", [False, True])
def test_a_layer_keeps_its_files_and_variables_and_no_credential(docker, monkeypatch, importing):
    if importing and not docker.commits_slowly:
        pytest.skip("This engine makes every layer by commit.")
    monkeypatch.setenv("HTTPS_PROXY", "http://me:secret@127.0.0.1:9")
    monkeypatch.setattr(docker, "commits_slowly", importing)
    script = f'test -n "$HTTPS_PROXY"; mkdir -p /opt/x; echo {importing} >/opt/x/made'
    odd = '"$HOME" \\ a=b"'
    layer = Layer(name="probe", script=script, folders=["/opt/x"], variables={"KEPT": odd})
    builder = ImageBuilder(docker, "a/b", None, AttemptLog(""))
    tag = builder.build(base_recipe(docker).adding(layer))
    image = docker.api.inspect_image(tag)
    assert "secret" not in str(image)
    config = image["Config"]
    assert {entry.split("=")[0] for entry in config["Env"]} <= {"KEPT", "PATH", "HOME"}
    assert config["Cmd"] == ["bash"]
    assert not config.get("Entrypoint")
    with sandbox.offline(docker, tag) as box:
        seen = box.run('cat /opt/x/made; echo "$KEPT$HTTPS_PROXY${TERM#dumb}"', 60).output
    assert seen == f"{importing}\n{odd}\n"


def test_a_failed_layer_leaves_no_image_and_says_why(docker):
    recipe = base_recipe(docker).adding(Layer(name="bad", script="echo error: no; false"))
    with pytest.raises(StepFailed, match="The bad layer failed: error: no"):
        ImageBuilder(docker, "a/b", None, AttemptLog("")).build(recipe)
    assert not docker.has_image(recipe.tag())


def test_an_imported_base_has_its_tag_and_the_engines_platform(docker, tmp_path):
    tag = f"bugquarry/imported:{docker.owner}"
    with tarfile.open(tmp_path / "base.tar", "w") as tar:
        sandbox.add_file(tar, "file", tag.encode())
    import_base(docker, tmp_path / "base.tar", tag)
    assert docker.platform_of(tag) == docker.platform
    docker.api.remove_image(tag)
