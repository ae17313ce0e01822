"""The scheduled flows as served deployments, which need no work pool."""

import logging
from typing import cast
from uuid import UUID

from prefect import get_client
from prefect.client.schemas.objects import ConcurrencyLimitConfig, ConcurrencyLimitStrategy
from prefect.deployments.runner import RunnerDeployment
from prefect.runner import Runner
from prefect.types.entrypoint import EntrypointType

from flows import scheduled
from flows.health.webhook import set_automation
from flows.runtime.leftovers import crash_unfinished_runs

SCHEDULES = {
    "ingest": "10 * * * *",
    "reproduce": "*/10 * * * *",
    "recheck": "0 21 * * *",
    "release": "0 0 * * *",
}
"""In UTC. GH Archive publishes an hour some five minutes after it ends."""

_ONE_AT_A_TIME = ConcurrencyLimitConfig(
    limit=1, collision_strategy=ConcurrencyLimitStrategy.CANCEL_NEW
)
"""Runs never pile up behind a long one. A killed run's slot comes back when its lease ends."""


def register(*, with_webhook: bool) -> tuple[Runner, dict[str, UUID]]:
    """Create or update the deployments, and return their runner and their ids by name."""
    logging.getLogger("prefect.runner").setLevel(logging.WARNING)
    runner = Runner(name="bugquarry", pause_on_shutdown=False)
    deployment_ids: dict[str, UUID] = {}
    for name, cron in SCHEDULES.items():
        deployment = getattr(scheduled, name).to_deployment(
            name,
            cron=cron,
            concurrency_limit=_ONE_AT_A_TIME,
            entrypoint_type=EntrypointType.MODULE_PATH,
        )
        # Outside an event loop, Prefect returns the id itself and no coroutine.
        deployment_ids[name] = cast(UUID, runner.add_deployment(deployment))
    if with_webhook:
        notify = scheduled.notify.to_deployment(
            "notify", concurrency_limit=1, entrypoint_type=EntrypointType.MODULE_PATH
        )
        deployment_ids["notify"] = cast(UUID, runner.add_deployment(cast(RunnerDeployment, notify)))
    set_automation(deployment_ids.get("notify"))
    # Closing the runs that a killed runner left also frees their deployments' slots. A server
    # that went down with them has forgotten their leases, and would never free them.
    with get_client(sync_client=True) as client:
        crash_unfinished_runs(client, {"deployment_id": {"any_": list(deployment_ids.values())}})
    return runner, deployment_ids
