"""Ranking the repositories that an hour's events hint at."""

import math
import re
from collections import defaultdict
from datetime import datetime

from bugquarry.records import Hint
from miners.archive.events import Event
from miners.clones import REPO_NAME
from miners.topics import AGENT_WORDS, RUST_WORDS

HINTS_PER_HOUR = 1000
_WEIGHTS = {
    "WatchEvent": 1.0,
    "ForkEvent": 1.0,
    "IssuesEvent": 1.5,
    "IssueCommentEvent": 0.5,
    "PullRequestEvent": 1.5,
    "PullRequestReviewEvent": 1.0,
}
_MERGE = 3.0
_BY_THE_OWNER = 0.2
_ON_TOPIC = 5


class Ranking:
    """Counts people, not events: a duplicate or one busy account adds nothing."""

    def __init__(self) -> None:
        self._signs: dict[tuple[str, str], float] = {}
        self._on_topic: set[str] = set()
        self._elsewhere: set[str] = set()

    def add(self, event: Event) -> None:
        weight = _MERGE if event.is_merge else _WEIGHTS.get(event.type)
        name, login = event.name, event.login
        if not weight or (login.endswith("[bot]") and not event.is_merge):
            return
        if name.startswith(f"{login}/") or login.endswith("[bot]"):
            weight *= _BY_THE_OWNER
        self._signs[name, login] = max(weight, self._signs.get((name, login), 0))
        details = event.details
        language = details.language if details else None
        words = f"{name} {event.title} {(details and details.description) or ''}"
        if language not in (None, "Python", "Rust", "Jupyter Notebook"):
            self._elsewhere.add(name)
        elif language == "Rust" or AGENT_WORDS.search(words) or RUST_WORDS.search(words):
            self._on_topic.add(name)

    def best(self, hour: datetime) -> list[Hint]:
        activity: defaultdict[str, float] = defaultdict(float)
        for (name, _), weight in self._signs.items():
            activity[name] += weight
        scores = [
            (math.log2(1 + weight) * (_ON_TOPIC if name in self._on_topic else 1), name)
            for name, weight in activity.items()
            if name not in self._elsewhere and name.isascii() and re.fullmatch(REPO_NAME, name)
        ]
        best = sorted(scores, reverse=True)[:HINTS_PER_HOUR]
        return [Hint(hour=hour, repo=name, score=round(score, 3)) for score, name in best]
