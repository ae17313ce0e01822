"""The flows that make a release's images again, and that publish them."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Literal

from prefect import flow

from bugquarry.errors import InputError, UsageError
from bugquarry.progress import Journal, watcher
from bugquarry.records import Published, Record, Task
from bugquarry.settings import Settings, load_settings
from envbuilder import registry
from envbuilder.engine import Engine
from flows import pool
from miners.clones import REPO_NAME, open_repo
from reproducer.recheck import HOLDS, one_round
from reproducer.restore import ensure_image, local_name
from warehouse import queries, spool
from warehouse.shelf import shelf_for


class Restored(Record):
    instance_id: str
    state: Literal["present", "pulled", "built", "verified", "pushed", "failed"] = "failed"
    image: str | None = None
    problem: str | None = None


@flow(name="build-images", task_runner=pool.threads())
def build_images(
    release: Path | str,
    ids: list[str] | None = None,
    *,
    verify: bool = False,
    settings: Settings | None = None,
) -> list[Restored]:
    settings = settings or load_settings()
    tasks = list(shelf_for(release, settings).tasks(ids or None))
    return _for_each(
        tasks, ids, partial(_restore, engine=Engine(settings), verify=verify), settings
    )


@flow(name="push-images", task_runner=pool.threads())
def push_images(
    ids: list[str] | None = None, *, settings: Settings | None = None
) -> list[Restored]:
    """To `settings.registry`. The next release names what arrived there."""
    return push_missing(ids, settings or load_settings())


def push_missing(ids: list[str] | None, settings: Settings) -> list[Restored]:
    """Those named, or else all that the registry has not had."""
    if not settings.registry:
        raise UsageError("No registry is set. Add --registry, as in registry.example/team/tasks.")
    tasks = shelf_for(None, settings).tasks(ids or None)
    due = [row for row in tasks if ids or row.image.rpartition(":")[0] != settings.registry]
    return _for_each(due, ids, partial(_push, engine=Engine(settings)), settings)


def _for_each(
    tasks: list[Task], named: list[str] | None, work: Callable[[Task], Restored], settings: Settings
) -> list[Restored]:
    unknown = sorted(set(named or []) - {row.instance_id for row in tasks})
    results = [Restored(instance_id=name, problem="there is no such task") for name in unknown]
    for row, ending in pool.over_tasks(tasks, work, settings.workers):
        if isinstance(ending, BaseException):
            ending = Restored(instance_id=row.instance_id, problem=pool.explain(ending))
        watcher.get().finished(row.instance_id, ending.state, ending.problem or "")
        results.append(ending)
    return results


def _restore(row: Task, engine: Engine, verify: bool) -> Restored:
    restored = Restored(instance_id=row.instance_id, image=row.image, state=provide(row, engine))
    if not verify:
        return restored
    with engine.translating_errors():
        found = one_round(engine, row, row.image, Journal(row.instance_id))
    if found == HOLDS:
        return restored.but(state="verified")
    return restored.but(state="failed", problem=found.reason)


def _push(row: Task, engine: Engine) -> Restored:
    provide(row, engine)
    local = local_name(row)
    name = registry.published_name(engine.settings.registry or "", local)
    Journal(row.instance_id).begin("pushing its image")
    with engine.translating_errors():
        registry.push(engine, row.image, name)
    spool.put(engine.settings.home, published=[Published(local_image=local, image=name)])
    return Restored(instance_id=row.instance_id, image=name, state="pushed")


def provide(row: Task, engine: Engine) -> Literal["present", "pulled", "built"]:
    with engine.translating_errors():
        return ensure_image(engine, row, partial(clone_for, row, engine.settings))


def clone_for(row: Task, settings: Settings) -> Path:
    """Where `--clone-url` points; else the clone that was mined, if this home knows it."""
    if "clone_url" not in settings.model_fields_set:
        mined = queries.candidates_named(settings.home, [row.instance_id]).get(row.instance_id)
        if mined and Path(mined.clone).is_dir():
            return Path(mined.clone)
        if row.repo.startswith("local/"):
            raise InputError(f"{row.repo} came from a local clone. Name it with --clone-url.")
    if not re.fullmatch(REPO_NAME, row.repo):
        raise InputError(f"{row.repo} is no repository's name: the row was edited")
    return open_repo(row.repo, settings, [row.base_commit]).path
