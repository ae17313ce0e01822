"""Turning the events of a traced run into a call tree of bounded size, and that into text."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal, NamedTuple, TypedDict

MAX_DEPTH = 60
MAX_FAILED_CALLS = 20
"""How many calls that panicked or hung are shown beyond `max_calls`."""
CALLERS_OF_A_FAILED_CALL = 12

CallEnding = Literal["returned", "panicked", "unwound", "cancelled", "unfinished"]
_ENDING_TEXTS = {
    "unwound": "unwound by the panic",
    "cancelled": "dropped before its end",
    "unfinished": "never returned",
    "returned": "returned",
}


@dataclass(eq=False)
class TracedCall:
    """One call of a traced function. Its fields are those of `bugquarry trace --json`."""

    function: str
    file: str
    line: int
    thread: str = ""
    arguments: dict[str, str] = field(default_factory=dict)
    ending: CallEnding = "unfinished"
    result: str | None = None
    panic: str | None = None
    """The message of a panic that began here, even if the call caught it."""
    calls: list["TracedCall"] = field(default_factory=list)


@dataclass
class CallTree:
    """The result of a trace. Its fields are those of `bugquarry trace --json`."""

    status: int | None
    """The command's exit status, or `None` if it was stopped."""
    calls: list[TracedCall]
    recorded: int
    left_out: int
    """How many of the recorded calls are not in the tree."""
    complete: bool
    """Whether every call was recorded."""


class _TraceEvent(TypedDict, total=False):
    """A line that runtime.rs writes. Each has `process` and `call`, and a few of the rest."""

    process: int
    call: int
    start: bool
    """Marks a process's first event."""
    full: bool
    """Marks that a process has stopped recording."""
    function: int
    caller: int
    thread: str
    arguments: dict[str, str]
    ending: CallEnding
    result: str
    panic: str


class _CallId(NamedTuple):
    process_start: int
    """The line of the process's first event. Its pid would not do, as a pid can be used again."""
    number: int


_Callers = dict[TracedCall, TracedCall | None]
"""Each call and the one that made it, in the order in which they began."""


def read_trace(
    lines: Iterable[bytes], functions: Sequence[TracedCall], status: int | None, max_calls: int
) -> CallTree:
    """Return the call tree for a run's events. `functions` has a blank call for each function."""
    events = _merge_events(lines)
    callers = _link_calls(events, functions)
    _mark_panics(callers)
    shown = _calls_to_show(callers, max_calls)
    roots: list[TracedCall] = []
    for call in callers:
        if call not in shown:
            continue
        parent = next((caller for caller in _call_stack(call, callers) if caller in shown), None)
        if parent:
            parent.calls.append(call)
        else:
            roots.append(call)
    return CallTree(
        status=status,
        calls=roots,
        recorded=len(callers),
        left_out=len(callers) - len(shown),
        complete=not any("full" in event for event in events.values()),
    )


def _merge_events(lines: Iterable[bytes]) -> dict[_CallId, _TraceEvent]:
    """Return all the events of each call, merged into one."""
    process_starts: dict[int, int] = {}
    merged: dict[_CallId, _TraceEvent] = {}
    for line_number, line in enumerate(lines):
        try:
            event: _TraceEvent = json.loads(line)
        except ValueError:  # A kill cut the line short.
            continue
        process = event["process"]
        if event.get("start") or process not in process_starts:
            process_starts[process] = line_number
        call_id = _CallId(process_starts[process], event["call"])
        merged.setdefault(call_id, _TraceEvent()).update(event)
    return merged


def _link_calls(events: dict[_CallId, _TraceEvent], functions: Sequence[TracedCall]) -> _Callers:
    calls = {}
    for call_id in sorted(events):
        event = events[call_id]
        number = event.get("function")
        if isinstance(number, int) and number < len(functions):
            calls[call_id] = replace(
                functions[number],
                thread=event.get("thread", ""),
                arguments=event.get("arguments", {}),
                ending=event.get("ending", "unfinished"),
                result=event.get("result"),
                panic=event.get("panic"),
                calls=[],
            )
    callers: _Callers = {}
    for call_id, call in calls.items():
        callers[call] = calls.get(call_id._replace(number=events[call_id]["caller"]))
    return callers


def _mark_panics(callers: _Callers) -> None:
    """Mark the innermost call that each panic ended as `panicked`. Its callers stay `unwound`."""
    passed_through = {caller for call, caller in callers.items() if call.ending == "unwound"}
    for call in callers:
        if call.ending == "unwound" and call not in passed_through and not call.panic:
            call.panic = "with no message seen"  # The program has its own panic hook.
        if call.panic and call.ending in ("unwound", "unfinished"):
            call.ending = "panicked"


def _calls_to_show(callers: _Callers, max_calls: int) -> set[TracedCall]:
    """Return the first calls and, however late, those that panicked or hung, with their callers."""
    depths: dict[TracedCall | None, int] = {None: 0}
    for call, caller in callers.items():
        depths[call] = depths[caller] + 1
    shallow = [call for call in callers if depths[call] <= MAX_DEPTH]
    shown = set(shallow[:max_calls])

    panicked = [call for call in callers if call.ending == "panicked"]
    waiting_for_callee = {caller for call, caller in callers.items() if call.ending != "returned"}
    unfinished = [call for call in callers if call.ending == "unfinished"]
    hung = [call for call in unfinished if call not in waiting_for_callee]
    for call in (panicked + hung)[:MAX_FAILED_CALLS]:
        shown.add(call)
        shown.update(islice(_call_stack(call, callers), CALLERS_OF_A_FAILED_CALL))
    return shown


def _call_stack(call: TracedCall, callers: _Callers) -> Iterator[TracedCall]:
    """Yield a call's callers, nearest first."""
    caller = callers[call]
    while caller:
        yield caller
        caller = callers[caller]


def as_text(tree: CallTree) -> str:
    """Return the calls of each thread as indented lines, and then a summary."""
    by_thread: dict[str, list[TracedCall]] = {}
    for call in tree.calls:
        by_thread.setdefault(call.thread, []).append(call)
    lines = []
    for thread, calls in by_thread.items():
        lines.append(f"thread {thread}")
        for call in calls:
            lines += _call_lines(call, 1, thread)
    if lines:
        lines.append("")
    lines.append(_summary(tree))
    return "\n".join(lines)


def _summary(tree: CallTree) -> str:
    if tree.status is None:
        summary = "The command was stopped."
    else:
        summary = f"The command ended with status {tree.status}."
    summary += f" Calls: {tree.recorded:,}"
    if not tree.complete:
        summary += " recorded, and more not"
    if tree.left_out:
        summary += f"; {tree.left_out:,} are left out here"
    return summary + "."


def _call_lines(call: TracedCall, depth: int, callers_thread: str) -> Iterator[str]:
    arguments = ", ".join(f"{name}: {value}" for name, value in call.arguments.items())
    line = f"{call.function}({arguments}) {_ending_text(call)}"
    if call.thread != callers_thread:
        line += f" [on thread {call.thread}]"
    yield "  " * depth + line.replace("\n", "\\n")
    for callee in call.calls:
        yield from _call_lines(callee, depth + 1, call.thread)


def _ending_text(call: TracedCall) -> str:
    if call.ending == "panicked":
        return f"PANICKED: {call.panic}"
    text = f"[{_ENDING_TEXTS[call.ending]}]"
    if call.result is not None:
        text = f"-> {call.result}"
    if call.panic:
        text += f" [caught a panic: {call.panic}]"
    return text
