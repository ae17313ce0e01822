"""The base image under all others: pulled, or bootstrapped from the host's package mirror.

A recipe names the base that it was really built on, and is rebuilt on no other.
"""

import json
import os
import platform
import shutil
import subprocess
import threading
from pathlib import Path
from tempfile import TemporaryDirectory

from bugquarry.errors import DockerError
from bugquarry.progress import reporter
from bugquarry.secrets import redact
from bugquarry.settings import BOOTSTRAP
from bugquarry.templates import render
from envbuilder.docker import registry
from envbuilder.docker.client import DockerClient
from envbuilder.docker.recipe import Recipe, architecture_of
from envbuilder.docker.system_packages import system_layer

DEFAULT_BASE = "library/debian:bookworm-slim"
_AMBIGUOUS_BASE = "debian:bookworm-slim"
"""Version 0.1.0 gave this name to a bootstrapped base too. Later recipes never use it."""
_BOOTSTRAPPED = "bugquarry/bootstrap"
BASE_PACKAGES = (
    "build-essential",
    "ca-certificates",
    "git",
    "pkg-config",
    "python3",
    "python3-pip",
)
_ARCHITECTURES = {"x86_64": "amd64", "aarch64": "arm64"}
"""Docker's names, where they are not the kernel's."""
_REMEDY = "Load a Debian image with `docker load`, and name it in BUGQUARRY_BASE_IMAGE."

_choosing = threading.Lock()
_default_is_available: bool | None = None
"""It is found out once in a process, so that a run keeps to one base."""


class _BaseUnavailable(DockerError):
    """The engine does not have a base image for its platform, and cannot pull it."""


def base_recipe(docker: DockerClient) -> Recipe:
    """Return the recipe that every new environment on this engine starts from."""
    layer = system_layer(BASE_PACKAGES, name="base")
    return Recipe(base=_chosen_base(docker), platform=docker.platform, layers=(layer,))


def _chosen_base(docker: DockerClient) -> str:
    """Return the base that the settings name; else the default, or failing that a bootstrap."""
    global _default_is_available
    settings = docker.settings
    if settings.base_image == BOOTSTRAP:
        return bootstrapped_tag()
    if settings.base_image == _AMBIGUOUS_BASE:
        return DEFAULT_BASE
    if settings.base_image:
        return settings.base_image
    with _choosing:
        if _default_is_available is None:
            _default_is_available = _try_to_pull_default(docker)
    if _default_is_available:
        return DEFAULT_BASE
    return bootstrapped_tag()


def _try_to_pull_default(docker: DockerClient) -> bool:
    try:
        _pull(docker, DEFAULT_BASE)
    except _BaseUnavailable as error:
        if not can_bootstrap():
            raise DockerError(f"{error} {_REMEDY}") from None
        reporter.get().say(f"{error} New environments start from {bootstrapped_tag()} instead.")
        return False
    return True


def ensure_base(docker: DockerClient, wanted: str) -> str:
    """Pull or bootstrap the base that a recipe names, and return its tag."""
    if wanted.startswith(f"{_BOOTSTRAPPED}:"):
        return _ensure_bootstrapped(docker, wanted)
    if wanted == _AMBIGUOUS_BASE:
        return _ensure_ambiguous(docker)
    try:
        return _pull(docker, wanted)
    except _BaseUnavailable as error:
        remedy = "Check its name and `docker login`, or load it with `docker load`."
        raise DockerError(f"{error} {remedy}") from None


def _ensure_ambiguous(docker: DockerClient) -> str:
    """Return the base for a recipe of version 0.1.0, which may have been pulled or bootstrapped.

    Unless the settings ask for a bootstrap, only one of the very same Debian release may be used.
    """
    if docker.settings.base_image == BOOTSTRAP:
        return _ensure_bootstrapped(docker, bootstrapped_tag())
    try:
        return _pull(docker, _AMBIGUOUS_BASE)
    except _BaseUnavailable as error:
        same_system = f"{_BOOTSTRAPPED}:debian-bookworm"
        named = docker.settings.base_image in (_AMBIGUOUS_BASE, DEFAULT_BASE)
        if named or not can_bootstrap() or bootstrapped_tag() != same_system:
            remedy = f"If the task was built on a bootstrapped base, set base_image to {BOOTSTRAP}."
            raise DockerError(f"{error} Load it with `docker load`. {remedy}") from None
        reporter.get().say(
            f"{error} This older recipe gives that name to {same_system} too, so that is used."
        )
        return _ensure_bootstrapped(docker, same_system)


