"""The model and the judges of one run."""

from contextlib import nullcontext
from typing import TYPE_CHECKING

from bugquarry.llm.replies import CallSlot
from bugquarry.settings import Settings
from judges.judge import Judge
from warehouse import spool

if TYPE_CHECKING:
    from bugquarry.llm.client import ModelClient


def judge_for(settings: Settings, slot: CallSlot = nullcontext) -> Judge:
    return Judge(model_for(settings, slot) if settings.model else None)


def model_for(settings: Settings, slot: CallSlot = nullcontext) -> "ModelClient":
    """Each call is spooled as it ends, so that not even a killed run hides what it spent."""
    from bugquarry.llm.client import ModelClient

    return ModelClient(settings, lambda call: spool.put(settings.home, llm_calls=[call]), slot=slot)
