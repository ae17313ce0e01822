"""Judge: have the model label the fix, or the rules where there is no model."""

from bugquarry.progress import AttemptLog
from bugquarry.records import Outcome
from verifier.attempt import Attempt
from verifier.context import StageContext
from verifier.labels import label


def judge(attempt: Attempt, context: StageContext, attempt_log: AttemptLog) -> Attempt:
    if context.judge.model:
        attempt_log.begin("judging")
    with attempt.open_fix(context.clone()) as fix:
        labels = label(attempt.candidate, fix, context.judge)
    attempt = attempt.but(labels=labels)
    if labels.irrelevant:
        return attempt.ended(Outcome.NOT_RELEVANT, labels.irrelevant)
    return attempt
