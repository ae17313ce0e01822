"""What the repair agent is given, and what it leaves."""

import hashlib
from typing import Any, NamedTuple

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
        return cls(*(getattr(task, name) for name in cls._fields))


def statement_digest(task: Task) -> str:
    return hashlib.sha256(task.problem_statement.encode()).hexdigest()


class Strategy(Record):
    skill: str = ""
    workspace: bool = True
    """For Rust: a separate project in which to reproduce the issue."""
    trace: bool = True
    """For Rust: the trace tool."""


class Outcome(Record):
    """Of the reproduction command, on one side of the real fix."""

    status: int | None
    output: str


class Reproduction(Record):
    command: str
    before: Outcome
    after: Outcome
    reproduced: bool


class Trajectory(Record):
    """One attempt at one task. docs/solving.md explains each field."""

    instance_id: str
    model_patch: str
    ending: str
    summary: str = ""
    reproduction: Reproduction | None = None
    steps: int
    cost_usd: float
    input_tokens: int
    output_tokens: int
    seconds: float
    task_digest: str
    statement_digest: str | None = None
    """`None` in files that did not record it."""
    messages: list[dict[str, Any]]
