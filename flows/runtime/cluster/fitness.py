"""Each worker checks itself, and advertises as Dask resources what work it is fit for."""

import asyncio
import time
from collections import Counter
from importlib.metadata import version
from threading import Lock

from distributed import Client, Status, Worker, WorkerPlugin

from bugquarry.errors import DockerError
from bugquarry.progress import reporter
from flows.runtime.cluster.worker import LEFT_OUT

VERSION = version("bugquarry")
FIT = f"bugquarry {VERSION}"
"""The resource of every fit worker. It also has `FIT`, a space and its platform."""
PATIENCE_SECONDS = 60
REFRESH_SECONDS = 2


def _self_check() -> WorkerPlugin:
    """Return the plugin. Dask sends a nested class by value, so it runs without Bugquarry too."""

    def examine() -> str:
        """Return this machine's platform, or raise the reason why it can do no work."""
        try:
            if version("bugquarry") != VERSION:
                raise ValueError(
                    f"It has Bugquarry {version('bugquarry')}. Install {VERSION} there."
                )
            from flows.runtime.cluster.worker import check_machine
        except ImportError:
            raise ValueError(f"Install bugquarry[cluster] {VERSION} there.") from None
        return check_machine()

    class SelfCheck(WorkerPlugin):
        async def setup(self, worker: Worker) -> None:
            ours = [name for name in worker.state.total_resources if name.startswith(FIT)]
            resources = dict.fromkeys(ours, 0)
            try:
                platform = await asyncio.to_thread(examine)
                resources[FIT] = resources[f"{FIT} {platform}"] = worker.state.nthreads
            except Exception as error:
                worker.log_event(LEFT_OUT, f"The worker {worker.address} is left out: {error}")
            await worker.set_resources(**resources)
            if worker.status == Status.running:
                # The scheduler offers its waiting tasks only to a worker that starts or resumes.
                worker.status = Status.paused
                worker.status = Status.running

    return SelfCheck()


class Resources:
    """The resources that the workers advertise. Present and future workers are checked."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._lock = Lock()
        self._totals: Counter[str] = Counter()
        self._read_at = 0.0
        self._had_workers = False
        self._problems: list[str] = []
        self._reported = 0
        client.subscribe_topic(LEFT_OUT, lambda event: self._problems.append(event[1]))
        client.register_plugin(_self_check(), name=FIT)

    def threads(self, resource: str) -> int:
        """Return how many threads have a resource. Workers that were left out are reported."""
        with self._lock:
            if time.monotonic() > self._read_at + REFRESH_SECONDS:
                self._totals = Counter()
                for worker in self._client.scheduler_info(n_workers=-1)["workers"].values():
                    self._totals.update(worker["resources"])
                self._read_at = time.monotonic()
            self._had_workers |= self._totals[FIT] > 0
            if self._had_workers:  # Otherwise the run ends with an error that says the same.
                for problem in self._problems[self._reported :]:
                    reporter.get().say(problem)
                    self._reported += 1
            return self._totals[resource]

    def wait_for_workers(self) -> int:
        """Return the threads of all fit workers. Raises `DockerError` if none comes."""
        deadline = time.monotonic() + PATIENCE_SECONDS
        while not (threads := self.threads(FIT)):
            if time.monotonic() > deadline or (self._problems and not self._had_workers):
                cause = self._problems[0] if self._problems else "Start one with `dask worker`."
                raise DockerError(f"The Dask cluster has no fit worker. {cause}")
            time.sleep(1)
        return threads
