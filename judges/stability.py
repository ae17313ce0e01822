"""How far a judge agrees with itself, by AgentBug-Smith's two scores. For both, 1 is best."""

import math
from collections.abc import Iterable
from statistics import fmean

from bugquarry.records import Judgement, Record


class Stability(Record):
    """The scores of one question."""

    question: str
    subjects: int
    overlap: float | None
    """Of the subjects that got any "yes", the share that got no "no"."""
    consistency: float
    """One minus the mean binary entropy of a subject's votes."""


def stability(judgements: Iterable[Judgement]) -> list[Stability]:
    """Return the scores of each yes-or-no question. Undecided votes are left out."""
    shares: dict[str, list[float]] = {}
    for judgement in judgements:
        votes = [vote == "yes" for vote in judgement.votes if vote in ("yes", "no")]
        if len(votes) > 1:
            shares.setdefault(judgement.question, []).append(fmean(votes))
    return [_scores(question, shares[question]) for question in sorted(shares)]


def _scores(question: str, yes_shares: list[float]) -> Stability:
    """Score a question, given each subject's share of "yes" votes."""
    with_any_yes = [share for share in yes_shares if share > 0]
    overlap = None
    if with_any_yes:
        overlap = round(with_any_yes.count(1) / len(with_any_yes), 3)
    consistency = round(1 - fmean(map(_entropy, yes_shares)), 3)
    return Stability(
        question=question, subjects=len(yes_shares), overlap=overlap, consistency=consistency
    )


def _entropy(share: float) -> float:
    return -sum(p * math.log2(p) for p in (share, 1 - share) if p)
