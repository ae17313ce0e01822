"""A recipe with a script beyond Linux's and Dockerfiles' limits, in plain `docker build`."""

import os
import subprocess
import uuid
from hashlib import sha256

import pytest

from envbuilder.docker.base import base_recipe, ensure_base
from envbuilder.docker.recipe import Layer, render
from tests.support import program

pytestmark = [pytest.mark.docker, pytest.mark.slow]


@pytest.mark.parametrize("buildkit", ["0", "1"])
def test_a_large_recipe_builds_and_loses_no_byte(docker, tmp_path, buildkit):
    program_path = program("docker")
    if buildkit == "1" and subprocess.run([program_path, "buildx", "version"]).returncode:
        pytest.skip("it needs Docker's buildx plugin")
    lock = '# A comment\n[[package]]\n  # "é🦀" $HOME \\\n\n' * 5_000
    text = lock + "\\" * 70_000 + " #" * 70_000 + "x" * 140_000 + "\n"
    check = f"sha256sum -c <<<'{sha256(text.encode()).hexdigest()} /text'\n"
    layer = Layer(name="large", script=f"cat >/text <<'END'\n{text}END\n{check}")
    recipe = base_recipe(docker).but(layers=[layer])
    ensure_base(docker, recipe.base)
    (tmp_path / "Dockerfile").write_text(render(recipe))
    tag = f"bugquarry-test/large:{uuid.uuid4().hex}"
    command = [program_path, "build", "--force-rm", "--no-cache", "--tag", tag, tmp_path]
    variables = os.environ | {"DOCKER_BUILDKIT": buildkit}
    done = subprocess.run(command, env=variables, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-1000:]
    docker.api.remove_image(tag)
    assert "/text: OK" in done.stdout + done.stderr
