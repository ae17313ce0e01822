"""What the winbench flows share."""

from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from pathlib import Path
from tempfile import TemporaryFile
from typing import Literal, TypeVar

from bugquarry.errors import CandidatePaused, Paused, UsageError
from bugquarry.progress import reporter
from bugquarry.records import WinSample
from bugquarry.settings import Settings
from flows.runtime.task_runs import titled
from warehouse import spool
from warehouse.database import load_spool
from warehouse.winbench import has_samples
from winbench.general import read_general
from winbench.running import Verdict
from winbench.runs import Draw, Run, digest_of, reply_file
from winbench.tasks import Task, chosen, load_tasks

Found = TypeVar("Found")


def tasks_for(
    folders: Sequence[Path] | None, general: Path | None, names: Sequence[str] | None
) -> list[Task]:
    every = load_tasks(folders or []) + (read_general(general) if general else [])
    return chosen(every, names or [])


def make_folder(folder: Path) -> None:
    """Before the work whose results go there."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        TemporaryFile(dir=folder).close()
    except (FileExistsError, NotADirectoryError):
        raise UsageError(f"{folder} is a file, or lies in one. Give another --out.") from None


def served_run(
    identity: Sequence[object], draws: Sequence[Draw], settings: Settings, *, fresh: bool = False
) -> Run:
    """Return the run for these draws of a served model. Close it when the work is finished.

    A server may put new weights behind an old name and show no sign of it. So only work that was
    interrupted uses its replies again.
    """
    home = settings.home
    # Earlier versions kept every reply under the identity alone. Stored samples mean it finished.
    earlier = digest_of(identity)
    was_begun = any(reply_file(home, earlier, draw).exists() for draw in draws)
    unfinished = earlier if was_begun and not has_samples(home, earlier) else None
    return Run(home, [identity, draws], fresh=fresh, unfinished=unfinished)


def run_each(
    work: Mapping[str, Callable[[], Found]],
    told: Callable[[Found], tuple[str, str]],
    settings: Settings,
) -> list[Found]:
    """Run a Prefect task for each title, on this machine.

    After a failure, no other starts, unless it held only that one back. Either way it is raised.
    """
    failures: list[Exception] = []
    held_back: list[Exception] = []

    def run(title: str) -> list[Found]:
        try:
            if failures or reporter.get().draining.is_set():
                raise Paused("It was interrupted. The same command goes on.")
            found: Found = titled(title, work[title])
        except CandidatePaused as pause:
            held_back.append(pause)
            return []
        except Exception as error:
            failures.append(error)
            return []
        reporter.get().finished(title, *told(found))
        return [found]

    reporter.get().queued(len(work))
    with ThreadPoolExecutor(settings.workers) as pool:
        futures = [pool.submit(copy_context().run, run, title) for title in work]
    if failures or held_back:
        raise [*failures, *held_back][0]
    return [found for future in futures for found in future.result()]


def sample_of(
    task: Task,
    code: str,
    verdict: Verdict,
    *,
    run: str,
    purpose: Literal["eval", "collect"],
    model: str,
    number: int = 0,
) -> WinSample:
    return WinSample(
        **dict(verdict),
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


def outcome_of(sample: WinSample) -> tuple[str, str]:
    return ("passed", "") if sample.passed else ("failed", sample.reason)


def store(samples: Sequence[WinSample], settings: Settings) -> None:
    spool.put(settings.home, win_samples=samples)
    load_spool(settings.home)
