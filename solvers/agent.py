"""The repair agent: one task, from its statement to a patch."""

import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TypeVar

from pydantic import BaseModel, Field

from bugquarry.errors import BugquarryError, InputError
from bugquarry.git import Tree
from bugquarry.llm.loop import Conversation, Done, PromptRefused, Role, Stalled, Tool
from bugquarry.llm.replies import CallContext, Model
from bugquarry.progress import AttemptLog
from bugquarry.records import Task
from bugquarry.secrets import without_secrets
from bugquarry.settings import Settings
from bugquarry.templates import render
from bugquarry.text import storable
from envbuilder.docker.checkout import copy_checkout
from envbuilder.docker.client import DockerClient
from envbuilder.languages.registry import language_named
from envbuilder.runner.agent_shell import Command
from solvers import editing
from solvers.records import Problem, Strategy, Trajectory, statement_digest
from solvers.reproduction import check_reproduction
from solvers.rust.forger import RustForger, Trace
from solvers.workspace import REPRO, Workspace

REPORTED = "it reported"
Form = TypeVar("Form", bound=BaseModel)


class Shell(Command):
    """Run bash in /testbed, offline. Files last; variables and the working folder do not."""


class FinalReport(BaseModel, title="Report"):
    """End the work. What you have changed in /testbed is your patch."""

    summary: str = Field(description="The cause and the change, in a few sentences")
    reproduction: str | None = Field(
        None, description="The bash command that fails without the fix and passes with it"
    )


def with_solver_caps(settings: Settings) -> Settings:
    """Return settings in which `solve_steps` and `solve_cap` are what caps a conversation."""
    caps = {"agent_steps": settings.solve_steps, "candidate_cap": settings.solve_cap}
    return settings.model_copy(update=caps)


def solve_task(
    task: Task, strategy: Strategy, docker: DockerClient, model: Model, subject: str
) -> Trajectory:
    """Run the agent on a task. However it ends, what it has changed by then is its patch."""
    started = time.monotonic()
    attempt_log = AttemptLog(task.instance_id)
    system = render("solvers", "system.md.j2", skill=strategy.skill)
    role = Role(system, "solve_cap", "solve_steps", without_secrets)
    conversation = Conversation(model, CallContext("solve", subject), attempt_log, role)
    with TemporaryDirectory() as folder:
        attempt_log.begin("starting its sandbox")
        with Workspace(docker, Problem.of(task)) as workspace:
            base, installed = copy_checkout(workspace.box(), task.base_commit, Path(folder))
            try:
                report = _converse(conversation, workspace, base, strategy)
                ending = REPORTED
            except Stalled as stalled:
                _check_model_replied(conversation, stalled)
                report = FinalReport(summary="")
                ending = str(stalled)
        reproduction = None
        command = storable(report.reproduction or "").strip()
        if command:
            attempt_log.begin("running its reproduction again")
            reproduction = check_reproduction(
                command, workspace.work, task, base, installed, docker
            )
    return Trajectory(
        instance_id=task.instance_id,
        model_patch=workspace.work.patch,
        ending=storable(ending),
        summary=storable(report.summary),
        reproduction=reproduction,
        steps=_count_replies(conversation),
        cost_usd=round(conversation.spent("cost"), 6),
        input_tokens=conversation.spent("prompt_tokens"),
        output_tokens=conversation.spent("completion_tokens"),
        seconds=round(time.monotonic() - started, 1),
        task_digest=task.digest,
        statement_digest=statement_digest(task),
        messages=conversation.messages,
    )


def _converse(
    conversation: Conversation, workspace: Workspace, base: Tree, strategy: Strategy
) -> FinalReport:
    """Give the model the issue and its tools, and return its report."""
    tools: list[Tool[FinalReport]] = [
        Tool("shell", Shell, _then_save(workspace, workspace.run)),
        Tool("view", editing.ViewFile, partial(editing.view, workspace)),
        Tool("edit", editing.EditFile, _then_save(workspace, partial(editing.edit, workspace))),
        Tool(
            "create", editing.CreateFile, _then_save(workspace, partial(editing.create, workspace))
        ),
        Tool("report", FinalReport, Done),
    ]
    project = None
    if workspace.problem.language == "rust":  # RustForger is a strategy for this language alone.
        forger = RustForger(workspace, base)
        if strategy.trace and forger.can_trace():
            tools.append(Tool("trace", Trace, _then_save(workspace, forger.trace)))
        if strategy.workspace:
            project = forger.set_up_project()
    prompt = render(
        "solvers",
        "solve.md.j2",
        problem=workspace.problem,
        compiles=language_named(workspace.problem.language).compiles,
        repro=REPRO,
        project=project,
        traces=any(tool.name == "trace" for tool in tools),
        steps=conversation.settings.agent_steps,
        room=conversation.settings.prompt_characters,
    )
    return conversation.run(prompt, tools)


def _then_save(workspace: Workspace, tool: Callable[[Form], str]) -> Callable[[Form], str]:
    """Return a tool that also saves the agent's work, and tells the model if it cannot."""

    def use(form: Form) -> str:
        answer = tool(form)
        failure = workspace.save()
        if failure is not None:
            answer += f"\n\nYour work since the last step is not saved: {failure}"
        return answer

    return use


def _check_model_replied(conversation: Conversation, stalled: Stalled) -> None:
    """Raise if the work stalled before the first reply, as that is no attempt."""
    if _count_replies(conversation):
        return
    message = f"The model gave no reply, as {stalled}."
    if isinstance(stalled, PromptRefused):
        raise InputError(message) from None
    raise BugquarryError(message) from None


def _count_replies(conversation: Conversation) -> int:
    return sum(message["role"] == "assistant" for message in conversation.messages)
