"""The repair agent: one task, from its statement to a patch."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from pydantic import BaseModel, Field

from bugquarry.errors import BugquarryError, InputError
from bugquarry.git import Tree
from bugquarry.llm.loop import Conversation, Done, PromptRefused, Role, Stalled, Tool
from bugquarry.llm.replies import CallContext, Model
from bugquarry.progress import AttemptLog
from bugquarry.records import Task
from bugquarry.secrets import without_secrets
from bugquarry.templates import render
from bugquarry.text import storable
from envbuilder.docker.checkout import copy_checkout
from envbuilder.docker.client import DockerClient
from envbuilder.runner.agent_shell import Command
from evaluation.runs import task_digest
from solvers import editing
from solvers.records import Problem, Strategy, Trajectory, statement_digest
from solvers.reproduction import run_again
from solvers.rust.forger import Forger, Trace
from solvers.workspace import REPRO, Workspace

REPORTED = "it reported"


class Shell(Command):
    """Run bash in /testbed, offline. Files last; variables and the working folder do not."""


class Report(BaseModel):
    """End the work. What you have changed in /testbed is your patch."""

    summary: str = Field(description="The cause and the change, in a few sentences")
    reproduction: str | None = Field(
        None, description="The bash command that fails without the fix and passes with it"
    )


def solve_task(
    task: Task, strategy: Strategy, docker: DockerClient, model: Model, subject: str
) -> Trajectory:
    """However the agent ends, what it has changed by then is its patch."""
    started, attempt_log = time.monotonic(), AttemptLog(task.instance_id)
    system = render("solvers", "system.md.j2", skill=strategy.skill)
    role = Role(system, "solve_cap", "solve_steps", without_secrets)
    conversation = Conversation(model, CallContext("solve", subject), attempt_log, role)
    with TemporaryDirectory() as folder:
        attempt_log.begin("starting its sandbox")
        with Workspace(docker, Problem.of(task)) as desk:
            base, made = copy_checkout(desk.box(), task.base_commit, Path(folder))
            try:
                report, ending = _work(conversation, desk, base, strategy), REPORTED
            except Stalled as stalled:
                if isinstance(stalled, PromptRefused) and not _steps(conversation):
                    raise InputError(f"The model gave no reply, as {stalled}.") from None
                report, ending = Report(summary=""), str(stalled)
        if not _steps(conversation):
            raise BugquarryError(f"The model gave no reply, as {ending}.")
        reproduction = None
        if command := storable(report.reproduction or "").strip():
            attempt_log.begin("running its reproduction again")
            reproduction = run_again(command, desk.work, task, base, made, docker)
    return Trajectory(
        instance_id=task.instance_id,
        model_patch=desk.work.patch,
        ending=storable(ending),
        summary=storable(report.summary),
        reproduction=reproduction,
        steps=_steps(conversation),
        cost_usd=round(conversation.spent("cost"), 6),
        input_tokens=conversation.spent("prompt_tokens"),
        output_tokens=conversation.spent("completion_tokens"),
        seconds=round(time.monotonic() - started, 1),
        task_digest=task_digest(task),
        statement_digest=statement_digest(task),
        messages=conversation.messages,
    )


def _steps(conversation: Conversation) -> int:
    return sum(each["role"] == "assistant" for each in conversation.messages)


def _work(conversation: Conversation, desk: Workspace, base: Tree, strategy: Strategy) -> Report:
    def saving(use: Callable[[Any], str]) -> Callable[[Any], str]:
        return lambda form: use(form) + desk.save()

    tools: list[Tool[Report]] = [
        Tool("shell", Shell, saving(desk.run)),
        Tool("view", editing.View, partial(editing.view, desk)),
        Tool("edit", editing.Edit, saving(partial(editing.edit, desk))),
        Tool("create", editing.Create, saving(partial(editing.create, desk))),
        Tool("report", Report, Done),
    ]
    forger = Forger(desk, base) if desk.problem.language == "rust" else None
    if forger and strategy.trace and forger.can_trace():
        tools.append(Tool("trace", Trace, saving(forger.trace)))
    settings = conversation.settings
    prompt = render(
        "solvers",
        "solve.md.j2",
        it=desk.problem,
        repro=REPRO,
        project=forger.set_up_project() if forger and strategy.workspace else None,
        traces=any(tool.name == "trace" for tool in tools),
        steps=settings.agent_steps,
        room=settings.prompt_characters,
    )
    return conversation.run(prompt, tools)
