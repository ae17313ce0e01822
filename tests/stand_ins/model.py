"""An OpenAI-compatible server that answers from a table."""

import json
import re
import threading

from tests.stand_ins.server import Response, StandIn

KEY = "sk-stand-in-0123456789"
USAGE = {"prompt_tokens": 1000, "completion_tokens": 100}
AGREEABLE = {
    "Agentic": {"is_agentic": True},
    "Harness": {"category": "memory", "component": "context", "is_harness_bug": True},
    "KindOfChange": {"kind": "bug"},
    "Statement": {"is_clear": True, "leaks_fix": False},
    "Faithful": {"shows_the_issue": True},
    "Equivalent": {"is_equivalent": True},
    "Issue": {"title": "It goes wrong", "body": "It should go right."},
    "ProposedFixes": {"fixes": []},
    "Rejection": {"fix_is_right": False, "requirements": []},
    "Acceptance": {"fix_is_wrong": False},
    "TestFile": {"text": ""},
    "Implied": {"is_implied": True},
}


class ModelServer(StandIn):
    def __init__(self):
        super().__init__()
        self.gate = threading.Event()
        """Answers wait while it is cleared."""
        self.gate.set()
        self.exceptions = {}
        """By (form, words in the prompt), the fields that differ from the agreeable answer."""
        self.turns = []
        """The replies to requests that offer tools. After the last, the model gives up."""
        self.poisons = {}
        """By words that a request holds, the response that it always gets, or a function for it."""

    def told(self):
        """All that tools have answered in the latest conversation."""
        messages = [r.body["messages"] for r in self.requests if "tools" in (r.body or {})][-1]
        return [message["content"] for message in messages if message["role"] == "tool"]

    @property
    def settings(self):
        """Its counts of tokens are fixed, so it passes for a provider that never cuts a prompt."""
        return {
            "model": "scripted",
            "openai_base_url": f"{self.url}/v1",
            "openai_api_key": KEY,
            "model_api": "chat",
            "model_provider": "openai",
            "input_price": 3,
            "output_price": 15,
            "reply_tokens": 4000,
        }

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return failure(401, f"Incorrect API key: {request.headers['Authorization']}")
        if request.path == "/v1/models":
            return Response(200, {"data": [{"id": "scripted"}, {"id": "other"}]})
        self.gate.wait()
        for words, response in self.poisons.items():
            if words in json.dumps(request.body):
                return response(request) if callable(response) else response
        if is_control(request):
            return calls("give_up", reason="Here.") if "tools" in request.body else says("Here.")
        if "tools" in request.body:
            if not _every_call_is_answered(request.body["messages"]):
                return failure(400, "A tool call must be followed by its tool message.")
            return self.turns.pop(0) if self.turns else calls("give_up", reason="No idea.")
        system, prompt = (message["content"] for message in request.body["messages"][:2])
        form = re.findall(r'"title": "(\w+)", "type": "object"', system)[-1]
        fields = {"reason": "So it seems."} | AGREEABLE[form]
        for (name, words), changes in self.exceptions.items():
            fields |= changes if name == form and words in prompt else {}
        return says(json.dumps(fields))


def is_control(request):
    return "only checks that you can be reached" in request.body["messages"][-1]["content"]


def _every_call_is_answered(messages):
    waiting = []
    for message in messages:
        if waiting[:1] != ([message["tool_call_id"]] if message["role"] == "tool" else []):
            return False
        waiting = waiting[1:] + [call["id"] for call in message.get("tool_calls", [])]
    return not waiting


def says(text, finish_reason="stop", usage=USAGE, **more):
    message = {"role": "assistant", "content": text, **more}
    choice = {"message": message, "finish_reason": finish_reason}
    return Response(200, {"choices": [choice], "usage": usage})


def calls(tool, **arguments):
    call = {"id": "call", "function": {"name": tool, "arguments": json.dumps(arguments)}}
    return says(None, "tool_calls", tool_calls=[call])


def failure(status, message, code=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(status, {"error": {"message": message, "code": code}}, headers)
