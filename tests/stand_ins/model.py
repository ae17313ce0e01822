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
}


class ModelServer(StandIn):
    def __init__(self):
        super().__init__()
        self.gate = threading.Event()
        """Answers wait while it is cleared."""
        self.gate.set()
        self.exceptions = {}
        """By (form, words in the prompt), the fields that differ from the agreeable answer."""

    @property
    def settings(self):
        return {"model": "scripted", "openai_base_url": f"{self.url}/v1", "openai_api_key": KEY}

    def answer(self, request):
        if request.headers["Authorization"] != f"Bearer {KEY}":
            return failure(401, f"Incorrect API key: {request.headers['Authorization']}")
        if request.path == "/v1/models":
            return Response(200, {"data": [{"id": "scripted"}, {"id": "other"}]})
        self.gate.wait()
        system, prompt = (message["content"] for message in request.body["messages"][:2])
        form = re.findall(r'"title": "(\w+)", "type": "object"', system)[-1]
        fields = {"reason": "So it seems."} | AGREEABLE[form]
        for (name, words), changes in self.exceptions.items():
            fields |= changes if name == form and words in prompt else {}
        return says(json.dumps(fields))


def says(text, finish_reason="stop", usage=USAGE):
    choice = {"message": {"role": "assistant", "content": text}, "finish_reason": finish_reason}
    return Response(200, {"choices": [choice], "usage": usage})


def failure(status, message, code=None, **headers):
    headers = {name.replace("_", "-"): value for name, value in headers.items()}
    return Response(status, {"error": {"message": message, "code": code}}, headers)
