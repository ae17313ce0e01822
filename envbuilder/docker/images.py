"""Building a recipe's image, one sandboxed layer at a time."""

import hashlib
import re
from collections.abc import Iterator
from contextlib import contextmanager

from bugquarry.errors import BugquarryError, TransientError
from bugquarry.git import Tree
from bugquarry.progress import AttemptLog
from bugquarry.secrets import without_secrets
from envbuilder.docker import layers, mirrors, sandbox
from envbuilder.docker.base import base_recipe, ensure_base
from envbuilder.docker.checkout import send_checkout
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import discard_volume
from envbuilder.docker.network.control import Step, gist, run_step
from envbuilder.docker.recipe import Layer, Recipe

__all__ = ["ImageBuilder", "StepFailed", "gist", "take_native"]

_TOOL_LAYERS = ("base", "python", "cargo", "rust")
"""These fetch only known packages, so each is a control in itself: its failure is ours."""


class StepFailed(BugquarryError):
    """A step failed by the fault of its recipe: its mirrors work. Rules read `log` for a mend."""

    def __init__(self, step: str, log: str) -> None:
        self.step = step
        self.log = without_secrets(log)
        super().__init__(f"{step} failed: {gist(self.log)}")


def take_native(docker: DockerClient, tag: str) -> bool:
    """As `Engine.take_image`, where an image of another platform counts as missing."""
    return docker.take_image(tag) and docker.platform_of(tag) == docker.platform


class ImageBuilder:
    """Builds images for one commit of one repository, or with no `tree`, images of tools."""

    def __init__(
        self, docker: DockerClient, repo: str, tree: Tree | None, attempt_log: AttemptLog
    ) -> None:
        self.docker = docker
        self.tree = tree
        self.attempt_log = attempt_log
        repository = hashlib.sha256(repo.lower().encode()).hexdigest()[:12]
        self.cache = f"bugquarry-{docker.owner}-{repository}"
        self.reached = ""
        """The image that the last build got as far as."""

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
                    parent = self.reached = ensure_base(self.docker, recipe.base)
                self._add_layer(parent, recipe, tag)
        self.reached = tag
        return tag

    def _add_layer(self, parent: str, recipe: Recipe, tag: str) -> None:
        layer = recipe.layers[-1]
        self.attempt_log.begin(f"building the {layer.name} layer")
        grafted = layer.folders if self.docker.commits_slowly else ()
        # Only this repository's own layers may touch its cache: the others serve everyone.
        cache = self.cache if layer.name == "dependencies" else None
        settings = self.docker.settings
        trusted = mirrors.needs_relay(settings) and recipe == base_recipe(self.docker)

        @contextmanager
        def start() -> Iterator[sandbox.Sandbox]:
            with sandbox.installer(
                self.docker, parent, cache=cache, volumes=grafted, trusted=trusted
            ) as box:
                if grafted:
                    layers.mark_start(box)
                if layer.needs_checkout and self.tree:
                    send_checkout(box, self.tree)
                yield box

        step = Step(f"The {layer.name} layer", layer.script, start, layer.variables, _uses(layer))
        run = _run_tools if layer.name in _TOOL_LAYERS else run_step
        with run(step, self.attempt_log) as (box, done):
            self.attempt_log.record(f"build {layer.name}", done.output)
            megabytes = box.cache_megabytes() if cache and done.status is not None else 0
            if megabytes:
                self.docker.usage.use(cache, str(megabytes))
            if done.status != 0:
                raise StepFailed(step.name, done.output)
            (layers.import_layer if grafted else layers.commit)(box, parent, layer, tag)
        if megabytes > settings.cache_mb:
            discard_volume(self.docker, self.cache)  # Or another worker will, in its turn.


@contextmanager
def _run_tools(
    step: Step, attempt_log: AttemptLog
) -> Iterator[tuple[sandbox.Sandbox, sandbox.Exit]]:
    with step.start() as box:
        done = box.run(step.script, box.docker.settings.install_timeout, step.variables)
        if done.status != 0:
            attempt_log.record("build tools", done.output)
            raise TransientError(
                f"{step.name}, which holds only our tools, failed: {gist(done.output)}. "
                "Check the mirrors' settings, their tokens and the network."
            )
        yield box, done


def _uses(layer: Layer) -> tuple[str, ...]:
    """The services that a layer may fetch from."""
    if layer.name == "system":
        return ("apt",)
    apt = ("apt",) if re.search(r"\bapt(-get)? ", layer.script) else ()
    return ("python", "cargo", *apt)
