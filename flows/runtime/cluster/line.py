"""A line from a job on a worker to the coordinator, through Dask's own connections.

The coordinator polls, so it needs no open port. Each question waits for its answer.
"""

import asyncio
import pickle
import time
import uuid
from collections import defaultdict
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, NamedTuple

from distributed import get_worker

from bugquarry import errors
from bugquarry.llm.replies import RateLimited, Unusable

POLL_SECONDS = 10
Message = tuple[str, bytes]
"""A question's number, and the question or its answer."""


class Question(NamedTuple):
    method: str
    """Of the coordinator's `Desk`."""
    arguments: tuple[Any, ...]
    notes: dict[str, str]
    """The files under the home that the job has changed since its last question."""


class Abandoned(BaseException):
    """The coordinator has gone. No handler of a candidate's errors may catch this."""


class _Line:
    def __init__(self) -> None:
        self.questions: SimpleQueue[Message] = SimpleQueue()
        self.answers: SimpleQueue[Message] = SimpleQueue()


_lines: defaultdict[str, _Line] = defaultdict(_Line)


def ask(key: str, question: Question) -> Any:
    """In the thread of the job that has this key."""
    line, number = _lines[key], uuid.uuid4().hex
    line.questions.put((number, pickle.dumps(question)))
    while getattr(get_worker().state.tasks.get(key), "state", "") == "executing":
        with suppress(Empty):
            answered, packed = line.answers.get(timeout=0.2)
            if answered != number:
                continue  # It was meant for this job's run before the worker was restarted.
            if isinstance(answer := pickle.loads(packed), Exception):
                raise answer
            return answer
    raise Abandoned


def hang_up(key: str) -> None:
    _lines.pop(key, None)


async def exchange(key: str, answer: Message | None) -> Message | None:
    """In the worker's event loop: hand in the last answer, and wait a while for a question."""
    if answer and (line := _lines.get(key)):
        line.answers.put(answer)
    deadline = time.monotonic() + POLL_SECONDS
    while time.monotonic() < deadline:
        if (line := _lines.get(key)) and not line.questions.empty():
            return line.questions.get()
        await asyncio.sleep(0.02)
    return None


def portable(error: Exception) -> Exception:
    """The error as its nearest plain kind, which survives pickling."""
    for kind in type(error).__mro__:
        if kind in (Unusable, RateLimited) or kind.__module__ == errors.__name__:
            plain: Exception = kind(str(error))
            return plain
    if errors.is_full_disk(error):  # Its own, so the work may go elsewhere.
        return errors.DockerError(errors.FULL_DISK)
    return errors.BugquarryError(errors.explained(error))
