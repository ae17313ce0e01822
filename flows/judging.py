"""The model and the judges of one run."""

from typing import TYPE_CHECKING

from bugquarry.settings import Settings
from judges.panel import Panel
from warehouse import spool

if TYPE_CHECKING:
    from bugquarry.model.client import Model


def panel_for(settings: Settings) -> Panel:
    return Panel(model_for(settings) if settings.model else None)


def model_for(settings: Settings) -> "Model":
    """Each call is spooled as it ends, so that not even a killed run hides what it spent."""
    from bugquarry.model.client import Model

    return Model(settings, lambda call: spool.put(settings.home, llm_calls=[call]))
