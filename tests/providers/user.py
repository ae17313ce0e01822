"""The three things that Bugquarry asks of a model, done through its real client."""

import time

from pydantic import BaseModel

from bugquarry.llm.client import ModelClient
from bugquarry.llm.loop import Conversation, Done, Tool
from bugquarry.llm.replies import CallContext
from bugquarry.progress import AttemptLog
from bugquarry.settings import Settings
from cli import checks
from judges.kind import KindOfChange

CALL_CONTEXT = CallContext("work", "acme__agent-1", "acme__agent-1")
TRAIL = {"stone": "See moss", "moss": "See fern", "fern": "Found: gold"}


class Word(BaseModel):
    """Send a word."""

    word: str


class User:
    def __init__(self, home, settings, sleep=time.sleep):
        self.settings = Settings(home=home, **settings)
        self.calls = []
        self.model = ModelClient(self.settings, self.calls.append, sleep)

    def hunt(self, task="Look up stone", trail=TRAIL):
        """Run the tool loop. Only a model that sees each tool's answer gets to the trail's end."""
        tools = [
            Tool("look_up", Word, lambda form: trail.get(form.word, "Try stone")),
            Tool("hand_in", Word, lambda form: Done(form.word)),
        ]
        return self.converse(task, tools)

    def converse(self, task, tools):
        self.conversation = Conversation(self.model, CALL_CONTEXT, AttemptLog(CALL_CONTEXT.subject))
        return self.conversation.run(task, tools)

    def answered_calls(self):
        """Return the ids of the calls that the last hunt carried out."""
        messages = self.conversation.messages
        return [message["tool_call_id"] for message in messages if message["role"] == "tool"]

    def judge(self, prompt="The agent forgets its system prompt."):
        return self.model.ask(CALL_CONTEXT, prompt, KindOfChange).kind

    def doctor(self, call=False):
        return checks.model_checks(self.settings, call=call)

    def booked(self, accounts="days"):
        """Return the dollars in the ledger, which the caps go by: for "days" or "subjects"."""
        files = (self.settings.home / "model" / "ledger" / accounts).glob("*")
        return sum(float(file.read_text()) for file in files if not file.suffix)


def prose(tokens):
    """Return English of about so many tokens."""
    return "The agent drops the oldest message. " * (tokens // 9)
