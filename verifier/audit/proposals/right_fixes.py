"""Fixes that the model writes from the statement alone, and telling what the tests want of them."""

from dataclasses import dataclass, field

from bugquarry.edits import quoted_lines
from bugquarry.records import Finding
from judges.rejected import REJECTED, RejectedFix
from verifier.audit.details import MAX_REQUIREMENT_CHARACTERS
from verifier.audit.flags import (
    ASSERTS_NEW_WORDING,
    ASSERTS_UNSTATED_VALUE,
    AUDIT_UNDECIDED,
    REJECTS_RIGHT_FIX,
)
from verifier.audit.proposals.author import Author
from verifier.audit.proposals.editing import ProposedFixes, code_around, patch_of_the_base
from verifier.audit.state import Audit

FIXES = 2
CURES = 2
"""How many times the statement may gain requirements."""
MAX_FROM_THE_JUDGE = 6
"""The most requirements that one ruling may add."""


@dataclass
class _Round:
    """What became of the fixes that the model wrote from one version of the statement."""

    passing: list[str] = field(default_factory=list)
    surprises: list[Finding] = field(default_factory=list)
    """Findings on those that fail although they are right."""
    wrong: int = 0
    """How many of the others fail."""


def try_right_fixes(audit: Audit, author: Author) -> list[str]:
    """Return the model's fixes that resolve the task.

    While the tests reject one that the judge finds right, the statement gains what they demand,
    and the model writes new fixes. Only such a fix that passes shows that the cure worked.
    """
    earlier = list(audit.findings)
    for cures_left in range(CURES, -1, -1):
        told = [finding.requirement for finding in audit.findings]
        tried = _one_round(audit, author)
        if not tried.surprises:
            break
        cures = [each for each in tried.surprises if each.requirement not in [None, *told]]
        if not cures or not cures_left:
            audit.findings.append(tried.surprises[0].but(requirement=None))
            return tried.passing
        audit.findings += cures
    if tried.passing:
        audit.findings = [_with_a_passing_fix(finding) for finding in audit.findings]
    elif tried.wrong:
        # Nothing shows that the longer statement is enough, nor that a right fix still fails.
        for at, finding in enumerate(audit.findings):
            if finding.flag == REJECTS_RIGHT_FIX and finding not in earlier:
                audit.findings[at] = finding.but(flag=ASSERTS_UNSTATED_VALUE)
    return tried.passing


def _one_round(audit: Audit, author: Author) -> _Round:
    proved = audit.proved
    statement = audit.task().problem_statement
    code = code_around(proved, author.room * 2 // 3, fixed=False)
    proposed = author.write(
        "right_fixes", ProposedFixes, repo=proved.task.repo, statement=statement, code=code
    )
    tried = _Round()
    for proposal in proposed.fixes[:FIXES] if proposed else []:
        try:
            patch = patch_of_the_base(proposal, proved)
        except ValueError as error:
            author.refuse("a fix from the statement", str(error))
            continue
        audit.attempt_log.record("a fix from the statement", f"{proposal.idea}\n\n{patch}")
        verdict = audit.runner.judge(patch, "with the fix from the statement")
        if verdict.failed:
            rejected = RejectedFix(statement, patch, proved.task.test_patch, verdict.failure_log)
            surprises = _ruling_on(rejected, audit, author)
            tried.surprises += surprises
            tried.wrong += not surprises
        else:
            tried.passing.append(patch)
    return tried


def _ruling_on(rejected: RejectedFix, audit: Audit, author: Author) -> list[Finding]:
    """Return a finding for each requirement that a right fix lacked, or one that has none."""
    votes = author.rule_on(REJECTED, rejected)
    if votes.answer("right") is None or not votes.verdict:
        reason = "The judge could not say whether a fix that the tests reject is right."
        audit.findings.append(author.finding(AUDIT_UNDECIDED, reason))
        return []
    if votes.answer("right") == "no":
        return []
    reason = votes.judgements["right"].reason
    finding = author.finding(REJECTS_RIGHT_FIX, f"The tests fail a fix judged right. {reason}")
    requirements = [" ".join(text.split()) for text in votes.verdict.requirements if text.strip()]
    fault = _fault_of(requirements, audit.proved.task.patch)
    if fault:
        author.refuse("requirements", "\n".join([fault, *requirements]))
        return [finding]
    return [finding.but(requirement=requirement) for requirement in requirements]


def _fault_of(requirements: list[str], real_fix: str) -> str | None:
    if not requirements:
        return "there are none"
    longest = max(map(len, requirements))
    if len(requirements) > MAX_FROM_THE_JUDGE or longest > MAX_REQUIREMENT_CHARACTERS:
        return "they are too many or too long"
    if quoted_lines(real_fix, "\n".join(requirements))[0]:
        return "they hold a line of the fix"
    return None


def _with_a_passing_fix(finding: Finding) -> Finding:
    """What a fix from the statement alone has got right, the statement tells well enough."""
    if finding.flag == REJECTS_RIGHT_FIX and finding.judged_by:
        return finding.but(cured=True)
    if finding.cured or finding.flag not in (ASSERTS_NEW_WORDING, ASSERTS_UNSTATED_VALUE):
        return finding
    reason = f"{finding.reason} Yet a fix that was written from the statement alone passes."
    return finding.but(cured=True, reason=reason)
