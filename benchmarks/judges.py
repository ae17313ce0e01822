"""The judges' precision and recall on labelled files. docs/judges.md gives the format.

Run it as `python -m benchmarks.judges FILE... --clone-url TEMPLATE`.
"""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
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
from judges.evidence import Case
from judges.harness import HARNESS
from judges.judge import Judge, Question
from judges.kind import KIND
from judges.repository import REPOSITORY
from judges.stability import stability
from judges.statement import STATEMENT
from miners.clones.opening import glimpse, open_repo
from miners.discovery.gates import profile_of
from miners.pairs import Pair, candidate_from
from verifier.labels import case_of
from verifier.triage.rules import Rejected, read_fix

_OF_A_FIX: list[Question[Case, Any]] = [HARNESS, KIND, STATEMENT]
_LABELS = {
    "is_agentic": "agentic",
    "is_harness_bug": "harness",
    "is_bug": "kind",
    "is_clear": "clear",
    "leaks_fix": "leaks",
}


class Trial(NamedTuple):
    judgement: Judgement
    truth: bool

    @property
    def said(self) -> bool | None:
        return self.judgement.answer in ("yes", "bug") if self.judgement.answer else None


class Score(Record):
    question: str
    positives: int
    negatives: int
    undecided: int
    precision: float | None
    recall: float | None
    """An undecided positive counts as missed."""
    wrong: list[str]


def read_labelled(files: list[Path]) -> list[dict[str, Any]]:
    """Rows for one fix are joined, so that labels can lie apart from the texts they judge."""
    joined: dict[tuple[str, str], dict[str, Any]] = {}
    for file in files:
        for place, fields, problem, _ in read_rows(file, ["repo"]):
            if problem or "repo" not in fields:
                raise InputError(f"{file}, {place}: {problem or 'it has no repo'}.")
            key = fields["repo"], fields.get("fix_commit", "")
            joined[key] = joined.get(key, {}) | fields.get("published", {}) | fields
    return [row for row in joined.values() if any(row.get(name) is not None for name in _LABELS)]


def judge_fix(row: dict[str, Any], judge: Judge, settings: Settings) -> list[Trial]:
    try:
        truths = {
            question: TypeAdapter(bool).validate_python(row[label])
            for label, question in _LABELS.items()
            if row.get(label) is not None
        }
        found = _judgements(row, set(truths), judge, settings)
    except (InputError, Rejected, ValidationError) as error:
        output.complain(f"{row['repo']} {row.get('fix_commit', '')} is left out: {error}")
        return []
    return [Trial(found[name], truth) for name, truth in truths.items() if name in found]


def _judgements(
    row: dict[str, Any], wanted: set[str], judge: Judge, settings: Settings
) -> dict[str, Judgement]:
    if "fix_commit" not in row:
        with glimpse(row["repo"], settings) as tree:
            profile = profile_of(row["repo"], row.get("description", ""), tree)
        return judge.decide(REPOSITORY, profile, row["repo"]).judgements
    pair = Pair.model_validate(row)
    clone = open_repo(pair.repo, settings, [pair.base_commit, pair.fix_commit])
    candidate = candidate_from(pair, clone)
    case = case_of(candidate, read_fix(candidate, settings))
    rulings = (
        judge.decide(question, case, candidate.instance_id)
        for question in _OF_A_FIX
        if wanted & set(question.asks)
    )
    return {name: each for ruling in rulings for name, each in ruling.judgements.items()}


def score(question: str, trials: list[Trial]) -> Score:
    found = sum(trial.truth for trial in trials if trial.said)
    claimed, positives = sum(bool(t.said) for t in trials), sum(t.truth for t in trials)
    return Score(
        question=question,
        positives=positives,
        negatives=len(trials) - positives,
        undecided=sum(trial.said is None for trial in trials),
        precision=round(found / claimed, 2) if claimed else None,
        recall=round(found / positives, 2) if positives else None,
        wrong=[t.judgement.subject for t in trials if t.said == (not t.truth)],
    )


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
        judged = pool.map(lambda row: judge_fix(row, judge, settings), read_labelled(files))
        trials = [trial for each in judged for trial in each]
    if not trials:
        raise InputError(f"No usable row has a label. Add one of: {', '.join(_LABELS)}.")
    groups = {q: [t for t in trials if t.judgement.question == q] for q in _LABELS.values()}
    scores = [score(question, group) for question, group in groups.items() if group]
    stable = stability(trial.judgement for trial in trials)
    if as_json:
        output.print_json({"judged_by": judge.name, "scores": scores, "stability": stable})
        return
    tables: list[Sequence[Record]] = [scores, stable]
    for table in filter(None, tables):
        rows = [each.model_dump(exclude={"wrong"}) for each in table]
        output.print_table(list(rows[0]), [list(row.values()) for row in rows])


if __name__ == "__main__":
    run(main)
