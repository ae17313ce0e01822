"""What the repair agent is given, and what it leaves."""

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
    interface: list[str]

    @classmethod
    def of(cls, task: Task) -> "Problem":
        return cls(*(getattr(task, name) for name in cls._fields))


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
    messages: list[dict[str, Any]]
