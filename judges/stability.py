"""How far a judge agrees with itself, by AgentBug-Smith's two scores. For both, 1 is best."""

import math
from collections.abc import Iterable
from statistics import fmean

from bugquarry.records import Judgement, Record


class Stability(Record):
    question: str
    subjects: int
    overlap: float | None
    """Of the subjects that got any "yes", the share that got no "no"."""
    consistency: float
    """One less the mean binary entropy of a subject's votes."""


def stability(judgements: Iterable[Judgement]) -> list[Stability]:
    """For each yes-or-no question. An undecided vote counts for neither side."""
    shares: dict[str, list[float]] = {}
    for judgement in judgements:
        votes = [vote == "yes" for vote in judgement.votes if vote in ("yes", "no")]
        if len(votes) > 1:
            shares.setdefault(judgement.question, []).append(fmean(votes))
    return [
        Stability(
            question=question,
            subjects=len(each),
            overlap=round(each.count(1) / sum(map(bool, each)), 3) if any(each) else None,
            consistency=round(1 - fmean(map(_entropy, each)), 3),
        )
        for question, each in sorted(shares.items())
    ]


def _entropy(share: float) -> float:
    return -sum(p * math.log2(p) for p in (share, 1 - share) if p)
