"""Where the work that needs Docker runs: on this machine, or on a cluster's."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

from bugquarry.errors import BugquarryError, UsageError
from bugquarry.records import Candidate, Task
from bugquarry.settings import Settings
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import remove_unstarted
from judges.configured import judge_for
from judges.judge import Judge
from miners.clones.finding import clone_for

Item = Candidate | Task
Found = TypeVar("Found")


class WorkerContext(NamedTuple):
    """All that work may use. It has no warehouse: work returns records, and flows store them."""

    docker: DockerClient
    judge: Judge
    clone: Callable[[], Path]
    """A clone with the item's commits."""


class WorkerLost(BugquarryError):
    """Its item can start again on another."""


class Executor(Protocol):
    def place(self, repo: str, busy: Sequence[str], platform: str | None = None) -> str | None:
        """Return a machine with room for a repository's next item, of `platform` if there is one.

        `busy` names a machine for each running item.
        """

    def run(self, machine: str, item: Item, work: Callable[[WorkerContext], Found]) -> Found:
        """`work` and what it returns must survive pickling."""


class Seat(NamedTuple):
    """One item's place on a machine."""

    executor: Executor
    machine: str
    item: Item

    def run(self, work: Callable[[WorkerContext], Found]) -> Found:
        return self.executor.run(self.machine, self.item, work)


class LocalExecutor:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.docker = DockerClient(settings)
        self.docker.require_caps()
        self.judge = judge_for(settings)
        with self.docker.translating_errors():
            remove_unstarted(self.docker)

    def place(self, repo: str, busy: Sequence[str], platform: str | None = None) -> str | None:
        return "this machine" if len(busy) < self.settings.workers else None

    def run(self, machine: str, item: Item, work: Callable[[WorkerContext], Found]) -> Found:
        with self.docker.translating_errors():
            return work(
                WorkerContext(self.docker, self.judge, partial(clone_for, item, self.settings))
            )


@contextmanager
def executor_for(settings: Settings) -> Iterator[Executor]:
    if not settings.dask_scheduler:
        yield LocalExecutor(settings)
        return
    try:
        from flows.runtime.cluster.coordinator import connected
    except ModuleNotFoundError:
        raise UsageError("dask_scheduler needs Dask. Install bugquarry[cluster].") from None
    with connected(settings) as cluster:
        yield cluster
