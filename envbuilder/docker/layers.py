"""Turning what a script did in a sandbox into an image, by a commit or by importing a layer."""

import io
import json
import re
import tarfile
from datetime import UTC, datetime
from itertools import chain
from typing import Any

from docker.errors import DockerException

from bugquarry.errors import TransientError
from bugquarry.text import resource
from envbuilder.docker.client import DockerClient
from envbuilder.docker.recipe import TESTBED, Layer
from envbuilder.docker.registry import errors_in
from envbuilder.docker.sandbox import SCRATCH, Sandbox, add_file

_FIRST_PODMAN_TO_TAKE_A_CONFIG = (4, 9, 3)
"""From this version on, Podman also reads a commit's instructions as a Dockerfile.

It would drop `$NAME` from a value, so it must get the configuration alone.
"""


def commit(sandbox: Sandbox, parent: str, layer: Layer, tag: str) -> None:
    """Make an image of all that changed in the sandbox, outside its volumes."""
    docker = sandbox.docker
    repository, version = tag.split(":")
    config = _image_config(docker, docker.api.inspect_image(parent), layer)
    changes = None
    if _ignores_commit_config(docker):
        changes = _podman_changes(config)
    # The script has ended, and a rootless engine may be unable to pause.
    docker.api.commit(
        sandbox.container, repository, version, conf=config, changes=changes, pause=False
    )


def _ignores_commit_config(docker: DockerClient) -> bool:
    version = tuple(map(int, re.findall(r"\d+", docker.info["ServerVersion"])))
    return docker.is_podman and version < _FIRST_PODMAN_TO_TAKE_A_CONFIG


def _podman_changes(config: dict[str, Any]) -> str:
    """Return a commit's configuration as instructions, for a Podman that ignores it.

    That Podman drops one pair of quotes around a value, and reads no escapes.
    """
    variables = (entry.split("=", 1) for entry in config["Env"])
    return "\n".join(
        [
            *(f'ENV {name}="{value}"' for name, value in variables),
            "ENTRYPOINT []",
            f"CMD {json.dumps(config['Cmd'])}",
            f"WORKDIR {config['WorkingDir']}",
        ]
    )


def note_files(sandbox: Sandbox, folders: list[str]) -> None:
    """Record what lower layers have put into these folders, so that `import_layer` can tell."""
    if folders:
        _run_changes(sandbox, "note", folders)


def import_layer(sandbox: Sandbox, parent: str, layer: Layer, tag: str) -> None:
    """Load what changed in `layer.folders` since `note_files` as one more layer on `parent`.

    Some storage drivers commit by comparing every file of the image, which takes half a minute
    however small the change. Their engines load an archive without the layers they already have.
    """
    docker = sandbox.docker
    digest = _run_changes(sandbox, "pack", list(layer.folders or ["/"])).split()[-1]
    head = _archive_head(docker, parent, layer, digest, tag)
    rest, _ = docker.api.get_archive(sandbox.container, f"{SCRATCH}/layer.tar")
    cause = errors_in(docker.api.load_image(chain([head], rest)) or ())
    if cause:
        raise DockerException(f"it refused the {layer.name} layer: {cause}")


def _run_changes(sandbox: Sandbox, action: str, folders: list[str]) -> str:
    program = resource("envbuilder.docker.in_image", "changes.py")
    command = ["/usr/bin/python3", "-I", "-S", "-c", program, action, SCRATCH, *folders]
    done = sandbox.execute(command, sandbox.docker.settings.install_timeout)
    if done.status != 0:
        raise TransientError(f"Packing a layer failed: {done.output[-300:]}")
    return done.output


def _archive_head(docker: DockerClient, parent: str, layer: Layer, digest: str, tag: str) -> bytes:
    """Return the start of an archive for `docker load`: all of it but `layer.tar` and its end."""
    below = docker.api.inspect_image(parent)
    present = below["RootFS"]["Layers"]
    image = {
        "architecture": below["Architecture"],
        "os": below["Os"],
        "created": datetime.now(UTC).isoformat(),
        "config": _image_config(docker, below, layer),
        "rootfs": {"type": "layers", "diff_ids": [*present, f"sha256:{digest}"]},
    }
    left_out = [f"{index}.tar" for index in range(len(present))]
    manifest = [{"Config": "image.json", "RepoTags": [tag], "Layers": [*left_out, "layer.tar"]}]
    head = io.BytesIO()
    with tarfile.open(fileobj=head, mode="w") as tar:
        add_file(tar, "image.json", json.dumps(image).encode())
        add_file(tar, "manifest.json", json.dumps(manifest).encode())
        return head.getvalue()  # Closing the archive would add its end.


def _image_config(docker: DockerClient, parent: dict[str, Any], layer: Layer) -> dict[str, Any]:
    """Return the configuration of a layer's image, given what the engine tells of its parent."""
    entries = (parent.get("Config") or {}).get("Env") or []
    inherited = dict(entry.split("=", 1) for entry in entries)
    return {
        "Env": [f"{name}={value}" for name, value in (inherited | layer.variables).items()],
        "Cmd": ["bash"],
        "WorkingDir": TESTBED if layer.needs_checkout else "/",
        "Labels": docker.labels,
    }
