"""Ranking the repositories that an hour's events hint at."""

import heapq
import math
import re
from collections import defaultdict
from datetime import datetime

from bugquarry.records import Hint
from miners.archive.events import Event
from miners.clones import REPO_NAME
from miners.topics import suggests_a_topic

HINTS_PER_HOUR = 1000
WEIGHTS = {
    "WatchEvent": 1.0,
    "ForkEvent": 1.0,
    "IssuesEvent": 1.5,
    "IssueCommentEvent": 0.5,
    "PullRequestEvent": 1.5,
    "PullRequestReviewEvent": 1.0,
}
_NAME = re.compile(REPO_NAME).fullmatch
_MERGE = 3.0
_BY_THE_OWNER = 0.2
_ON_TOPIC = 5


class Ranking:
    """Counts people, not events: a duplicate or one busy account adds nothing."""

    def __init__(self) -> None:
        self._signs: dict[int, float] = {}
        """By the hash of a repository and a person, which is smaller than their names."""
        self._activity: defaultdict[str, float] = defaultdict(float)
        self._on_topic: set[str] = set()
        self._elsewhere: set[str] = set()

    def add(self, event: Event) -> None:
        """Its type is one of `WEIGHTS`."""
        name, login, is_merge = event.name, event.login, event.is_merge
        if (is_bot := login.endswith("[bot]")) and not is_merge:
            return
        weight = _MERGE if is_merge else WEIGHTS[event.type]
        if is_bot or name.startswith(f"{login}/"):
            weight *= _BY_THE_OWNER
        if (gain := weight - self._signs.get(sign := hash((name, login)), 0)) > 0:
            self._signs[sign] = weight
            self._activity[name] += gain
        details = event.details
        language = details.language if details else None
        if language not in (None, "Python", "Rust", "Jupyter Notebook"):
            self._elsewhere.add(name)
        elif language == "Rust" or suggests_a_topic(
            f"{name} {event.title} {(details and details.description) or ''}"
        ):
            self._on_topic.add(name)

    def best(self, hour: datetime) -> list[Hint]:
        scores = (
            (round(math.log2(1 + weight) * (_ON_TOPIC if name in self._on_topic else 1), 3), name)
            for name, weight in self._activity.items()
            if name not in self._elsewhere and _NAME(name)
        )
        best = heapq.nlargest(HINTS_PER_HOUR, scores)
        return [Hint(hour=hour, repo=name, score=score) for score, name in best]
