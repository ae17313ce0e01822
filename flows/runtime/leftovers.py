"""Cleaning up on a Prefect server after a process that was killed."""

from collections.abc import Mapping

from prefect.client.orchestration import SyncPrefectClient
from prefect.client.schemas.actions import GlobalConcurrencyLimitUpdate
from prefect.client.schemas.filters import FlowRunFilter, TaskRunFilter
from prefect.states import Crashed

_UNFINISHED = {"state": {"type": {"any_": ["PENDING", "RUNNING", "CANCELLING"]}}}
_UNFINISHED_TASKS = {"state": {"type": {"any_": ["SCHEDULED", "PENDING", "RUNNING"]}}}
"""A task run that waits for its retry is `SCHEDULED`."""
_PAGE_SIZE = 200
_MESSAGE = "Bugquarry was stopped."


def crash_unfinished_runs(client: SyncPrefectClient, flow_runs: Mapping[str, object]) -> None:
    """Mark as Crashed whatever is unfinished among some flow runs and their task runs.

    `flow_runs` holds the fields of a `FlowRunFilter`. With none, it means every flow run.
    """
    _crash_task_runs(client, FlowRunFilter.model_validate(flow_runs))
    unfinished = FlowRunFilter.model_validate({**flow_runs, **_UNFINISHED})
    for run in client.read_flow_runs(flow_run_filter=unfinished):
        client.set_flow_run_state(run.id, Crashed(message=_MESSAGE), force=True)


def _crash_task_runs(client: SyncPrefectClient, flow_runs: FlowRunFilter) -> None:
    unfinished = TaskRunFilter.model_validate(_UNFINISHED_TASKS)
    while True:
        page = client.read_task_runs(
            flow_run_filter=flow_runs, task_run_filter=unfinished, limit=_PAGE_SIZE
        )
        for run in page:
            client.set_task_run_state(run.id, Crashed(message=_MESSAGE), force=True)
        if len(page) < _PAGE_SIZE:
            return


def free_slots(client: SyncPrefectClient) -> None:
    """Free every slot of the limits on builds, test runs and model calls.

    A server counts taken slots in its database, but keeps their leases in memory. So the next
    server on that database finds slots that no lease would ever give back.
    """
    for limit in client.read_global_concurrency_limits(limit=_PAGE_SIZE):
        if limit.name.startswith("tag:bugquarry-") and limit.active_slots:
            update = GlobalConcurrencyLimitUpdate(active_slots=0)
            client.update_global_concurrency_limit(limit.name, update)
