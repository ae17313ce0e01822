"""What the judges say of a fix, before anything is built for it."""

import re

from bugquarry.records import Candidate, Judgement, Record, Task, Track
from bugquarry.text import shorten
from judges.evidence import FixEvidence
from judges.harness import HARNESS
from judges.judge import Judge
from judges.kind import KIND
from judges.statement import STATEMENT, judge_by_counting
from verifier.triage.rules import Fix, code_paths

_BINARY = re.compile(r"(?ms)^GIT binary patch\n.*?(?=^diff --git |\Z)")
_CHARACTERS_OF_OTHER_FILES = 1000


class Labels(Record):
    """`track` to `kind` become columns of the task."""

    track: Track
    judged_by: str
    category: str | None = None
    component: str | None = None
    kind: str | None = None
    flags: list[str] = []
    judgements: list[Judgement] = []
    irrelevant: str | None = None
    """Why the candidate ends here, if it does."""


def label(candidate: Candidate, fix: Fix, judge: Judge) -> Labels:
    """Ask whether the fix is a harness bug, whether it is a bug at all, and how its issue reads."""
    case = case_of(candidate, fix)
    name = candidate.instance_id
    labels = Labels(track=fix.language.track, judged_by=judge.name)
    if labels.track == "general":
        labels = _with_harness_labels(labels, candidate, case, judge)
        if labels.irrelevant:
            return labels

    kind = judge.decide(KIND, case, name, name)
    statement = judge.decide(STATEMENT, case, name, name)
    judgements = [*labels.judgements, *kind.judgements.values(), *statement.judgements.values()]
    flags = []
    if statement.answer("leaks") == "yes":
        flags.append("statement_leaks_fix")
    if statement.answer("clear") == "no":
        flags.append("unclear_statement")
    # Quoted lines of the fix are a fact, whatever a model makes of them.
    if judge_by_counting(case).leaks_fix and "statement_leaks_fix" not in flags:
        flags.append("statement_leaks_fix")
    if judge.model and any(judgement.answer is None for judgement in judgements):
        flags.append("judge_undecided")
    return labels.but(kind=kind.answer("kind"), flags=flags, judgements=judgements)


def case_of(candidate: Candidate | Task, fix: Fix) -> FixEvidence:
    """Return what the judges see of a fix.

    Code comes first, as a prompt may have no room for a changed notebook or lock file.
    """
    code_headers = tuple(f" b/{path}" for path in code_paths(fix.split))
    code = []
    others = []
    for file in re.split(r"(?m)^(?=diff --git )", _BINARY.sub("(binary)\n", fix.patch)):
        if file.partition("\n")[0].endswith(code_headers):
            code.append(file)
        else:
            others.append(shorten(file, _CHARACTERS_OF_OTHER_FILES))
    patch = "".join(code + others)
    return FixEvidence(candidate.repo, candidate.problem_statement, patch, fix.split.source_paths)


def _with_harness_labels(
    labels: Labels, candidate: Candidate, case: FixEvidence, judge: Judge
) -> Labels:
    votes = judge.decide(HARNESS, case, candidate.instance_id, candidate.instance_id)
    labels = labels.but(judgements=list(votes.judgements.values()))
    answer = votes.answer("harness")
    # Keyword rules are wrong too often to end a candidate, so their "no" is only a label.
    if answer == "no" and candidate.screened and judge.model:
        reason = votes.judgements["harness"].reason
        return labels.but(irrelevant=f"no harness bug, by {judge.name}: {reason}")
    if answer == "yes" and votes.verdict:
        labels = labels.but(track="harness", category=votes.verdict.category)
        if votes.verdict.component != "none":
            labels = labels.but(component=votes.verdict.component)
    return labels
