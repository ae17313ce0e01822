"""Choosing between this machine and a cluster."""

from collections.abc import Iterator
from contextlib import contextmanager

from bugquarry.errors import UsageError
from bugquarry.settings import Settings
from flows.runtime.executor import Executor, LocalExecutor


@contextmanager
def executor_for(settings: Settings) -> Iterator[Executor]:
    """Give the cluster that the settings name, or else this machine."""
    if not settings.dask_scheduler:
        yield LocalExecutor(settings)
        return
    try:
        from flows.runtime.cluster.coordinator import connected
    except ModuleNotFoundError:
        raise UsageError("dask_scheduler needs Dask. Install bugquarry[cluster].") from None
    with connected(settings) as cluster:
        yield cluster
