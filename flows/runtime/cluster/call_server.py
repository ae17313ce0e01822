"""Answering, on the coordinator, the calls that one piece of work makes from its worker."""

from collections.abc import Callable
from typing import Any

from distributed import Client

from bugquarry.errors import BugquarryError, WorkerLost
from bugquarry.progress import reporter
from flows.runtime.cluster.channel import Mailbox, RemoteCall, picklable
from flows.runtime.cluster.commits import CommitSender
from judges.judge import Judge

MAX_LOSSES = 3


class CallServer:
    """Serves one piece of work through its restarts. The worker calls `started` and `finished`."""

    def __init__(
        self, instance_id: str, client: Client, judge: Judge, commits: CommitSender
    ) -> None:
        self.is_finished = False
        self.result: object = None
        self.platform = ""
        self._instance_id = instance_id
        self._client = client
        self._targets = {"model": judge.model, "commits": commits, "reporter": reporter.get()}
        self._workers: list[str] = []
        self._mailboxes: list[Mailbox] = []
        self._last_turn: dict[object, object] = {}
        """The model's latest turn in a conversation, which the worker may not have saved yet."""
        self._unsaved_turn: dict[object, object] = {}

    def answer(self, call: RemoteCall) -> None:
        """Make a call and send its reply, unless it comes from a start that has been replaced."""
        if call.method == "started":
            self._mailboxes.append(Mailbox(call.reply_to, self._client))
        if call.reply_to == self._mailboxes[-1].name:
            self._mailboxes[-1].send(self._reply_to(call))

    def started(self, address: str) -> None:
        if self._workers:
            loss = f"The worker {self._workers[-1]} was lost."
            if len(self._workers) == MAX_LOSSES:
                raise WorkerLost(f"It has lost {MAX_LOSSES} workers. {loss}")
            reporter.get().say(f"{self._instance_id}: {loss} It starts again.")
            self._unsaved_turn = self._last_turn
        self._workers.append(address)

    def finished(self, result: object, platform: str) -> None:
        self.is_finished = True
        self.result = result
        self.platform = platform

    def close(self) -> None:
        for mailbox in self._mailboxes:
            mailbox.close()

    def _reply_to(self, call: RemoteCall) -> object:
        if call.target == "work":  # Its errors are for our caller, not for the worker.
            return getattr(self, call.method)(*call.arguments)
        method = getattr(self._targets[call.target], call.method)
        try:
            if call.method == "act":
                return self._act_once(method, *call.arguments)
            return method(*call.arguments)
        except BugquarryError as error:
            return picklable(error)

    def _act_once(self, act: Callable[..., object], context: object, *rest: list[Any]) -> object:
        """Return the model's next turn. One that a lost worker never saved is not paid again."""
        turn = (context, sum(message["role"] == "assistant" for message in rest[0]))
        reply = self._unsaved_turn.pop(turn, None) or act(context, *rest)
        self._last_turn = {turn: reply}
        return reply
