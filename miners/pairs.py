"""Reading a pairs file, in which a user lists fixes by their base and fix commits."""

import difflib
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import Annotated

from pydantic import BeforeValidator, ValidationError

from bugquarry.errors import InputError
from bugquarry.records import Candidate, Outcome, Record, instance_id
from bugquarry.secrets import redact
from bugquarry.tables import Row, read_rows
from bugquarry.text import shorten
from miners import cells, messages
from miners.clones.opening import Clone
from miners.commits import Commit, CommitGraph, read_commits, resolve
from miners.history import candidate_of

REQUIRED = ("repo", "base_commit", "fix_commit")
_COLUMN_ALIASES = {
    "pull_number": ("pr_number", "pull_request_number", "pr", "pr_no", "pull", "pull_request"),
    "issue_numbers": ("issue_number", "issues"),
    "problem_statement": ("statement", "problem", "issue_text"),
    "issue_opened_at": ("issue_created_at",),
}
"""What else people call each optional column."""
_OPTIONAL = {name for field, aliases in _COLUMN_ALIASES.items() for name in (field, *aliases)}


class Pair(Record):
    """One row of a pairs file."""

    repo: Annotated[str, BeforeValidator(cells.repo)]
    base_commit: Annotated[str, BeforeValidator(cells.commit)]
    fix_commit: Annotated[str, BeforeValidator(cells.commit)]
    pull_number: Annotated[int | None, BeforeValidator(cells.number)] = None
    issue_numbers: Annotated[list[int], BeforeValidator(cells.numbers)] = []
    problem_statement: Annotated[str, BeforeValidator(cells.statement)] = ""
    issue_opened_at: Annotated[datetime | None, BeforeValidator(cells.date)] = None


def read_pairs(path: Path) -> tuple[list[Pair], list[str]]:
    """Return the rows that can be used, and a message for each that cannot be used in full."""
    rows = read_rows(path, REQUIRED, optional=_OPTIONAL)
    problems = [f"{path} {problem}" for problem in _misspelled_columns(rows)]
    pairs: dict[str, tuple[str, Pair]] = {}
    for row in rows:
        pair, problem = _read_pair(row)
        if pair:
            name = instance_id(pair.repo, pair.pull_number, pair.fix_commit)
            first_place, first = pairs.setdefault(name.lower(), (row.place, pair))
            if first != pair and first != pair.but(repo=first.repo):
                problem = f"is left out: {first_place} already lists {name} otherwise"
        if problem:
            problems.append(f"{path}, {row.place} {problem}.")
    return [pair for _, pair in pairs.values()], problems


def _read_pair(row: Row) -> tuple[Pair | None, str | None]:
    """Return the row's pair if it is usable, and what is wrong with the row if anything is.

    A bad date is dropped, and the row is kept. So is a bad cell in a column that is only an alias,
    since that column may mean something else.
    """
    if row.problem:
        return None, f"is left out: {row.problem}"
    fields = {name: cell for name, cell in row.fields.items() if name != "issue_opened_at"}
    try:
        pair = Pair.model_validate(fields)
    except ValidationError as error:
        return None, f"is left out: {_explain(error)}"
    problems = []
    for field, aliases in _COLUMN_ALIASES.items():
        for column in (field, *aliases):
            if field in fields or column not in row.fields:
                continue
            try:
                pair = Pair.model_validate(fields | {field: row.fields[column]})
                fields[field] = row.fields[column]
            except ValidationError as error:
                lost = "date" if field == "issue_opened_at" else column
                problems.append(f"is read without its {lost}: {_explain(error)}")
    return pair, "; and it ".join(problems) or None


def _misspelled_columns(rows: list[Row]) -> list[str]:
    """Return a message for each ignored column that looks like an optional one which is absent."""
    names = {name for row in rows for name in row.names}
    unknown = names - _OPTIONAL - set(REQUIRED)
    problems = []
    for field, aliases in _COLUMN_ALIASES.items():
        if names.isdisjoint({field, *aliases}):
            for near in difflib.get_close_matches(field, unknown, n=1, cutoff=0.75):
                column = shorten(near, 80)
                problems.append(f"has a column {column}, which is ignored. Did you mean {field}?")
    return problems


def _explain(error: ValidationError) -> str:
    faults = []
    for detail in error.errors():
        field = detail["loc"][0]
        if detail["type"] == "missing":
            faults.append(f"it has no {field}")
        else:
            value = shorten(redact(repr(detail["input"])), 80)
            wanted = detail["msg"].removeprefix("Value error, ")
            faults.append(f"{field} is {value}, and must be {wanted}")
    return "; ".join(faults)


def candidates_from(pairs: list[Pair], clone: Clone) -> list[Candidate]:
    """Return a candidate for each pair. One whose commits the clone lacks is an `error`."""
    hashes = resolve(clone.path, commits_in(pairs))
    fix_hashes = {hashes[pair.fix_commit] for pair in pairs if pair.fix_commit in hashes}
    fixes = {commit.sha: commit for commit in read_commits(clone.path, fix_hashes, "--no-walk")}
    graph = CommitGraph(
        clone.path, [commit.sha for commit in fixes.values() if len(commit.parents) > 1]
    )
    found = []
    for pair in pairs:
        missing = [name for name in commits_in([pair]) if name not in hashes]
        if missing:
            problem = f"{pair.repo} has no commit {missing[0]} in {clone.path}"
            remedy = "Check the hash, or fetch the refs/pull/* refs."
            found.append(error_candidate(pair, InputError(f"{problem}. {remedy}")))
            continue
        fix = fixes[hashes[pair.fix_commit]]
        branch = graph.merged_by(fix) if len(fix.parents) > 1 else ()
        found.append(_candidate(pair, clone, hashes[pair.base_commit], fix, branch))
    return found


def candidate_from(pair: Pair, clone: Clone) -> Candidate:
    """Return one pair's candidate. Raises `InputError` if the clone lacks its commits."""
    (found,) = candidates_from([pair], clone)
    if found.outcome == Outcome.ERROR:
        raise InputError(found.reason)
    return found


def commits_in(pairs: list[Pair]) -> list[str]:
    """Return the base and fix commits of these pairs."""
    return [commit for pair in pairs for commit in (pair.base_commit, pair.fix_commit)]


def error_candidate(pair: Pair, error: InputError) -> Candidate:
    """Return the `error` candidate for a pair that git cannot read. A later run retries it."""
    name = instance_id(pair.repo, pair.pull_number, pair.fix_commit)
    return Candidate(instance_id=name, **pair.model_dump()).ended(Outcome.ERROR, str(error))


def _candidate(
    pair: Pair, clone: Clone, base: str, fix: Commit, branch: Iterable[Commit]
) -> Candidate:
    """Return the candidate. The row's statement and numbers win over the commit message's."""
    number = pair.pull_number or messages.pull_number(fix.message)
    found = candidate_of(clone, base, fix, number, branch)
    found = found.but(
        issue_numbers=pair.issue_numbers or found.issue_numbers,
        issue_opened_at=pair.issue_opened_at,
    )
    if pair.problem_statement:
        return found.but(problem_statement=pair.problem_statement, statement_source="provided")
    return found
