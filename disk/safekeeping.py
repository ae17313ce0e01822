"""Checking that no task loses its only means of being built when an image or a clone is removed."""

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
from miners.clones.finding import has_commits
from miners.clones.saved_bases import find_saved_base, save_base
from warehouse.sources import TaskSource, task_sources

_DIGEST_LENGTH = 16
"""Every name of a task's image, local or published, ends with this much of its recipe's hash."""


class Safekeeping:
    """Saves the base commits that tasks need, just before their clone or image is removed."""

    def __init__(self, home: Path) -> None:
        self.home = home

    def prepare_to_remove_clone(self, clone: Path) -> bool:
        """Save each task's base commit that this clone holds, and return whether that worked."""
        # A clone's folder is named after its repository, which may have been renamed since.
        repo = clone.name.rpartition("-")[0].replace("__", "/", 1)
        tasks = self._by_origin[str(clone)] + self._by_origin[repo.lower()]
        for task in tasks:
            if self._is_saved(task) or not has_commits(clone, [task.base_commit]):
                continue
            if not self._save(task, clone):
                return False
        return True

    def prepare_to_remove_image(self, docker: DockerClient, name: str) -> bool:
        """Save the base commit of this image's task, and return whether it can be built again."""
        for task in self._by_image[name[-_DIGEST_LENGTH:]]:
            if task.recipe_fails:
                return False
            if self._is_saved(task):
                continue
            if not self._save_from_anywhere(task, docker, name):
                return False
        return True

    def _save_from_anywhere(self, task: TaskSource, docker: DockerClient, image: str) -> bool:
        """Save the commit from the recorded clone, or else from the checkout in the image."""
        if task.clone and self._save(task, Path(task.clone)):
            return True
        with (
            suppress(BugquarryError, OSError),
            docker.translating_errors(),
            TemporaryDirectory() as folder,
            sandbox.offline(docker, image) as box,
        ):
            copy_checkout(box, task.base_commit, Path(folder))
            return self._save(task, Path(folder))
        return False

    def _save(self, task: TaskSource, clone: Path) -> bool:
        with suppress(BugquarryError, OSError):
            save_base(self.home, task.repo, Tree(clone, task.base_commit))
        return self._is_saved(task)

    def _is_saved(self, task: TaskSource) -> bool:
        return find_saved_base(self.home, task.repo, task.base_commit) is not None

    @cached_property
    def _tasks(self) -> list[TaskSource]:
        return task_sources(self.home)

    @cached_property
    def _by_image(self) -> dict[str, list[TaskSource]]:
        """The tasks by the digest that ends their image's name."""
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
