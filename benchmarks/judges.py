"""The judges' precision and recall on labelled files. docs/judges.md gives the format.

Run it as `python -m benchmarks.judges FILE... --clone-url TEMPLATE`.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from itertools import chain
from pathlib import Path
from typing import Annotated, Any, NamedTuple

import typer
from pydantic import TypeAdapter, ValidationError

from benchmarks.measure import run
from bugquarry.errors import InputError
from bugquarry.records import Judgement, Record
from bugquarry.settings import Settings
from bugquarry.tables import read_rows
from cli import output
from cli.options import AsJson, CloneUrl, Home, Workers, settings_from
from judges.configured import judge_for
from judges.evidence import FixEvidence
from judges.harness import HARNESS
from judges.judge import Judge, Question
from judges.kind import KIND
from judges.repository import REPOSITORY
from judges.stability import stability
from judges.statement import STATEMENT
from miners.clones.opening import newest_files, open_repo
from miners.languages import profile_of
from miners.pairs import Pair, candidate_from
from verifier.labels import case_of
from verifier.triage.rules import Rejected, read_fix

_QUESTIONS_ON_A_FIX: list[Question[FixEvidence, Any]] = [HARNESS, KIND, STATEMENT]
_LABELS = {
    "is_agentic": "agentic",
    "is_harness_bug": "harness",
    "is_bug": "kind",
    "is_clear": "clear",
    "leaks_fix": "leaks",
}


class LabelledJudgement(NamedTuple):
    """A judge's answer, beside the label that says what is true."""

    judgement: Judgement
    truth: bool

    @property
    def predicted(self) -> bool | None:
        if not self.judgement.answer:
            return None
        return self.judgement.answer in ("yes", "bug")


class JudgeScore(Record):
    """How well one question is answered."""

    question: str
    positives: int
    negatives: int
    undecided: int
    precision: float | None
    recall: float | None
    """An undecided positive counts as missed."""
    wrong: list[str]


def read_labelled(files: list[Path]) -> list[dict[str, Any]]:
    """Return the rows that have a label.

    Rows for one fix are joined, so that labels can lie in another file than the texts.
    """
    joined: dict[tuple[str, str], dict[str, Any]] = {}
    for file in files:
        for row in read_rows(file, ["repo"]):
            if row.problem or "repo" not in row.fields:
                raise InputError(f"{file}, {row.place}: {row.problem or 'it has no repo'}.")
            fix = joined.setdefault((row.fields["repo"], row.fields.get("fix_commit", "")), {})
            fix.update(row.fields.get("published", {}))
            fix.update(row.fields)
    return [fix for fix in joined.values() if any(fix.get(name) is not None for name in _LABELS)]


def judge_row(row: dict[str, Any], judge: Judge, settings: Settings) -> list[LabelledJudgement]:
    """Ask the judge each question that a row has a label for. A faulty row is left out."""
    try:
        truths = {
            question: TypeAdapter(bool).validate_python(row[label])
            for label, question in _LABELS.items()
            if row.get(label) is not None
        }
        judgements = _judgements(row, set(truths), judge, settings)
    except (InputError, Rejected, ValidationError) as error:
        output.print_message(f"{row['repo']} {row.get('fix_commit', '')} is left out: {error}")
        return []
    return [
        LabelledJudgement(judgements[question], truth)
        for question, truth in truths.items()
        if question in judgements
    ]


def _judgements(
    row: dict[str, Any], wanted: set[str], judge: Judge, settings: Settings
) -> dict[str, Judgement]:
    if "fix_commit" not in row:
        with newest_files(row["repo"], settings) as tree:
            profile = profile_of(row["repo"], row.get("description", ""), tree)
        return judge.decide(REPOSITORY, profile, row["repo"]).judgements
    pair = Pair.model_validate(row)
    clone = open_repo(pair.repo, settings, [pair.base_commit, pair.fix_commit])
    candidate = candidate_from(pair, clone)
    case = case_of(candidate, read_fix(candidate, settings))
    judgements: dict[str, Judgement] = {}
    for question in _QUESTIONS_ON_A_FIX:
        if wanted & set(question.answer_names):
            judgements |= judge.decide(question, case, candidate.instance_id).judgements
    return judgements


def score(question: str, answers: list[LabelledJudgement]) -> JudgeScore:
    """Return the precision and recall of the answers to one question."""
    positives = [answer for answer in answers if answer.truth]
    predicted = [answer for answer in answers if answer.predicted]
    true_positives = [answer for answer in predicted if answer.truth]
    decided = [answer for answer in answers if answer.predicted is not None]
    return JudgeScore(
        question=question,
        positives=len(positives),
        negatives=len(answers) - len(positives),
        undecided=len(answers) - len(decided),
        precision=_share(len(true_positives), len(predicted)),
        recall=_share(len(true_positives), len(positives)),
        wrong=[answer.judgement.subject for answer in decided if answer.predicted != answer.truth],
    )


def _share(part: int, whole: int) -> float | None:
    if not whole:
        return None
    return round(part / whole, 2)


def _print_records(records: Sequence[Record]) -> None:
    rows = [record.model_dump(exclude={"wrong"}) for record in records]
    if rows:
        output.print_table(list(rows[0]), [list(row.values()) for row in rows])


def main(
    files: Annotated[list[Path], typer.Argument(metavar="FILE...")],
    clone_url: CloneUrl = None,
    workers: Workers = None,
    home: Home = None,
    as_json: AsJson = False,
) -> None:
    """Score the model in BUGQUARRY_MODEL, or else the rules."""
    settings = settings_from(home=home, workers=workers, clone_url=clone_url)
    judge = judge_for(settings)
    with ThreadPoolExecutor(settings.workers) as pool:
        by_row = pool.map(lambda row: judge_row(row, judge, settings), read_labelled(files))
        answers = list(chain.from_iterable(by_row))
    if not answers:
        raise InputError(f"No usable row has a label. Add one of: {', '.join(_LABELS)}.")
    scores = []
    for question in _LABELS.values():
        group = [answer for answer in answers if answer.judgement.question == question]
        if group:
            scores.append(score(question, group))
    stabilities = stability(answer.judgement for answer in answers)
    if as_json:
        output.print_json({"judged_by": judge.name, "scores": scores, "stability": stabilities})
    else:
        _print_records(scores)
        _print_records(stabilities)


if __name__ == "__main__":
    run(main)
