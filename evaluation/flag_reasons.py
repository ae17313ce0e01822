"""Why a task has each of its flags, in words for whoever reads it."""

from collections.abc import Sequence
from typing import Literal

from bugquarry.records import Judgement, Record, Task

_MEANINGS = {
    "needs_new_names": "The tests use a name that only the fix has.",
    "asserts_new_wording": "The tests expect words that only the fix has.",
    "asserts_unstated_value": "The tests expect a detail that the statement does not tell.",
    "rejects_right_fix": "A right fix was seen to fail.",
    "accepts_wrong_fix": "A wrong fix was seen to pass.",
    "flaky_neighbours": "A test of the same change is flaky, or fails only through others.",
    "no_pass_to_pass": "No test would notice a fix that breaks something else.",
    "statement_leaks_fix": "The statement that was mined gives the fix away.",
    "unclear_statement": "The statement that was mined is too short or too vague.",
    "reverted": "The project later undid the fix.",
    "judge_undecided": "A judge gave no usable answer about the fix or its test.",
    "audit_undecided": "The audit could not be finished.",
}
_QUESTIONS = {"statement_leaks_fix": "leaks", "unclear_statement": "clear"}


class FlagReason(Record):
    flag: str
    state: Literal["remains", "cured"]
    reason: str


def flag_reasons(task: Task, judgements: Sequence[Judgement] = ()) -> list[FlagReason]:
    """Return the audit's findings, and what each other flag means. Those that remain come first."""
    reasons = [
        FlagReason(flag=each.flag, state="cured" if each.cured else "remains", reason=each.reason)
        for each in task.findings
    ]
    told = {(each.flag, each.state) for each in reasons}
    by_judge = {each.question: f" The judge says: {each.reason}" for each in judgements}
    for flag in dict.fromkeys([*task.flags, *task.repairs]):
        meaning = _MEANINGS.get(flag, "") + by_judge.get(_QUESTIONS.get(flag, ""), "")
        state: Literal["remains", "cured"] = "remains" if flag in task.flags else "cured"
        if (flag, state) not in told:
            reasons.append(FlagReason(flag=flag, state=state, reason=meaning))
    return sorted(dict.fromkeys(reasons), key=lambda each: each.state == "cured")
