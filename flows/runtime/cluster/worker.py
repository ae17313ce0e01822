"""A job on a Dask worker, with that machine's Docker, mirrors and home."""

import logging
from collections.abc import Callable
from contextlib import suppress
from contextvars import copy_context
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any, NamedTuple

from bugquarry.errors import BugquarryError
from bugquarry.home import make_home
from bugquarry.last_used import holding
from bugquarry.llm.replies import CallContext, Reply
from bugquarry.progress import ProgressReporter, reporter
from bugquarry.settings import Settings, load_settings
from disk.budget import Budget
from envbuilder.docker.client import DockerClient
from envbuilder.docker.gc import remove_unstarted
from flows.runtime.cluster import line, shipping
from flows.runtime.cluster.notes import Notes
from flows.runtime.executor import Item, WorkerContext
from judges.judge import Judge
from miners.clones.finding import commits_of

SENT_SETTINGS = {
    *("model", "votes", "agent_steps", "agent_timeout", "test_rounds", "candidate_cap"),
    *("prompt_characters", "registry", "memory_mb", "max_processes", "install_timeout"),
    *("run_timeout", "test_timeout", "test_budget", "strength_budget"),
    *("min_patch_lines", "max_patch_files", "max_patch_mb"),
}
"""Those that decide a result. A worker takes all others from its own machine."""


class Order(NamedTuple):
    key: str
    item: Item
    work: Callable[[WorkerContext], Any]
    settings: dict[str, Any]
    notes: dict[str, str]


class Report(NamedTuple):
    version: str
    repos: list[str]
    """Those that it has worked on, and so has the caches of."""
    problem: str | None = None
    platform: str | None = None


def report() -> Report:
    # Dask would log a line for each of the coordinator's polls.
    logging.getLogger("distributed.worker").addFilter(_is_news)
    try:
        with (docker := DockerClient(settings := load_settings())).translating_errors():
            docker.require_caps()
            remove_unstarted(docker)
    except (BugquarryError, OSError) as error:
        return Report(version("bugquarry"), [], str(error))
    marks = settings.home.glob("repos/*")
    repos = [mark.name.replace("+", "/") for mark in marks]
    return Report(version("bugquarry"), repos, platform=docker.platform)


def _is_news(record: logging.LogRecord) -> bool:
    return "out-of-band function" not in str(record.msg)


def run(order: Order) -> None:
    """Even the result goes by the line, so that Dask never holds one and runs the job again."""
    try:
        with suppress(line.Abandoned):
            copy_context().run(_Job(order).run)
    finally:
        line.hang_up(order.key)
    with suppress(BugquarryError, OSError):
        _budget().keep_if_due()


@cache
def _budget() -> Budget:
    return Budget(load_settings())


class _Job(ProgressReporter):
    def __init__(self, order: Order) -> None:
        super().__init__()
        self.order = order
        self.settings = load_settings().model_copy(update=order.settings)
        self.notes = Notes(self.settings.home, order.item)

    def run(self) -> None:
        reporter.set(self)
        try:
            with holding():
                ending = self._work()
        except Exception as error:
            ending = line.portable(error)
        self.ask("end", ending)

    def ask(self, method: str, *arguments: Any) -> Any:
        return line.ask(self.order.key, line.Question(method, arguments, self.notes.changes()))

    def say(self, message: str) -> None:
        self.ask("say", message)

    def working(self, instance_id: str, activity: str) -> None:
        self.ask("working", activity)

    def _work(self) -> Any:
        make_home(home := self.settings.home)
        self.notes.mirror(self.order.notes)
        (home / "repos").mkdir(exist_ok=True)
        (home / "repos" / self.order.item.repo.replace("/", "+")).touch()
        judge = Judge(_RemoteModel(self.settings, self.ask) if self.settings.model else None)
        with (docker := DockerClient(self.settings)).translating_errors():
            return self.order.work(WorkerContext(docker, judge, self._clone))

    def _clone(self) -> Path:
        item = self.order.item
        return shipping.receive(self.settings.home, item.repo, commits_of(item), self.ask)


class _RemoteModel:
    """The coordinator makes each call, so that its cache and its caps hold for all workers."""

    def __init__(self, settings: Settings, ask: Callable[..., Any]) -> None:
        self.settings = settings
        self.name = settings.model or ""
        self._ask = ask

    def ask(
        self, call_context: CallContext, prompt: str, form: type[Reply], sample: int = 0
    ) -> Reply:
        reply: Reply = self._ask("model", "ask", call_context, prompt, form, sample)
        return reply

    def act(self, call_context: CallContext, messages: list[Any], tools: list[Any]) -> Any:
        return self._ask("model", "act", call_context, messages, tools)

    def check_budget(self) -> None:
        self._ask("model", "check_budget")
