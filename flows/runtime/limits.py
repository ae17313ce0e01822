"""The limits on builds, test runs and model calls, as Prefect's concurrency limits on tags."""

from bugquarry.settings import Settings
from judges.configured import judge_for
from judges.judge import Judge

BUILDS = "bugquarry-builds"
TEST_RUNS = "bugquarry-test-runs"
MODEL_CALLS = "bugquarry-model-calls"


def limited_judge(settings: Settings) -> Judge:
    """Return the run's judge. Each call of its model takes a slot of `max_model_calls`."""
    return judge_for(settings)