def _pull(docker: DockerClient, name: str) -> str:
    """Return the name, once the engine has that image for its own platform."""
    if _is_native(docker, name):
        return name
    reporter.get().say(f"Pulling {name}")
    failure = ""
    try:
        registry.pull(docker, name)
    except registry.NotPulled as error:
        failure = f" ({error})"
    if not docker.has_image(name):
        raise _BaseUnavailable(f"The base image {name} cannot be pulled{failure}.")
    if not _is_native(docker, name):
        raise _BaseUnavailable(
            f"The base image {name} is for {docker.platform_of(name)}, "
            f"and cannot be pulled for this engine's {docker.platform}{failure}."
        )
    return name


def _is_native(docker: DockerClient, name: str) -> bool:
    return docker.has_image(name) and docker.platform_of(name) == docker.platform


def can_bootstrap() -> bool:
    """Return whether this host can make a base image from its own package mirror."""
    return shutil.which("apt-get") is not None


def bootstrapped_tag() -> str:
    """Return the name of the base that this host bootstraps. It says which system that is."""
    if not can_bootstrap():
        raise DockerError(f"Bootstrapping a base image needs a Debian or Ubuntu host. {_REMEDY}")
    return f"{_BOOTSTRAPPED}:{platform.freedesktop_os_release()['ID']}-{_suite()}"


def _suite() -> str:
    """Return the code name of the host's release, such as `bookworm`."""
    return platform.freedesktop_os_release().get("VERSION_CODENAME", "stable")


def _ensure_bootstrapped(docker: DockerClient, tag: str) -> str:
    with docker.lock(tag):
        if _is_native(docker, tag):
            return tag
        if not can_bootstrap() or tag != bootstrapped_tag():
            system = tag.partition(":")[2].replace("-", " ")
            raise DockerError(
                f"The recipe's base is {tag}, and only a host that runs {system} can bootstrap it. "
                f"Pull an image of that system, and give it this name: `docker tag IMAGE {tag}`."
            )
        _bootstrap(docker, tag)
    return tag


def _bootstrap(docker: DockerClient, tag: str) -> None:
    # The engine labels whatever it imports as its own platform, so a mismatch would not show later.
    host = _ARCHITECTURES.get(platform.machine(), platform.machine())
    if host != architecture_of(docker.platform):
        raise DockerError(
            f"This host can bootstrap a base image only for {host}, "
            f"and its Docker engine runs {docker.platform}. {_REMEDY}"
        )
    reporter.get().say(f"Bootstrapping {tag} from the host's package mirror (once)")
    mirror = docker.settings.debian_mirror
    script = render(
        "envbuilder.docker",
        "bootstrap.sh.j2",
        suite=_suite(),
        shown_mirror=str(mirror or ""),
        # Some projects' images must hold no pip, which ships copies of them.
        packages=[name for name in BASE_PACKAGES if name != "python3-pip"],
    )
    with TemporaryDirectory() as folder:
        done = subprocess.run(
            ["sh", "-ec", script],
            cwd=folder,
            env=os.environ | {"mirror": mirror.get_secret_value() if mirror else ""},
            capture_output=True,
            text=True,
        )
        if done.returncode:
            cause = redact(" ".join(done.stderr.strip().splitlines()[-3:]))
            raise DockerError(f"Bootstrapping a base image failed: {cause} {_REMEDY}")
        import_base(docker, Path(folder, "base.tar"), tag)


def import_base(docker: DockerClient, archive: Path, tag: str) -> None:
    """Make an image of the files in a tar archive."""
    # The tag goes with the name, as Podman 4 ignores one that is given apart.
    reply = docker.api.import_image_from_file(str(archive), repository=tag)
    cause = registry.errors_in(json.loads(line) for line in reply.splitlines() if line.strip())
    if cause:
        raise DockerError(f"Docker did not take the bootstrapped base image ({cause}). {_REMEDY}")
