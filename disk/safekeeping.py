"""Whether an image or a clone may be removed: no task may lose its only means of being built."""

from collections import defaultdict
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

from bugquarry.errors import BugquarryError
from bugquarry.git import Tree
from envbuilder.docker import sandbox
from envbuilder.docker.checkout import copy_checkout
from envbuilder.docker.client import DockerClient
from miners.clones.finding import holds
from miners.clones.saved_bases import keep_base, kept_base
from warehouse.sources import TaskSource, task_sources

_DIGEST_LENGTH = 16
"""Every name of a task's image, local or published, ends with this much of its recipe's hash."""


class Safekeeping:
    """Keeps the base commits that tasks need, just before their clone or image is removed."""

    def __init__(self, home: Path) -> None:
        self.home = home

    def can_spare_clone(self, clone: Path) -> bool:
        """Keep each task's base commit that this clone holds, and return whether that worked."""
        # A clone's folder is named after its repository, which may have been renamed since.
        repo = clone.name.rpartition("-")[0].replace("__", "/", 1)
        tasks = self._by_origin[str(clone)] + self._by_origin[repo.lower()]
        return all(
            self._is_kept(task) or not holds(clone, [task.base_commit]) or self._keep(task, clone)
            for task in tasks
        )

    def can_spare_image(self, docker: DockerClient, name: str) -> bool:
        """Keep the base commit of this image's task, and return whether it can be built again."""
        for task in self._by_image[name[-_DIGEST_LENGTH:]]:
            if task.recipe_fails:
                return False
            if not (self._is_kept(task) or self._keep_from_anywhere(task, docker, name)):
                return False
        return True

    def _keep_from_anywhere(self, task: TaskSource, docker: DockerClient, image: str) -> bool:
        """Keep the commit from the recorded clone, or else from the checkout in the image."""
        if task.clone and self._keep(task, Path(task.clone)):
            return True
        with (
            suppress(BugquarryError, OSError),
            docker.translating_errors(),
            TemporaryDirectory() as folder,
            sandbox.offline(docker, image) as box,
        ):
            copy_checkout(box, task.base_commit, Path(folder))
            return self._keep(task, Path(folder))
        return False

    def _keep(self, task: TaskSource, clone: Path) -> bool:
        with suppress(BugquarryError, OSError):
            keep_base(self.home, task.repo, Tree(clone, task.base_commit))
        return self._is_kept(task)

    def _is_kept(self, task: TaskSource) -> bool:
        return kept_base(self.home, task.repo, task.base_commit) is not None

    @cached_property
    def _tasks(self) -> list[TaskSource]:
        return task_sources(self.home)

    @cached_property
    def _by_image(self) -> dict[str, list[TaskSource]]:
        found = defaultdict(list)
        for task in self._tasks:
            found[task.image[-_DIGEST_LENGTH:]].append(task)
        return found

    @cached_property
    def _by_origin(self) -> dict[str, list[TaskSource]]:
        """The tasks by their clone's path, and by their repository's name in lower case."""
        found = defaultdict(list)
        for task in self._tasks:
            found[task.clone].append(task)
            found[task.repo.lower()].append(task)
        return found
