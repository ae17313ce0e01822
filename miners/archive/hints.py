"""Ranking the repositories that an hour's events suggest are worth a look."""

import math
import re
from collections import defaultdict
from datetime import datetime

from bugquarry.records import Hint
from miners import languages
from miners.archive.events import Event, activity_in
from miners.clones.opening import REPO_NAME
from miners.topics import TopicMatcher

HINTS_PER_HOUR = 1000
WEIGHTS = {
    "WatchEvent": 1.0,
    "ForkEvent": 1.0,
    "IssuesEvent": 1.5,
    "IssueCommentEvent": 0.5,
    "PullRequestEvent": 1.5,
    "PullRequestReviewEvent": 1.0,
}
_MERGE_WEIGHT = 3.0
_OWNER_OR_BOT_FACTOR = 0.2
_ON_TOPIC_FACTOR = 5
_REPO_NAME = re.compile(REPO_NAME)


class RepoRanking:
    """Scores repositories by how many people were active in them.

    Only each person's weightiest event counts, so a repeated event or a busy account adds nothing.
    """

    def __init__(self) -> None:
        self.merges = 0
        self._supported_languages = languages.github_languages()
        self._languages_with_a_track = languages.languages_with_a_track()
        self._topics = TopicMatcher(languages.topic_words())
        self._person_weights: dict[int, float] = {}
        """By the hash of a repository and a person, which takes less memory than their names."""
        self._repo_weights: defaultdict[str, float] = defaultdict(float)
        self._on_topic: set[str] = set()
        self._in_other_languages: set[str] = set()

    def add(self, event: Event) -> None:
        """Count an event, whose type must be a key of `WEIGHTS`."""
        activity = activity_in(event)
        name = activity.name
        is_bot = activity.login.endswith("[bot]")
        if activity.is_merge:
            self.merges += 1
            weight = _MERGE_WEIGHT
        elif is_bot:
            return
        else:
            weight = WEIGHTS[event.type]
        if is_bot or name.startswith(f"{activity.login}/"):
            weight *= _OWNER_OR_BOT_FACTOR

        person = hash((name, activity.login))
        gain = weight - self._person_weights.get(person, 0)
        if gain > 0:
            self._person_weights[person] = weight
            self._repo_weights[name] += gain

        language = activity.language
        if language is not None and language not in self._supported_languages:
            self._in_other_languages.add(name)
        elif language in self._languages_with_a_track or self._topics.matches(activity.text):
            self._on_topic.add(name)

    def best(self, hour: datetime) -> list[Hint]:
        """Return a hint for each of the highest-scoring repositories, best first."""
        scores = []
        for name, weight in self._repo_weights.items():
            if name in self._in_other_languages:
                continue
            score = math.log2(1 + weight)
            if name in self._on_topic:
                score *= _ON_TOPIC_FACTOR
            scores.append((score, name))

        hints: list[Hint] = []
        for score, name in sorted(scores, reverse=True):
            if _REPO_NAME.fullmatch(name):
                hints.append(Hint(hour=hour, repo=name, score=round(score, 3)))
            if len(hints) == HINTS_PER_HOUR:
                break
        return hints
