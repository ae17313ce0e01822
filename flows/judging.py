"""The judges of one run."""

from bugquarry.settings import Settings
from judges.panel import Panel
from warehouse import spool


def panel_for(settings: Settings) -> Panel:
    """Each call is spooled as it ends, so that not even a killed run hides what it spent."""
    if not settings.model:
        return Panel()
    from bugquarry.model.client import Model

    return Panel(Model(settings, lambda call: spool.put(settings.home, llm_calls=[call])))
