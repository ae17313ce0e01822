"""The flow that makes a release's images again."""

from pathlib import Path
from typing import Literal

from prefect import flow, task
from prefect.cache_policies import NO_CACHE

from bugquarry.errors import EngineError, InputError, UsageError
from bugquarry.progress import watcher
from bugquarry.records import Record, Task
from bugquarry.settings import Settings, load_settings
from envbuilder.engine import Engine
from flows import pool
from miners.clones import open_repo
from reproducer.restore import recheck, restore_image
from warehouse import queries, releases


class Restored(Record):
    instance_id: str
    state: Literal["present", "built", "verified", "failed"] = "failed"
    image: str | None = None
    problem: str | None = None


@flow(name="build-images", task_runner=pool.threads())
def build_images(
    release: Path,
    ids: list[str] | None = None,
    *,
    verify: bool = False,
    settings: Settings | None = None,
) -> list[Restored]:
    settings = settings or load_settings()
    tasks = releases.read_tasks(release, ids or [])
    unknown = sorted(set(ids or []) - {row.instance_id for row in tasks})
    results = [Restored(instance_id=name, problem="not in this release") for name in unknown]
    engine = Engine(settings)
    watcher.get().queued(len(tasks))
    for row, ending in pool.completed(
        pool.interleaved(tasks, lambda row: row.repo),
        lambda row: restore.submit(row, engine, verify),
        settings.workers,
    ):
        if isinstance(ending, EngineError | UsageError):
            raise ending
        if isinstance(ending, BaseException):
            ending = Restored(instance_id=row.instance_id, problem=str(ending))
        watcher.get().finished(row.instance_id, ending.state, ending.problem or "")
        results.append(ending)
    return results


@task(task_run_name="{row.instance_id}", cache_policy=NO_CACHE)
def restore(row: Task, engine: Engine, verify: bool) -> Restored:
    with engine.translating_errors():
        built = not engine.has_image(row.image)
        if built:
            clone = _clone_for(row, engine.settings)
            tag = restore_image(
                engine, row.instance_id, row.repo, row.dockerfile, clone, row.base_commit
            )
            if tag != row.image:
                raise InputError(f"its Dockerfile gives {tag}, not {row.image}: the row was edited")
        problem = recheck(engine, row) if verify else None
    state = "failed" if problem else "verified" if verify else "built" if built else "present"
    return Restored(instance_id=row.instance_id, image=row.image, problem=problem).but(state=state)


def _clone_for(row: Task, settings: Settings) -> Path:
    """Where `--clone-url` points; else the clone that was mined, if this home knows it."""
    if "clone_url" not in settings.model_fields_set:
        mined = queries.candidates_named(settings.home, [row.instance_id]).get(row.instance_id)
        if mined and Path(mined.clone).is_dir():
            return Path(mined.clone)
        if row.repo.startswith("local/"):
            raise InputError(f"{row.repo} came from a local clone. Name it with --clone-url.")
    return open_repo(row.repo, settings, [row.base_commit]).path
