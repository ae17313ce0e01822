"""The Debian image under all others: pulled, or bootstrapped from the host's package mirror."""

import platform
import shutil
import subprocess
from tempfile import TemporaryDirectory

from docker.errors import APIError

from bugquarry.errors import EngineError
from bugquarry.progress import watcher
from bugquarry.secrets import redact
from bugquarry.settings import BOOTSTRAP, DEFAULT_BASE_IMAGE, Settings
from bugquarry.templates import render
from envbuilder.engine import Engine
from envbuilder.recipe import Recipe
from envbuilder.system import system_layer

BOOTSTRAPPED_TAG = "bugquarry/bootstrap:1"
_PACKAGES = ("build-essential", "ca-certificates", "git", "pkg-config", "python3", "python3-pip")


def base_recipe(settings: Settings) -> Recipe:
    """What every environment starts from. A bootstrapped base stands in for the default."""
    base = DEFAULT_BASE_IMAGE if settings.base_image == BOOTSTRAP else settings.base_image
    return Recipe(base=base, layers=(system_layer(_PACKAGES, name="base"),))


def ensure_base(engine: Engine, wanted: str) -> str:
    """The tag of a local image that serves as `wanted`."""
    if engine.settings.base_image != BOOTSTRAP:
        if engine.has_image(wanted):
            return wanted
        try:
            watcher.get().say(f"Pulling {wanted}")
            engine.api.pull(wanted, tag=None if ":" in wanted.rpartition("/")[2] else "latest")
        except APIError as error:
            if wanted != DEFAULT_BASE_IMAGE:
                raise EngineError(
                    f"The base image {wanted} cannot be pulled ({error.explanation}). "
                    f"Correct BUGQUARRY_BASE_IMAGE, or set it to {BOOTSTRAP}."
                ) from None
        if engine.has_image(wanted):
            return wanted
    with engine.lock(BOOTSTRAPPED_TAG):
        if not engine.has_image(BOOTSTRAPPED_TAG):
            _bootstrap(engine)
    return BOOTSTRAPPED_TAG


def can_bootstrap() -> bool:
    return shutil.which("apt-get") is not None


def _bootstrap(engine: Engine) -> None:
    mend = "Load a Debian image with `docker load`, and name it in BUGQUARRY_BASE_IMAGE."
    if not can_bootstrap():
        raise EngineError(f"Bootstrapping a base image needs a Debian or Ubuntu host. {mend}")
    watcher.get().say("Bootstrapping a base image from the host's package mirror (once)")
    mirror = engine.settings.debian_mirror
    script = render(
        "envbuilder",
        "bootstrap.sh.j2",
        suite=platform.freedesktop_os_release().get("VERSION_CODENAME", "stable"),
        mirror=mirror.get_secret_value() if mirror else "",
        packages=_PACKAGES,
    )
    with TemporaryDirectory() as folder:
        done = subprocess.run(["sh", "-ec", script], cwd=folder, capture_output=True, text=True)
        if done.returncode:
            cause = redact(" ".join(done.stderr.strip().splitlines()[-3:]))
            raise EngineError(f"Bootstrapping a base image failed: {cause} {mend}")
        repository, tag = BOOTSTRAPPED_TAG.split(":")
        engine.api.import_image_from_file(f"{folder}/base.tar", repository, tag)
