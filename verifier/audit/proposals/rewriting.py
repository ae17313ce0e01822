"""Replacing a statement that is vague, or was written with the fix in hand, by an issue."""

from dataclasses import replace

from pydantic import BaseModel

from bugquarry.edits import quoted_lines
from bugquarry.text import storable
from judges.evidence import FixEvidence
from judges.statement import STATEMENT
from verifier.audit.flags import ABOUT_THE_STATEMENT
from verifier.audit.proposals.author import Author
from verifier.audit.state import Audit
from verifier.labels import case_of

TRIES = 2
MAX_ISSUE_CHARACTERS = 6000


class Issue(BaseModel):
    title: str
    body: str


def rewrite_statement(audit: Audit, author: Author) -> None:
    """Give the task an issue of symptoms and expected behaviour, if it needs one and one holds."""
    proved = audit.proved
    task = proved.task
    doubts = [flag for flag in task.flags if flag in ABOUT_THE_STATEMENT]
    is_an_issue = task.statement_source in ("issue", "provided")
    if task.reviewed_statement or task.rewritten_statement or (is_an_issue and not doubts):
        return
    case = case_of(task, proved.fix)._replace(statement=proved.statement)
    refused: list[tuple[str, str]] = []
    for _ in range(TRIES):
        issue = author.write(
            "issue",
            Issue,
            case=case,
            tests=task.test_patch,
            failure=proved.failure_log,
            refused=refused,
        )
        if not issue:
            return
        text = storable(f"{issue.title.strip()}\n\n{issue.body.strip()}\n")
        fault = _fault_of(case._replace(statement=text), author)
        if not fault:
            audit.change_to(replace(proved, task=task.but(rewritten_statement=text)))
            reason = "The statement was rewritten as an issue."
            audit.findings += [author.finding(flag, reason).but(cured=True) for flag in doubts]
            return
        author.refuse("issue", f"{fault}\n\n{text}")
        refused.append((text, fault))


def _fault_of(case: FixEvidence, author: Author) -> str | None:
    """Return why a rewrite cannot be used. The judge sees it as it would see any statement."""
    if len(case.statement) > MAX_ISSUE_CHARACTERS:
        return f"It is longer than {MAX_ISSUE_CHARACTERS:,} characters."
    if quoted_lines(case.patch, case.statement)[0]:
        return "It holds a line of the fix."
    votes = author.rule_on(STATEMENT, case)
    if votes.answer("leaks") != "no":
        return f"It may give the fix away: {votes.judgements['leaks'].reason}"
    if votes.answer("clear") != "yes":
        return f"It may be too vague: {votes.judgements['clear'].reason}"
    return None
