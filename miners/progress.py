"""Telling the user how far the work on a long list has come."""

from bugquarry.progress import reporter

_REPORT_EVERY = 2500


class ProgressCounter:
    """Counts items, and reports the count every few thousand. A short list is not reported."""

    def __init__(self, verb: str, total: int, noun: str) -> None:
        self.verb = verb
        self.total = total
        self.noun = noun
        self.done = 0

    def add(self) -> None:
        """Count one more item."""
        self.done += 1
        ends_long_list = self.done == self.total and self.total > _REPORT_EVERY
        if ends_long_list or self.done % _REPORT_EVERY == 0:
            reporter.get().say(f"{self.verb} {self.done:,} of {self.total:,} {self.noun}")
