"""The limits on builds, test runs and model calls, as Prefect's concurrency limits on tags."""

from contextlib import AbstractContextManager

from prefect import get_client
from prefect.concurrency.sync import concurrency

from bugquarry.settings import Settings
from judges.configured import judge_for
from judges.judge import Judge

BUILDS = "bugquarry-builds"
TEST_RUNS = "bugquarry-test-runs"
MODEL_CALLS = "bugquarry-model-calls"


def apply_limits(settings: Settings) -> None:
    """Give Prefect's server the limits that are set. Another run's limits stay."""
    with get_client(sync_client=True) as client:
        for tag, limit in _limits(settings).items():
            if limit:
                client.upsert_global_concurrency_limit_by_name(f"tag:{tag}", limit)


def tag_if_limited(tag: str | None, settings: Settings) -> str | None:
    """Return the tag only if its limit is set, as the server may still hold an earlier run's."""
    if tag and _limits(settings)[tag]:
        return tag
    return None


def limited_judge(settings: Settings) -> Judge:
    """Return the run's judge. Each call of its model takes a slot of `max_model_calls`."""
    if not settings.max_model_calls:
        return judge_for(settings)
    return judge_for(settings, slot=_model_call_slot)


def _model_call_slot() -> AbstractContextManager[None]:
    return concurrency(f"tag:{MODEL_CALLS}", lease_duration=60)


def _limits(settings: Settings) -> dict[str, int | None]:
    return {
        BUILDS: settings.max_builds,
        TEST_RUNS: settings.max_test_runs,
        MODEL_CALLS: settings.max_model_calls,
    }
