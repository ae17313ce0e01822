"""Where the work that needs Docker runs: on this machine, or on a cluster."""

from collections.abc import Callable
from functools import partial
from typing import Protocol, TypeVar

from bugquarry.records import Candidate, Task
from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from envbuilder.docker.containers import remove_unstarted
from flows.runtime.limits import limited_judge
from judges.judge import Judge
from miners.clones.finding import clone_for
from miners.clones.opening import open_dependency
from verifier.context import WorkerContext

Item = Candidate | Task
T = TypeVar("T")


class Executor(Protocol):
    judge: Judge
    """The coordinator's judge. Every model call of the run goes through its model."""

    def slots(self) -> int:
        """Return how many items may be under way at once. Raises `DockerError` if none may."""

    def run(self, item: Item, work: Callable[[WorkerContext], T]) -> T:
        """Do one piece of work on an item. `work` and what it returns must survive pickling.

        Later work on the same item goes to the same machine if it can, as its images are there.
        """


class LocalExecutor:
    """Does the work on this machine, in the caller's thread."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.docker = DockerClient(settings)
        self.docker.require_caps()
        self.judge = limited_judge(settings)
        with self.docker.translating_errors():
            remove_unstarted(self.docker)

    def slots(self) -> int:
        return self.settings.workers

    def run(self, item: Item, work: Callable[[WorkerContext], T]) -> T:
        clone = partial(clone_for, item, self.settings)
        others = partial(open_dependency, self.settings)
        with self.docker.translating_errors():
            return work(WorkerContext(self.settings, self.judge, clone, self.docker, others))
