"""Placing each repository on one worker, and answering the jobs that run there.

A job's Prefect task stays here. Sent to a worker, it would carry the flow's parameters and
Prefect's login to a machine that runs strangers' code, and need a route back to the server.
"""

import asyncio
import pickle
import time
import uuid
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from importlib.metadata import version
from tempfile import TemporaryFile
from typing import IO, Any

from prefect_dask.client import PrefectDaskClient

from bugquarry.errors import BugquarryError, DockerError
from bugquarry.progress import reporter
from bugquarry.settings import Settings
from flows.runtime.cluster import line, shipping, worker
from flows.runtime.cluster.notes import Notes
from flows.runtime.executor import Found, Item, WorkerContext, WorkerLost
from judges.configured import judge_for
from miners.clones.finding import clone_for, commits_of

PATIENCE = 60
"""Seconds to wait for a first worker, and for an answer from one."""
_SURVEY_SECONDS = 5


@contextmanager
def connected(settings: Settings) -> Iterator["Cluster"]:
    try:
        client: Any = PrefectDaskClient(settings.dask_scheduler, timeout=10, set_as_default=False)
    except (OSError, ValueError, TypeError) as error:
        raise _no_scheduler(settings, error) from None
    with client:
        yield Cluster(client, settings)


def _no_scheduler(settings: Settings, error: Exception) -> DockerError:
    remedy = "Start it, or correct dask_scheduler."
    if str(settings.dask_scheduler).startswith("tls://"):
        remedy += " TLS needs the key and the variables of docs/cluster.md."
    return DockerError(
        f"No Dask scheduler answers at {settings.dask_scheduler} ({error}). {remedy}"
    )


