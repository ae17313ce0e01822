"""Ranking the repositories that an hour's events hint at."""

import math
import re
from collections import defaultdict
from datetime import datetime
from itertools import islice

from bugquarry.records import Hint
from miners.archive.events import Event, sign_in
from miners.clones.opening import REPO_NAME
from miners.discovery.topics import suggests_a_topic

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
        self.merges = 0
        self._signs: dict[int, float] = {}
        """By the hash of a repository and a person, which is smaller than their names."""
        self._activity: defaultdict[str, float] = defaultdict(float)
        self._on_topic: set[str] = set()
        self._elsewhere: set[str] = set()

    def add(self, event: Event) -> None:
        """Its type is one of `WEIGHTS`."""
        sign = sign_in(event)
        name, login, is_merge = sign.name, sign.login, sign.is_merge
        self.merges += is_merge
        if (is_bot := login.endswith("[bot]")) and not is_merge:
            return
        weight = _MERGE if is_merge else WEIGHTS[event.type]
        if is_bot or name.startswith(f"{login}/"):
            weight *= _BY_THE_OWNER
        if (gain := weight - self._signs.get(pair := hash((name, login)), 0)) > 0:
            self._signs[pair] = weight
            self._activity[name] += gain
        if sign.language not in (None, "Python", "Rust", "Jupyter Notebook"):
            self._elsewhere.add(name)
        elif sign.language == "Rust" or suggests_a_topic(sign.text):
            self._on_topic.add(name)

    def best(self, hour: datetime) -> list[Hint]:
        scores = (
            (math.log2(1 + weight) * (_ON_TOPIC if name in self._on_topic else 1), name)
            for name, weight in self._activity.items()
            if name not in self._elsewhere
        )
        named = (each for each in sorted(scores, reverse=True) if _NAME(each[1]))
        best = islice(named, HINTS_PER_HOUR)
        return [Hint(hour=hour, repo=name, score=round(score, 3)) for score, name in best]
