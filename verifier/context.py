"""What a stage may use besides its records. Neither context has a warehouse."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bugquarry.git import Tree
from bugquarry.progress import AttemptLog
from bugquarry.settings import Settings
from envbuilder.docker import compiler_cache, sandbox
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import discard
from envbuilder.docker.images import ImageBuilder
from envbuilder.docker.other_repos import OpenOtherRepo, no_other_repos
from envbuilder.docker.recipe import Recipe
from envbuilder.languages.protocols import Language
from envbuilder.runner.host import StartSandbox
from envbuilder.runner.script import Driver
from envbuilder.runner.warm.container import WarmContainer, warm_container
from judges.judge import Judge


@dataclass(frozen=True)
class StageContext:
    """For work that needs no Docker."""

    settings: Settings
    judge: Judge
    clone: Callable[[], Path]
    """Returns a clone with the commits of the candidate or task at hand."""


@dataclass(frozen=True)
class WorkerContext(StageContext):
    """For work on a machine with Docker."""

    docker: DockerClient
    open_other_repo: OpenOtherRepo = no_other_repos

    def image_builder(self, repo: str, tree: Tree, attempt_log: AttemptLog) -> ImageBuilder:
        """Return what builds the images of one commit."""
        return ImageBuilder(self.docker, repo, tree, attempt_log, self.open_other_repo)

    @contextmanager
    def sandboxes(self, repo: str, language: Language) -> Iterator[StartSandbox]:
        """Give a function that starts offline containers. A compiler keeps its cache among them."""
        if not language.compiles:
            yield partial(sandbox.offline, self.docker)
            return
        with compiler_cache.lease(self.docker, repo) as cache:
            yield partial(compiler_cache.sandbox_with, self.docker, cache)

    def warm_container(
        self, driver: Driver, repo: str, image: str, recipe: Recipe
    ) -> AbstractContextManager[WarmContainer]:
        """Give a warm container, which may have served other fixes of the repository."""
        return warm_container(self.docker, driver, repo, image, recipe)

    def discard_images(self, images: list[str]) -> None:
        """Remove these images, unless something else uses them."""
        discard(self.docker, images)
