"""From a run's events to a tree of calls, bounded in size."""

import json
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import Literal

MAX_DEPTH = 60
MAX_PANICS = 20
FRAMES_OF_A_PANIC = 12
_ENDINGS = {
    "unwound": "unwound by the panic",
    "cancelled": "dropped before its end",
    "unfinished": "never returned",
    "returned": "returned",
}


@dataclass(eq=False)
class Call:
    function: str
    file: str
    line: int
    thread: str = ""
    arguments: dict[str, str] = field(default_factory=dict)
    ending: Literal["returned", "panicked", "unwound", "cancelled", "unfinished"] = "unfinished"
    result: str | None = None
    panic: str | None = None
    """Of one that began here, even if the call caught it."""
    calls: list["Call"] = field(default_factory=list)


@dataclass
class Trace:
    status: int | None
    """The command's. `None` where it was stopped."""
    calls: list[Call]
    recorded: int
    left_out: int
    complete: bool
    """Whether every call was recorded."""


def read_trace(
    lines: Iterable[bytes], functions: Sequence[Call], status: int | None, max_calls: int
) -> Trace:
    callers, complete = _callers(lines, functions)
    passed_through = {caller for call, caller in callers.items() if call.ending == "unwound"}
    for call in callers:
        if call.ending == "unwound" and call not in passed_through:
            call.panic = call.panic or "with no message seen"  # The program has its own hook.
        if call.panic and call.ending in ("unwound", "unfinished"):
            call.ending = "panicked"
    shown = _worth_showing(callers, max_calls)
    roots: list[Call] = []
    for call in filter(shown.__contains__, callers):
        caller = next(filter(shown.__contains__, _above(call, callers)), None)
        (caller.calls if caller else roots).append(call)
    return Trace(status, roots, len(callers), len(callers) - len(shown), complete)


_Callers = dict[Call, Call | None]


def _callers(lines: Iterable[bytes], functions: Sequence[Call]) -> tuple[_Callers, bool]:
    """Each call and the one that made it, in the order in which they began."""
    latest: dict[int, int] = {}
    """A process's id may come again, so each start gets a number of its own."""
    merged: dict[tuple[int, int], dict[str, object]] = {}
    complete = True
    for position, line in enumerate(lines):
        try:
            event = json.loads(line)
        except ValueError:  # A kill cut it short.
            continue
        if event.get("start") or event["process"] not in latest:
            latest[event["process"]] = position
        complete &= "full" not in event
        merged.setdefault((latest[event["process"]], event["call"]), {}).update(event)
    calls = {
        key: replace(
            functions[number],
            calls=[],
            **{name: event[name] for name in _TOLD if name in event},  # type: ignore[arg-type]
        )
        for key, event in sorted(merged.items())
        if isinstance(number := event.get("function"), int) and number < len(functions)
    }
    found = {it: calls.get((key[0], int(str(merged[key]["caller"])))) for key, it in calls.items()}
    return found, complete


_TOLD = ("thread", "arguments", "ending", "result", "panic")


def _worth_showing(callers: _Callers, max_calls: int) -> set[Call]:
    """The first calls; and however late, those that panicked or hung, with their callers."""
    depths: dict[Call | None, int] = {None: 0}
    for call, caller in callers.items():
        depths[call] = depths[caller] + 1
    shown = set(islice((call for call in callers if depths[call] <= MAX_DEPTH), max_calls))
    waiting = {caller for call, caller in callers.items() if call.ending != "returned"}
    last = (c for c in callers if c.ending == "unfinished" and c not in waiting)
    for call in [*(call for call in callers if call.ending == "panicked"), *last][:MAX_PANICS]:
        shown |= {call, *islice(_above(call, callers), FRAMES_OF_A_PANIC)}
    return shown


def _above(call: Call, callers: _Callers) -> Iterator[Call]:
    while caller := callers[call]:
        yield (call := caller)


def as_text(trace: Trace) -> str:
    threads: dict[str, list[Call]] = {}
    for call in trace.calls:
        threads.setdefault(call.thread, []).append(call)
    lines = []
    for name, calls in threads.items():
        lines += [f"thread {name}", *(line for call in calls for line in _lines(call, 1, name))]
    ending = "was stopped" if trace.status is None else f"ended with status {trace.status}"
    summary = f"The command {ending}. Calls: {trace.recorded:,}"
    summary += "" if trace.complete else " recorded, and more not"
    summary += f"; {trace.left_out:,} are left out here." if trace.left_out else "."
    return "\n".join([*lines, *([""] if lines else []), summary])


def _lines(call: Call, depth: int, thread: str) -> Iterator[str]:
    arguments = ", ".join(f"{name}: {value}" for name, value in call.arguments.items())
    if call.ending == "panicked":
        ending = f"PANICKED: {call.panic}"
    else:
        ending = f"[{_ENDINGS[call.ending]}]" if call.result is None else f"-> {call.result}"
        ending += f" [caught a panic: {call.panic}]" if call.panic else ""
    ending += f" [on thread {call.thread}]" if call.thread != thread else ""
    yield "  " * depth + f"{call.function}({arguments}) {ending}".replace("\n", "\\n")
    for inner in call.calls:
        yield from _lines(inner, depth + 1, call.thread)
