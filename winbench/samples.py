"""Samples: solutions with their results, as the view `winbench_samples` shows them."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Literal

from bugquarry.records import WinSample
from warehouse import spool
from warehouse.database import load_spool
from winbench.running import SolutionResult
from winbench.tasks import WinTask

SampleWork = dict[str, Callable[[], WinSample]]
"""What makes each sample, by a title to show for it. The calls may run at the same time."""


def sample_of(
    task: WinTask,
    code: str,
    result: SolutionResult,
    *,
    run: str,
    purpose: Literal["eval", "collect"],
    model: str,
    number: int = 0,
) -> WinSample:
    """Return the record of one solution."""
    return WinSample(
        **dict(result),
        run=run,
        purpose=purpose,
        model=model,
        task=task.name,
        task_group=task.group,
        family=task.family,
        split=task.split,
        sample=number,
        code=code,
    )


def store_samples(home: Path, samples: Sequence[WinSample]) -> None:
    """Put samples into the warehouse."""
    spool.put(home, win_samples=samples)
    load_spool(home)
