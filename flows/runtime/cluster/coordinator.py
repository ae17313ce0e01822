"""Submitting work to Dask, and answering its calls until it has a result.

The Prefect task stays on the coordinator. `DaskTaskRunner` would send the flow's parameters and
Prefect's login to machines that run strangers' code.
"""

import pickle
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import Any, TypeVar, cast

from distributed import Client
from prefect_dask.client import PrefectDaskClient

from bugquarry.errors import BugquarryError, DockerError, WorkerLost
from bugquarry.progress import reporter
from bugquarry.settings import Settings
from flows.runtime.cluster import worker
from flows.runtime.cluster.channel import Mailbox, RemoteCall, picklable
from flows.runtime.cluster.commits import CommitSender
from flows.runtime.cluster.pool import PATIENCE_SECONDS, WorkerPool
from flows.runtime.executor import Item
from flows.runtime.limits import limited_judge
from verifier.context import WorkerContext

T = TypeVar("T")
MAX_LOSSES = 3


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
    """Does the work on the workers of a Dask cluster."""

    def __init__(self, client: Client, settings: Settings) -> None:
        self.client = client
        self.settings = settings
        self.judge = limited_judge(settings)
        self.pool = WorkerPool(client)

    def slots(self) -> int:
        with self._explaining_outage():
            return sum(self.pool.wait_for_fit().values())

    def run(self, item: Item, work: Callable[[WorkerContext], T]) -> T:
        sent_settings = self.settings.model_dump(include=worker.SENT_SETTINGS)
        order = pickle.dumps(worker.Order(item, work, sent_settings))
        with self._explaining_outage(), closing(CommitSender(item, self.settings)) as commits:
            return cast(T, _RemoteWork(self, item, commits).run(order))

    @contextmanager
    def _explaining_outage(self) -> Iterator[None]:
        try:
            yield
        except BugquarryError:
            raise
        except Exception as error:  # Dask has many ways to say that its scheduler has gone.
            try:
                self.client.nthreads(callback_timeout=10)
            except Exception:
                raise _no_scheduler(self.settings, error) from None
            raise


class _RemoteWork:
    """One piece of work, through all of its starts. The worker calls `started` and `finished`."""

    def __init__(self, executor: ClusterExecutor, item: Item, commits: CommitSender) -> None:
        self._client = executor.client
        self._pool = executor.pool
        self._item = item
        self._targets = {
            "work": self,
            "model": executor.judge.model,
            "commits": commits,
            "reporter": reporter.get(),
        }
        self._allowed: set[str] = set()
        """The workers that Dask may choose from."""
        self._running_on: str | None = None
        self._waiting_since = time.monotonic()
        self._losses = 0
        self._result: list[object] = []
        self._last_turn: dict[object, object] = {}
        """The model's latest turn in a conversation, which the worker may not have saved yet."""
        self._unsaved_turn: dict[object, object] = {}

    def run(self, order: bytes) -> object:
        """Return the work's result, or raise its error."""
        while not self._result:
            self._allowed = self._pool.preferred(self._item)
            if self._allowed:
                self._submit_and_serve(order)
            elif time.monotonic() < self._waiting_since + PATIENCE_SECONDS:
                time.sleep(1)
            else:
                raise WorkerLost("No worker is left of the platform on which it was begun.")
        if isinstance(self._result[0], Exception):
            raise self._result[0]
        return self._result[0]

    def started(self, key: str, address: str) -> None:
        if self._running_on:  # Dask has started it again before we noticed the loss.
            self._note_loss(f"The worker {self._running_on} was lost.")
        self._running_on = address
        self._pool.hold(self._item, address)
        # If this worker is lost, Dask may now run the task again on any suitable one.
        self._allowed = self._pool.suitable(self._item) | {address}
        assert self._client.scheduler
        self._client.sync(self._client.scheduler.set_restrictions, worker={key: [*self._allowed]})

    def finished(self, address: str, result: object) -> None:
        if isinstance(result, DockerError):
            self._note_loss(self._pool.leave_out(address, result))
        else:
            self._pool.note_work(self._item, address)
            self._result.append(result)

    def _submit_and_serve(self, order: bytes) -> None:
        """Answer calls until there is a result, or the work must be offered to other workers."""
        key = f"bugquarry-{uuid.uuid4().hex}"
        with ExitStack() as stack:
            calls = stack.enter_context(closing(Mailbox(key, self._client)))
            task = self._client.submit(worker.run, key, order, key=key, workers=[*self._allowed])
            stack.callback(task.release)
            stack.callback(self._pool.release, self._item)
            replies = None
            while not self._result and self._is_well_placed():
                for call in calls.receive():
                    if call.method == "started":
                        replies = stack.enter_context(closing(Mailbox(call.reply_to, self._client)))
                    if replies and call.reply_to == replies.name:
                        replies.send(self._answer(call))
                if task.status == "error" and not self._result:
                    self._note_loss(f"Its worker failed ({task.exception()}).")
                if task.done():
                    return

    def _is_well_placed(self) -> bool:
        if self._running_on and self._running_on not in self._pool.fit():
            self._note_loss(f"The worker {self._running_on} was lost.")
        return bool(self._running_on) or self._allowed == self._pool.preferred(self._item)

    def _note_loss(self, cause: str) -> None:
        self._losses += 1
        if self._losses == MAX_LOSSES:
            raise WorkerLost(f"It has lost {MAX_LOSSES} workers. {cause}")
        reporter.get().say(f"{self._item.instance_id}: {cause} It starts again.")
        self._running_on = None
        self._waiting_since = time.monotonic()
        self._unsaved_turn = self._last_turn

    def _answer(self, call: RemoteCall) -> object:
        method = getattr(self._targets[call.target], call.method)
        if call.target == "work":  # Its errors are for our caller, not for the worker.
            return method(*call.arguments)
        try:
            if call.method == "act":
                return self._act_once(method, *call.arguments)
            return method(*call.arguments)
        except BugquarryError as error:
            return picklable(error)

    def _act_once(self, act: Callable[..., object], context: object, *rest: list[Any]) -> object:
        """Return the model's next turn. One that a lost worker never saved is not paid again."""
        turn = (context, sum(message["role"] == "assistant" for message in rest[0]))
        reply = self._unsaved_turn.pop(turn, None) or act(context, *rest)
        self._last_turn = {turn: reply}
        return reply
