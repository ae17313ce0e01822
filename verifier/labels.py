"""What the judges say of a fix, before anything is built for it."""

import re
from typing import Any, NamedTuple

from bugquarry.records import Candidate, Judgement, Track
from bugquarry.text import shorten
from judges.evidence import Case
from judges.harness import HARNESS
from judges.judge import Judge
from judges.kind import KIND
from judges.statement import STATEMENT
from verifier.triage.rules import Fix, code_paths

_BINARY = re.compile(r"(?ms)^GIT binary patch\n.*?(?=^diff --git |\Z)")
_OTHER_FILE = 1000
_FLAGS = {("leaks", "yes"): "statement_leaks_fix", ("clear", "no"): "unclear_statement"}


class Labels(NamedTuple):
    judgements: list[Judgement]
    columns: dict[str, Any]
    """For the task's row."""
    flags: list[str]
    irrelevant: str | None = None
    """Why the candidate ends here."""


def case_of(candidate: Candidate, fix: Fix) -> Case:
    """Code comes first, as a prompt may have no room for a changed notebook or lock file."""
    code = tuple(f" b/{path}" for path in code_paths(fix.split))
    files = re.split(r"(?m)^(?=diff --git )", _BINARY.sub("(binary)\n", fix.patch))
    wanted = [file for file in files if file.partition("\n")[0].endswith(code)]
    patch = "".join(wanted + [shorten(file, _OTHER_FILE) for file in files if file not in wanted])
    return Case(candidate.repo, candidate.problem_statement, patch, fix.split.source_paths)


def label(candidate: Candidate, fix: Fix, judge: Judge) -> Labels:
    case, name = case_of(candidate, fix), candidate.instance_id
    judgements: dict[str, Judgement] = {}
    track: Track = "rust" if fix.language.name == "rust" else "general"
    columns: dict[str, Any] = {"track": track, "judged_by": judge.name}
    if track != "rust":
        ruling = judge.decide(HARNESS, case, name, name)
        judgements |= ruling.judgements
        # Keyword rules are wrong too often to end a candidate, so their "no" is only a label.
        if ruling.answer("harness") == "no" and candidate.screened and judge.model:
            reason = f"no harness bug, by {judge.name}: {judgements['harness'].reason}"
            return Labels(list(judgements.values()), columns, [], reason)
        if ruling.answer("harness") == "yes" and (verdict := ruling.verdict):
            component = None if verdict.component == "none" else verdict.component
            columns |= {"track": "harness", "category": verdict.category, "component": component}
    judgements |= judge.decide(KIND, case, name, name).judgements
    judgements |= judge.decide(STATEMENT, case, name, name).judgements
    answers = {question: judgement.answer for question, judgement in judgements.items()}
    flags = [flag for (question, answer), flag in _FLAGS.items() if answers[question] == answer]
    if STATEMENT.rule(case).leaks_fix:  # Quoted lines are a fact, whatever a model makes of them.
        flags = list(dict.fromkeys([*flags, "statement_leaks_fix"]))
    flags += ["judge_undecided"] if None in answers.values() else []
    return Labels(list(judgements.values()), columns | {"kind": answers["kind"]}, flags)
