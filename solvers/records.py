"""What the repair agent is given, and what it leaves."""

import hashlib
from typing import NamedTuple

from bugquarry.llm.messages import Message
from bugquarry.records import Record, Task


class Problem(NamedTuple):
    """All of a task that the agent's side may see."""

    instance_id: str
    repo: str
    base_commit: str
    image: str
    language: str
    problem_statement: str

    @classmethod
    def of(cls, task: Task) -> "Problem":
        """Return a task without its fix and its hidden tests."""
        return cls(**task.model_dump(include=set(cls._fields)))


def statement_digest(task: Task) -> str:
    """Return a digest of what the agent is told of a task."""
    return hashlib.sha256(task.problem_statement.encode()).hexdigest()


class Strategy(Record):
    """The options that tell one agent from another of the same model."""

    skill: str = ""
    """Instructions for its system prompt."""
    workspace: bool = True
    """For Rust: a separate project in which to reproduce the issue."""
    trace: bool = True
    """For Rust: the trace tool."""


class CommandResult(Record):
    """How the reproduction command ended, before or after the real fix."""

    status: int | None
    output: str


class ReproductionCheck(Record):
    """Whether the agent's command fails before the real fix, and passes after it."""

    command: str
    before: CommandResult
    after: CommandResult
    reproduced: bool


class Trajectory(Record):
    """One attempt at one task. docs/solving.md explains each field."""

    instance_id: str
    model_patch: str
    ending: str
    summary: str = ""
    reproduction: ReproductionCheck | None = None
    steps: int
    cost_usd: float
    input_tokens: int
    output_tokens: int
    seconds: float
    task_digest: str
    statement_digest: str | None = None
    """`None` in files that did not record it."""
    messages: list[Message]

    @property
    def reproduced(self) -> bool:
        return self.reproduction is not None and self.reproduction.reproduced
