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
    """Return a judge that asks the model of the settings, or uses rules if they name none."""
    return Judge(model_for(settings, slot) if settings.model else None)


def model_for(settings: Settings, slot: CallSlot = nullcontext) -> "ModelClient":
    """Return the model. Each call is spooled as it ends, so a killed run still shows its cost."""
    from bugquarry.llm.client import ModelClient

    return ModelClient(settings, lambda call: spool.put(settings.home, llm_calls=[call]), slot=slot)
