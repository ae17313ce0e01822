"""Wrong fixes that the tests accept: finding them, and adding a test that rejects them."""

from bugquarry.records import Finding, Judgement
from judges.accepted import ACCEPTED, AcceptedFix
from verifier.audit.flags import ACCEPTS_WRONG_FIX, AUDIT_UNDECIDED
from verifier.audit.proposals.added_test import WrongFix, add_test
from verifier.audit.proposals.author import Author
from verifier.audit.proposals.editing import ProposedFixes, code_around, patch_of_the_fix
from verifier.audit.state import Audit
from verifier.audit.strength import Strength, Survivor

FIXES = 3


def try_wrong_fixes(
    audit: Audit, author: Author, strength: Strength, right_fixes: list[str]
) -> Strength:
    """Have the judge rule on the variants that pass, cure what it finds, and return the strength.

    The model's variants count too. A variant that the judge finds right does not, whoever made it.
    """
    rejected, proposed = _run_proposals(audit, author)
    tried = strength.tried - len(strength.survivors) + rejected
    survivors = []
    wrong = []
    for survivor in [*proposed, *strength.survivors]:
        judgement = _ruling_on(survivor, audit, author)
        if judgement.answer == "no":
            continue
        tried += 1
        survivors.append(survivor)
        if judgement.answer == "yes":
            wrong.append(WrongFix(survivor, judgement.reason))
            audit.findings.append(_finding_on(wrong[-1], author))

    added = add_test(audit, author, wrong, right_fixes) if wrong else None
    if added:
        survivors = [each for each in survivors if _still_passes(each, audit)]
        cured = [_finding_on(each, author) for each in wrong if each.survivor not in survivors]
        for at, finding in enumerate(audit.findings):
            if finding in cured:
                audit.findings[at] = finding.but(cured=True, added_test=added)
    return Strength(tried, survivors)


def _finding_on(wrong: WrongFix, author: Author) -> Finding:
    reason = f"The tests accept the fix {wrong.survivor.description}. {wrong.reason}"
    return author.finding(ACCEPTS_WRONG_FIX, reason)


def _run_proposals(audit: Audit, author: Author) -> tuple[int, list[Survivor]]:
    """Return how many of the model's incomplete fixes build and fail, and those that pass."""
    proved = audit.proved
    proposed = author.write(
        "wrong_fixes",
        ProposedFixes,
        statement=audit.task().problem_statement,
        patch=proved.task.patch,
        tests=proved.task.test_patch,
        code=code_around(proved, author.room * 2 // 5, fixed=True),
    )
    rejected = 0
    survivors = []
    for proposal in proposed.fixes[:FIXES] if proposed else []:
        try:
            patch = patch_of_the_fix(proposal, proved)
        except ValueError as error:
            author.refuse("an incomplete fix", str(error))
            continue
        audit.attempt_log.record("an incomplete fix", f"{proposal.idea}\n\n{patch}")
        verdict = audit.runner.judge(patch, "with the incomplete fix")
        if not verdict.failed:
            idea = " ".join(proposal.idea.split())[:200].rstrip(".")
            survivors.append(Survivor(f'that the model describes as "{idea}"', patch))
        elif verdict.builds:
            rejected += 1
    return rejected, survivors


def _ruling_on(survivor: Survivor, audit: Audit, author: Author) -> Judgement:
    """The judge sees only the patch, and not its writer's claim that it is wrong."""
    task = audit.task()
    accepted = AcceptedFix(task.problem_statement, task.patch, survivor.patch, task.test_patch)
    judgement = author.rule_on(ACCEPTED, accepted).judgements["wrong"]
    if judgement.answer is None:
        reason = f"The judge could not say whether the fix {survivor.description} is wrong."
        audit.findings.append(author.finding(AUDIT_UNDECIDED, reason))
    return judgement


def _still_passes(survivor: Survivor, audit: Audit) -> bool:
    step = f"with the added test: the fix {survivor.description}"
    return not audit.runner.judge(survivor.patch, step).failed
