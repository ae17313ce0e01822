"""GH Archive, and events in each of its layouts."""

import gzip
import json

from tests.stand_ins.server import Response, StandIn


class Archive(StandIn):
    def __init__(self):
        super().__init__()
        self.files = {}

    def publish(self, hour, events):
        self.files[f"/{hour:%Y-%m-%d}-{hour.hour}.json.gz"] = gzip.compress(lines(events))

    def answer(self, request):
        found = request.path in self.files
        return Response(200, self.files[request.path]) if found else Response(404)


def lines(events):
    return b"".join(json.dumps(each, ensure_ascii=False).encode() + b"\n" for each in events)


def event(repo, kind="WatchEvent", actor="someone", **payload):
    return {"type": kind, "actor": {"login": actor}, "repo": {"name": repo}, "payload": payload}


def merge(repo, actor="someone"):
    """As since December 2025."""
    return event(repo, "PullRequestEvent", actor, action="merged", pull_request={"number": 1})


def full_merge(repo, language, merged=True):
    """As from 2015 to October 2025."""
    pull = {"merged": merged, "title": "Mend", "base": {"repo": {"language": language}}}
    return event(repo, "PullRequestEvent", action="closed", pull_request=pull)


def early_merge(repo, language):
    """As before 2015."""
    owner, name = repo.split("/")
    return {
        "type": "PullRequestEvent",
        "actor": "someone",
        "repository": {"owner": owner, "name": name, "language": language},
        "payload": {"action": "closed", "pull_request": {"merged": True}},
    }
