"""The model and the judges of one run."""

from typing import TYPE_CHECKING

from bugquarry.settings import Settings
from judges.judge import Judge
from warehouse import spool

if TYPE_CHECKING:
    from bugquarry.llm.client import ModelClient


def judge_for(settings: Settings) -> Judge:
    return Judge(model_for(settings) if settings.model else None)


def model_for(settings: Settings) -> "ModelClient":
    """Each call is spooled as it ends, so that not even a killed run hides what it spent."""
    from bugquarry.llm.client import ModelClient

    return ModelClient(settings, lambda call: spool.put(settings.home, llm_calls=[call]))
