"""What a stage may use besides its records. Neither context has a warehouse."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from bugquarry.git import Tree
from bugquarry.progress import AttemptLog
from bugquarry.settings import Settings
from envbuilder.docker import sandbox
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import discard
from envbuilder.docker.images import ImageBuilder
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

    def image_builder(self, repo: str, tree: Tree, attempt_log: AttemptLog) -> ImageBuilder:
        """Return what builds the images of one commit."""
        return ImageBuilder(self.docker, repo, tree, attempt_log)

    def sandbox(self, image: str) -> AbstractContextManager[sandbox.Sandbox]:
        """Start an offline container, in which tests can run."""
        return sandbox.offline(self.docker, image)

    def discard_images(self, images: list[str]) -> None:
        """Remove these images, unless something else uses them."""
        discard(self.docker, images)
