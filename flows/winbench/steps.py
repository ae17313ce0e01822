"""Running winbench's work as Prefect tasks, on this machine."""

from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from typing import TypeVar, cast

from prefect import State

from bugquarry.errors import CandidatePaused, Paused
from bugquarry.last_used import holding
from bugquarry.progress import reporter
from bugquarry.records import WinSample
from bugquarry.settings import Settings
from flows.runtime.task_runs import Status, TaskOptions, result_of, titled_task
from winbench.samples import SampleWork, store_samples

T = TypeVar("T")


def run_task(name: str, title: str, work: Callable[[], T], status_of: Callable[[T], Status]) -> T:
    """Do some work as a Prefect task. Return what it returns, or raise what it raises."""
    task = titled_task(holding()(work), status_of, title, TaskOptions(name))
    state = cast(State[object], task(return_state=True))
    result = result_of(state)
    if isinstance(result, BaseException):
        raise result
    return cast(T, result)


def run_each(
    name: str,
    work: Mapping[str, Callable[[], T]],
    status_of: Callable[[T], Status],
    settings: Settings,
) -> list[T]:
    """Run a task for each title, `workers` at a time, and return the results in order.

    After an error no other task starts, unless it paused only its own. Either way it is raised.
    """
    results: dict[str, T] = {}
    errors: list[Exception] = []
    pauses: list[Exception] = []

    def run(title: str) -> None:
        try:
            if errors or reporter.get().draining.is_set():
                raise Paused("It was interrupted. The same command goes on.")
            results[title] = run_task(name, title, work[title], status_of)
            status = status_of(results[title])
            reporter.get().finished(title, status.name, status.reason)
        except CandidatePaused as pause:
            pauses.append(pause)
        except Exception as error:
            errors.append(error)

    reporter.get().queued(len(work))
    with ThreadPoolExecutor(settings.workers) as pool:
        futures = [pool.submit(copy_context().run, run, title) for title in work]
    if errors or pauses:
        raise (errors + pauses)[0]
    for future in futures:
        future.result()
    return [results[title] for title in work]


def run_samples(name: str, work: SampleWork, settings: Settings) -> list[WinSample]:
    """Run a task for each sample, and store the samples once all are there."""
    samples = run_each(name, work, _sample_status, settings)
    store_samples(settings.home, samples)
    return samples


def _sample_status(sample: WinSample) -> Status:
    if sample.passed:
        return Status("passed", "passed")
    return Status("rejected", "not passed", sample.reason)
