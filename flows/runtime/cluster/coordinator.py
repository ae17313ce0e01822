"""Submitting work to Dask, and answering its calls until it has a result.

The Prefect task stays on the coordinator. `DaskTaskRunner` would send the flow's parameters and
Prefect's login to machines that run strangers' code.
"""

import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from typing import TypeVar, cast

from distributed import Client, Future
from prefect_dask.client import PrefectDaskClient

from bugquarry.errors import BugquarryError, DockerError, WorkerLost
from bugquarry.records import Task
from bugquarry.settings import Settings
from flows.runtime.cluster import worker
from flows.runtime.cluster.call_server import MAX_LOSSES, CallServer
from flows.runtime.cluster.channel import Mailbox
from flows.runtime.cluster.commits import CommitSender
from flows.runtime.cluster.fitness import FIT, PATIENCE_SECONDS, Resources
from flows.runtime.executor import Item
from flows.runtime.limits import limited_judge
from verifier.context import WorkerContext

T = TypeVar("T")


@contextmanager
def connected(settings: Settings) -> Iterator["ClusterExecutor"]:
    """Connect to the scheduler that the settings name."""
    try:
        client = PrefectDaskClient(settings.dask_scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise _no_scheduler(settings, error) from None
    with client:
        yield ClusterExecutor(client, settings)


def _no_scheduler(settings: Settings, error: Exception) -> DockerError:
    address = str(settings.dask_scheduler)
    remedy = "Start it, or correct dask_scheduler."
    if address.startswith("tls://"):
        remedy += " TLS needs the key and the variables of docs/cluster.md."
    return DockerError(f"No Dask scheduler answers at {address} ({error}). {remedy}")


class ClusterExecutor:
    """Does the work on a Dask cluster. Dask chooses the worker, and runs lost work again."""

    def __init__(self, client: Client, settings: Settings) -> None:
        self.client = client
        self.settings = settings
        self.judge = limited_judge(settings)
        self.resources = Resources(client)
        self._platforms: dict[str, str] = {}
        """By instance id, the platform on which an item has run, and must stay."""
        self._anchors: dict[str, Future[int]] = {}
        """By instance id, a trivial result on some worker. Dask runs its dependents there too."""

    def slots(self) -> int:
        with self._explaining_outage():
            return self.resources.wait_for_workers()

    def run(self, item: Item, work: Callable[[WorkerContext], T]) -> T:
        sent_settings = {name: getattr(self.settings, name) for name in worker.SENT_SETTINGS}
        order = pickle.dumps(worker.Order(item, work, sent_settings))
        name = item.instance_id
        key = f"bugquarry-{uuid.uuid4().hex}"
        with self._explaining_outage(), ExitStack() as stack:
            resource = self._resource_for(item)
            submit = partial(self.client.submit, resources={resource: 1}, pure=False)
            if name not in self._anchors:
                self._anchors[name] = submit(int)
            calls = stack.enter_context(closing(Mailbox(key, self.client)))
            task = submit(worker.run, key, order, self._anchors[name], key=key, retries=MAX_LOSSES)
            stack.callback(task.release)
            commits = stack.enter_context(closing(CommitSender(item, self.settings)))
            server = stack.enter_context(
                closing(CallServer(name, self.client, self.judge, commits))
            )
            deadline = time.monotonic() + PATIENCE_SECONDS
            while not server.is_finished:
                if task.done():
                    raise WorkerLost(f"No worker could run it ({task.exception()}).")
                self.resources.wait_for_workers()
                if self.resources.threads(resource):
                    deadline = time.monotonic() + PATIENCE_SECONDS
                elif time.monotonic() > deadline:
                    raise WorkerLost("No worker of its platform is left.")
                for call in calls.receive():
                    server.answer(call)
        if isinstance(server.result, Exception):
            raise server.result
        self._platforms[name] = server.platform
        return cast(T, server.result)

    def _resource_for(self, item: Item) -> str:
        """Return the resource of the platform that the item has run on, or else of its own."""
        if item.instance_id in self._platforms:
            return f"{FIT} {self._platforms[item.instance_id]}"
        if isinstance(item, Task) and self.resources.threads(f"{FIT} {item.platform}"):
            return f"{FIT} {item.platform}"
        return FIT

    @contextmanager
    def _explaining_outage(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # Dask has many ways to say that its scheduler has gone.
            # A client that is closing cancels its work, and may still get answers.
            if self.client.status != "running":
                raise _no_scheduler(self.settings, error) from None
            if isinstance(error, BugquarryError):
                raise
            try:
                self.client.nthreads(callback_timeout=10)
            except Exception:
                raise _no_scheduler(self.settings, error) from None
            raise
