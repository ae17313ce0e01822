"""Building a recipe's image, one sandboxed layer at a time."""

import hashlib
import re

from bugquarry.errors import BugquarryError, TransientError
from bugquarry.git import Tree
from bugquarry.progress import Journal
from envbuilder import layers, sandbox
from envbuilder.base import ensure_base
from envbuilder.checkout import send_checkout
from envbuilder.engine import Engine
from envbuilder.housekeeping import discard_volume
from envbuilder.recipe import Layer, Recipe

_OUTAGE = re.compile(
    r"No space left on device|Temporary failure (resolving|in name resolution)"
    r"|Request failed after \d+ retries|error sending request|dns error"
    r"|invalid peer certificate|CERTIFICATE_VERIFY_FAILED|failed to download from `http"
)


class StepFailed(BugquarryError):
    """A step of building an environment failed. Rules read `log` for a mend."""

    def __init__(self, step: str, log: str) -> None:
        super().__init__(f"{step} failed: {gist(log)}")
        self.step = step
        self.log = log


def gist(log: str) -> str:
    """The lines of a log that most likely say what went wrong."""
    lines = [line.strip(" |") for line in log.splitlines() if line.strip(" |")]
    causes = [line for line in lines if re.match(r"(?i)(E:? |[\w.]*error\b|cause:|fatal)", line)]
    return " ".join(" ".join(list(dict.fromkeys(causes or lines))[-2:]).split())[:400]


def failure(step: str, log: str) -> BugquarryError:
    """An outage is our failure and is tried again; anything else is the environment's."""
    if outage := _OUTAGE.search(log):
        return TransientError(f"{step} failed on this machine's network or disk: {outage[0]}")
    return StepFailed(step, log)


class ImageBuilder:
    """Builds images for one commit of one repository, or with no `tree`, images of tools."""

    def __init__(self, engine: Engine, repo: str, tree: Tree | None, journal: Journal) -> None:
        self.engine = engine
        self.tree = tree
        self.journal = journal
        repository = hashlib.sha256(repo.lower().encode()).hexdigest()[:12]
        self.cache = f"bugquarry-{engine.owner}-{repository}"
        self.reached = ""
        """The image that the last build got as far as."""

    def build(self, recipe: Recipe, name: str | None = None) -> str:
        """Make whichever layers are missing, and return the image's tag."""
        tag = recipe.tag(name)
        with self.engine.lock(tag):
            if not self.engine.take_image(tag):
                *below, layer = recipe.layers
                if below:
                    parent = self.build(recipe.but(layers=tuple(below)))
                else:
                    parent = self.reached = ensure_base(self.engine, recipe.base)
                self._add_layer(parent, layer, tag)
        self.reached = tag
        return tag

    def _add_layer(self, parent: str, layer: Layer, tag: str) -> None:
        self.journal.begin(f"building the {layer.name} layer")
        grafted = layer.folders if self.engine.commits_slowly else ()
        # Only this repository's own layers may touch its cache: the others serve everyone.
        cache = self.cache if layer.name == "dependencies" else None
        with sandbox.installer(self.engine, parent, cache=cache, volumes=grafted) as box:
            if grafted:
                layers.mark_start(box)
            if layer.needs_checkout and self.tree:
                send_checkout(box, self.tree)
            done = box.run(layer.script, self.engine.settings.install_timeout, layer.variables)
            self.journal.record(f"build {layer.name}", done.output)
            megabytes = box.cache_megabytes() if cache and done.status is not None else 0
            if megabytes:
                self.engine.usage.use(cache, str(megabytes))
            if done.status != 0:
                raise failure(f"The {layer.name} layer", done.output)
            (layers.graft if grafted else layers.commit)(box, parent, layer, tag)
        if megabytes > self.engine.settings.cache_mb:
            discard_volume(self.engine, self.cache)  # Or another worker will, in its turn.
