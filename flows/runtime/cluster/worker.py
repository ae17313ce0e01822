"""What runs on a Dask worker, with that machine's Docker, package mirrors and home."""

import pickle
from collections.abc import Callable
from contextlib import closing, suppress
from contextvars import copy_context
from functools import cache, partial
from typing import NamedTuple, cast

from distributed import Reschedule, get_client, get_worker

from bugquarry.errors import BugquarryError, DockerError
from bugquarry.home import make_home
from bugquarry.last_used import holding
from bugquarry.llm.replies import Model
from bugquarry.progress import ProgressReporter, reporter
from bugquarry.records import Candidate, Task
from bugquarry.settings import Settings, load_settings
from disk.budget import DiskBudget
from envbuilder.docker.client import DockerClient
from envbuilder.docker.containers import remove_unstarted
from flows.runtime.cluster.channel import Abandoned, Channel, picklable
from flows.runtime.cluster.commits import CommitSender, receive_commits
from judges.judge import Judge
from miners.clones.opening import open_dependency
from verifier.context import WorkerContext

LEFT_OUT = "bugquarry-left-out"
"""The topic of Dask events that say why a worker gets no work."""
SENT_SETTINGS = {
    *("model", "votes", "agent_steps", "agent_timeout", "test_rounds", "candidate_cap"),
    *("prompt_characters", "registry", "memory_mb", "max_processes", "install_timeout"),
    *("run_timeout", "test_timeout", "test_budget", "strength_budget"),
    *("min_patch_lines", "max_patch_files", "max_patch_mb", "repos"),
}
"""The settings that decide a result. A worker takes all others from its own machine."""


class Order(NamedTuple):
    """A piece of work as the coordinator sends it."""

    item: Candidate | Task
    work: Callable[[WorkerContext], object]
    settings: dict[str, object]


def check_machine() -> str:
    """Return this machine's platform. Raises if its Docker cannot run a sandbox."""
    docker = DockerClient(load_settings())
    with docker.translating_errors():
        docker.require_caps()
        remove_unstarted(docker)
    return docker.platform


def run(key: str, order: bytes, _anchor: object) -> None:
    """Do a pickled `Order` as the Dask task with this key, and then keep the disk budget.

    The result goes through the channel. If Dask held it, losing it would run the work again.
    """
    with closing(Channel(key)) as channel, suppress(Abandoned):
        channel.call("work", "started", get_worker().address)
        platform = ""
        try:
            platform, result = copy_context().run(_work, pickle.loads(order), channel)
        except Exception as error:
            result = picklable(error)
        if isinstance(result, DockerError):
            _withdraw(result)
            raise Reschedule
        channel.call("work", "finished", result, platform)
    with suppress(BugquarryError, OSError):
        _budget().keep_if_due()


def _withdraw(error: DockerError) -> None:
    """Tell the scheduler that this worker has none of our resources. The next run checks again."""
    worker = get_worker()
    worker.log_event(LEFT_OUT, f"The worker {worker.address} is left out: {error}")
    # The worker's own count stays, so that tasks in its queue start, fail and move on too.
    none = {name: 0 for name in worker.state.total_resources if name.startswith("bugquarry ")}
    get_client().sync(worker.scheduler.set_resources, worker=worker.address, resources=none)


def _work(order: Order, channel: Channel) -> tuple[str, object]:
    """Return the platform on which the work ran, and its result."""
    settings = load_settings().model_copy(update=order.settings)
    make_home(settings.home)
    reporter.set(cast(ProgressReporter, _Proxy(channel, "reporter")))
    judge = Judge(cast(Model, _ModelProxy(channel, settings))) if settings.model else Judge()
    sender = cast(CommitSender, _Proxy(channel, "commits"))
    clone = partial(receive_commits, order.item, settings.home, sender)
    docker = DockerClient(settings)
    context = WorkerContext(settings, judge, clone, docker, partial(open_dependency, settings))
    with holding(), docker.translating_errors():
        return docker.platform, order.work(context)


@cache
def _budget() -> DiskBudget:
    return DiskBudget(load_settings())


class _Proxy:
    """Passes each method call on to an object of the coordinator. Arguments go by position."""

    def __init__(self, channel: Channel, target: str) -> None:
        self._call = partial(channel.call, target)

    def __getattr__(self, method: str) -> Callable[..., object]:
        return partial(self._call, method)


class _ModelProxy(_Proxy):
    """The coordinator's model, so that one cache and one spending cap hold for all workers."""

    def __init__(self, channel: Channel, settings: Settings) -> None:
        super().__init__(channel, "model")
        self.settings = settings
        self.name = settings.model