class Cluster:
    def __init__(self, client: Any, settings: Settings) -> None:
        self.client = client
        self.settings = settings
        self.model = judge_for(settings).model
        self.threads: dict[str, int] = {}
        """By address, the workers that are fit."""
        self.platforms: dict[str, str | None] = {}
        """By address, what each worker's engine runs."""
        self.homes: dict[str, list[str]] = {}
        """The workers that have worked on each repository. The first that is suitable goes on."""
        self.problems: dict[str, str] = {}
        self._surveyed_at = 0.0

    def place(self, repo: str, busy: Sequence[str], platform: str | None = None) -> str | None:
        self._survey(wait=not busy)
        fit = self.threads.copy()
        native = {name: count for name, count in fit.items() if self.platforms[name] == platform}
        threads = native or fit
        free = {name: count - busy.count(name) for name, count in threads.items()}
        if not any(room > 0 for room in free.values()):
            return None
        homes = self.homes.setdefault(repo, [])
        if threads.keys().isdisjoint(homes):
            homes.append(max(free, key=lambda name: free[name] / threads[name]))
        home = next(name for name in homes if name in threads)
        return home if free[home] > 0 else None

    def run(self, machine: str, item: Item, work: Callable[[WorkerContext], Found]) -> Found:
        key, notes = f"{item.instance_id}-{uuid.uuid4().hex}", Notes(self.settings.home, item)
        sent = self.settings.model_dump(include=worker.SENT_SETTINGS)
        order = worker.Order(key, item, work, sent, notes.changes())
        with self._losing(machine):
            job = self.client.submit(worker.run, order, key=key, workers=[machine])
        try:
            with TemporaryFile() as pack:
                ending: Found = self._attend(job, machine, _Desk(self, item, pack), notes)
        finally:
            job.release()
        if isinstance(ending, DockerError):
            self.problems[machine] = f"The worker {machine} is left out: {ending}"
            raise self._lost(machine, self.problems[machine])
        if isinstance(ending, Exception):
            raise ending
        return ending

    def _attend(self, job: Any, machine: str, desk: "_Desk", notes: Notes) -> Any:
        answer = None
        while not job.done():
            with self._losing(machine):
                asked = self._on(machine, line.exchange, job.key, answer)
            answer = None
            if asked:
                number, packed = asked
                question: line.Question = pickle.loads(packed)
                notes.write(question.notes)
                if question.method == "end":
                    return question.arguments[0]
                answer = number, pickle.dumps(desk.answer(question))
        cause = job.exception() if job.status == "error" else job.status
        raise self._lost(machine, f"The worker {machine} did not run the job ({cause}).")

    def _on(self, machine: str, function: Callable[..., Any], *arguments: Any) -> Any:
        found = self.client.run(function, *arguments, workers=[machine], callback_timeout=PATIENCE)
        return found[machine]

    @contextmanager
    def _losing(self, machine: str) -> Iterator[None]:
        try:
            yield
        except Exception:  # Dask has many ways to say that a connection is gone.
            raise self._lost(machine, f"The worker {machine} was lost.") from None

    def _lost(self, machine: str, message: str) -> WorkerLost:
        """It gets no more work until a survey finds it fit."""
        self.threads.pop(machine, None)
        return WorkerLost(message)

    def _survey(self, *, wait: bool) -> None:
        deadline = time.monotonic() + PATIENCE
        while True:
            if time.monotonic() > self._surveyed_at + _SURVEY_SECONDS:
                self._take_in_workers()
                self._surveyed_at = time.monotonic()
            if self.threads or not wait:
                return
            if (self.problems and not self.homes) or time.monotonic() > deadline:
                cause = next(iter(self.problems.values()), "Start one with `dask worker`.")
                raise DockerError(f"{self.settings.dask_scheduler} has no fit worker. {cause}")
            time.sleep(1)

    def _take_in_workers(self) -> None:
        try:
            offered = self.client.nthreads(callback_timeout=PATIENCE)
        except Exception as error:
            raise _no_scheduler(self.settings, error) from None
        for name in self.threads.keys() - offered.keys():
            self.threads.pop(name, None)
        news = []
        for name in offered.keys() - self.threads.keys() - self.problems.keys():
            with suppress(OSError, KeyError):  # It has gone again.
                if problem := self._examine(name):
                    self.problems[name] = f"The worker {name} is left out: {problem}"
                    news.append(self.problems[name])
                else:
                    self.threads[name] = offered[name]
        if self.threads or self.homes:  # Otherwise the run ends with an error that says it.
            for message in news:
                reporter.get().say(message)

    def _examine(self, name: str) -> str | None:
        async def report() -> bytes:
            """Sent by value, so that a worker without Bugquarry can say so."""

            def made() -> bytes:
                from flows.runtime.cluster import worker

                return pickle.dumps(worker.report())

            return await asyncio.to_thread(made)

        ours = version("bugquarry")
        try:
            found: worker.Report = pickle.loads(self._on(name, report))
        except ImportError:
            return f"Install bugquarry[cluster] {ours} there."
        if found.version != ours:
            return f"It has Bugquarry {found.version}. Install {ours} there."
        self.platforms[name] = found.platform
        for repo in found.repos:
            homes = self.homes.setdefault(repo, [])
            if name not in homes:
                homes.append(name)
        return found.problem


class _Desk:
    """What a job may ask for."""

    def __init__(self, cluster: Cluster, item: Item, pack: IO[bytes]) -> None:
        self.cluster = cluster
        self.item = item
        self._pack = pack

    def answer(self, question: line.Question) -> Any:
        try:
            return getattr(self, question.method)(*question.arguments)
        except BugquarryError as error:
            return line.portable(error)

    def say(self, message: str) -> None:
        reporter.get().say(message)

    def working(self, activity: str) -> None:
        reporter.get().working(self.item.instance_id, activity)

    def model(self, method: str, *arguments: Any) -> Any:
        return getattr(self.cluster.model, method)(*arguments)

    def pack(self, held: list[str]) -> tuple[bytes, bytes]:
        clone = clone_for(self.item, self.cluster.settings)
        self._pack.seek(0)
        self._pack.truncate()
        refs = shipping.pack(clone, commits_of(self.item), held, self._pack)
        self._pack.seek(0)
        return refs

    def read(self) -> bytes:
        return self._pack.read(shipping.CHUNK_BYTES)
