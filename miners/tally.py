"""Telling the user how far a long list has come."""

from bugquarry.progress import reporter

_EVERY = 2500


class Tally:
    """Counts items, and says so after every few thousand. A short list passes in silence."""

    def __init__(self, verb: str, total: int, noun: str) -> None:
        self.verb = verb
        self.total = total
        self.noun = noun
        self.done = 0

    def add(self) -> None:
        self.done += 1
        if self.done % _EVERY == 0 or self.done == self.total > _EVERY:
            reporter.get().say(f"{self.verb} {self.done:,} of {self.total:,} {self.noun}")
