"""Building a recipe's image, one sandboxed layer at a time."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial

from bugquarry.errors import BugquarryError, TransientError
from bugquarry.git import Tree
from bugquarry.progress import AttemptLog
from bugquarry.secrets import without_secrets
from envbuilder.docker import layers, sandbox
from envbuilder.docker.base import base_recipe, ensure_base
from envbuilder.docker.checkout import send_checkout
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import discard_volume
from envbuilder.docker.install_steps import InstallStep, error_summary, run_step
from envbuilder.docker.network import mirrors
from envbuilder.docker.other_repos import OpenOtherRepo, no_other_repos, send_commits
from envbuilder.docker.recipe import DEPENDENCIES_LAYER, TESTBED, Layer, Recipe


class StepFailed(BugquarryError):
    """A step failed while its mirrors work, so its recipe is at fault. Autofixes read `log`."""

    def __init__(self, step: str, log: str) -> None:
        self.step = step
        self.log = without_secrets(log)
        super().__init__(f"{step} failed: {error_summary(self.log)}")


def take_native(docker: DockerClient, tag: str) -> bool:
    """Mark an image as in use, and return whether the engine has it for its own platform."""
    return docker.take_image(tag) and docker.platform_of(tag) == docker.platform


class ImageBuilder:
    """Builds images for one commit of one repository, or with no `tree`, images of tools."""

    def __init__(
        self,
        docker: DockerClient,
        repo: str,
        tree: Tree | None,
        attempt_log: AttemptLog,
        open_other_repo: OpenOtherRepo = no_other_repos,
    ) -> None:
        self.docker = docker
        self.open_other_repo = open_other_repo
        self.tree = tree
        self.attempt_log = attempt_log
        self.cache = docker.volume_name(repo)
        """The name of the repository's volume for downloads."""
        self.reached = ""
        """The tag of the highest layer that the last build reached, whether or not it finished."""

    def build(self, recipe: Recipe, name: str | None = None) -> str:
        """Make whichever layers are missing, and return the image's tag."""
        if mirrors.needs_relay(self.docker.settings):
            self._build(base_recipe(self.docker))  # The relay runs on it.
        return self._build(recipe, name)

    def _build(self, recipe: Recipe, name: str | None = None) -> str:
        tag = recipe.tag(name)
        with self.docker.lock(tag):
            if not take_native(self.docker, tag):
                below = recipe.layers[:-1]
                if below:
                    parent = self._build(recipe.but(layers=below))
                else:
                    parent = ensure_base(self.docker, recipe.base)
                    self.reached = parent
                self._add_layer(parent, recipe, tag)
        self.reached = tag
        return tag

    def _add_layer(self, parent: str, recipe: Recipe, tag: str) -> None:
        """Run the recipe's top layer on the image `parent`, and store the result as `tag`."""
        layer = recipe.layers[-1]
        self.attempt_log.begin(f"building the {layer.name} layer")
        start = partial(self._start_installer, parent, recipe)
        step = InstallStep(
            f"The {layer.name} layer", layer.script, start, layer.variables, _services(layer)
        )
        run = _run_tools_step if layer.holds_tools else run_step
        cache_megabytes = 0
        with run(step, self.attempt_log) as (box, done):
            self.attempt_log.record(f"build {layer.name}", done.output)
            if self._cache_for(layer) and done.status is not None:
                cache_megabytes = box.cache_megabytes()
            if cache_megabytes:
                self.docker.usage.use(self.cache, str(cache_megabytes))
            if done.status != 0:
                raise StepFailed(step.name, done.output)
            if self._is_imported(recipe):
                layers.import_layer(box, parent, layer, tag)
            else:
                layers.commit(box, parent, layer, tag)
        if cache_megabytes > self.docker.settings.cache_mb:
            discard_volume(self.docker, self.cache)  # If another worker is using it, that one will.

    @contextmanager
    def _start_installer(self, parent: str, recipe: Recipe) -> Iterator[sandbox.Sandbox]:
        """Start a sandbox that is ready for the script of the recipe's top layer."""
        docker = self.docker
        layer = recipe.layers[-1]
        volumes: list[str] = []
        filled: list[str] = []
        if self._is_imported(recipe):
            # A volume is faster to write to, but starts with a copy of all that the folder holds.
            folders = layer.folders or ("/",)
            filled = [folder for folder in folders if _may_hold_files(recipe, folder)]
            volumes = [folder for folder in folders if folder not in filled]
        # The relay runs on the base layer, so that layer is built without it.
        trusted = mirrors.needs_relay(docker.settings) and recipe == base_recipe(docker)
        with sandbox.installer(
            docker, parent, cache=self._cache_for(layer), volumes=volumes, trusted=trusted
        ) as box:
            layers.note_files(box, filled)
            if layer.needs_checkout and self.tree:
                send_checkout(box, self.tree)
            send_commits(box, layer.other_commits, self.open_other_repo)
            yield box

    def _cache_for(self, layer: Layer) -> str | None:
        """Return the layer's download cache. A layer that other repositories share gets none."""
        if layer.name == DEPENDENCIES_LAYER:
            return self.cache
        return None

    def _is_imported(self, recipe: Recipe) -> bool:
        """Return whether the top layer is made by `layers.import_layer`, and not by a commit."""
        has_python = len(recipe.layers) > 1 or bool(recipe.layers[0].folders)
        return self.docker.commits_slowly and has_python


@contextmanager
def _run_tools_step(
    step: InstallStep, attempt_log: AttemptLog
) -> Iterator[tuple[sandbox.Sandbox, sandbox.Exit]]:
    """Run a step that fetches only well-known tools. It needs no control: a failure is ours."""
    with step.start() as box:
        done = box.run(step.script, box.docker.settings.install_timeout, step.variables)
        if done.status != 0:
            attempt_log.record("build tools", done.output)
            raise TransientError(
                f"{step.name}, which holds only our tools, failed: {error_summary(done.output)}. "
                "Check the mirrors' settings, their tokens and the network."
            )
        yield box, done


def _may_hold_files(recipe: Recipe, folder: str) -> bool:
    """Return whether the image under a recipe's top layer may have anything in a folder."""
    is_ours = folder == TESTBED or folder.startswith("/opt/")
    return not is_ours or any(folder in layer.folders for layer in recipe.layers[:-1])


def _services(layer: Layer) -> tuple[str, ...]:
    """Return the package mirrors that a layer may fetch from."""
    if layer.name == "system":
        return ("apt",)
    if re.search(r"\bapt(-get)? ", layer.script):
        return ("python", "cargo", "apt")
    return ("python", "cargo")
