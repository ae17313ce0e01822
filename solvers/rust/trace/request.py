"""What the agent's trace tool sends to the tracer in its sandbox, as JSON."""

from typing import TypedDict


class TraceRequest(TypedDict):
    folder: str
    """The root of the Cargo workspace."""
    functions: list[str]
    """Selectors, such as `/testbed/src/lib.rs:parse`."""
    command: str
    """Bash, to be run in `cwd`."""
    cwd: str
    max_calls: int
    timeout: float
