"""Calls from work on a worker to the coordinator. They go through Dask's scheduler.

Both sides connect to the scheduler, so the coordinator opens no port.
"""

import pickle
import threading
import uuid
from typing import Any, NamedTuple

from distributed import Client, Event, Queue, get_client, get_worker

from bugquarry import errors
from bugquarry.llm.replies import RateLimited, UnusableReply

POLL_SECONDS = 1


class RemoteCall(NamedTuple):
    """A call of a method of the coordinator's object that is named `target`."""

    reply_to: str
    """The name of the caller's mailbox, which is new each time that the work starts."""
    target: str
    method: str
    arguments: tuple[Any, ...]


class Abandoned(BaseException):
    """The coordinator no longer wants this work. No handler of a stage's errors may catch this."""


class Mailbox:
    """A Dask queue with an event to wait on: the scheduler logs each timeout of a queue's `get`."""

    def __init__(self, name: str, client: Client) -> None:
        self.name = name
        self._queue = Queue(name, client)
        self._has_mail = Event(name, client)

    def send(self, message: object) -> None:
        self._queue.put(pickle.dumps(message))
        self._has_mail.set()

    def receive(self) -> list[Any]:
        """Return the messages that have come, or none after `POLL_SECONDS`."""
        if not self._has_mail.wait(POLL_SECONDS):
            return []
        self._has_mail.clear()
        return [pickle.loads(message) for message in self._queue.get(batch=True)]

    def close(self) -> None:
        self._queue.close()


class Channel:
    """The worker's end. Make it in the thread of the Dask task that has this key."""

    def __init__(self, key: str) -> None:
        self._key = key
        self._worker = get_worker()
        self._calls = Mailbox(key, get_client())
        self._replies = Mailbox(uuid.uuid4().hex, get_client())
        self._lock = threading.Lock()

    def call(self, target: str, method: str, *arguments: object) -> Any:
        """Call a method on the coordinator, and return or raise what it does."""
        with self._lock:
            self._calls.send(RemoteCall(self._replies.name, target, method, arguments))
            while self._is_wanted():
                for reply in self._replies.receive():
                    if isinstance(reply, Exception):
                        raise reply
                    return reply
        raise Abandoned

    def close(self) -> None:
        self._calls.close()
        self._replies.close()

    def _is_wanted(self) -> bool:
        """Dask cancels the tasks of a client that has gone, but it cannot stop their threads."""
        task = self._worker.state.tasks.get(self._key)
        return task is not None and task.state == "executing"


def picklable(error: Exception) -> Exception:
    """Return the error as the nearest of our plain error classes, which survive pickling."""
    for kind in type(error).__mro__:
        if kind in (UnusableReply, RateLimited) or kind.__module__ == errors.__name__:
            plain: Exception = kind(str(error))
            return plain
    if errors.is_full_disk(error):  # Another worker may have room.
        return errors.DockerError(errors.FULL_DISK)
    return errors.BugquarryError(errors.explained(error))
