"""Fixes that a user lists in a file."""

import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, ValidationError

from bugquarry.clock import aware
from bugquarry.errors import InputError
from bugquarry.git import resolve_commit
from bugquarry.records import Candidate, Outcome, Record, instance_id
from bugquarry.tables import read_rows
from bugquarry.text import shorten, storable
from miners import messages
from miners.clones import REPO_NAME, Clone, github_name
from miners.history import candidate_of, read_log

REQUIRED = ("repo", "base_commit", "fix_commit")


def _repo(value: Any) -> str:
    text = str(value).strip()
    if name := github_name(text) or (re.fullmatch(REPO_NAME, text) and text):
        return name
    raise ValueError("owner/name")


def _commit(value: Any) -> str:
    if isinstance(value, str) and re.fullmatch("[0-9a-f]{7,64}", sha := value.strip().lower()):
        return sha
    raise ValueError("a commit's hash")


def _number(value: Any) -> int:
    if found := re.fullmatch(r"#?([1-9][0-9]{0,8})(?:[.,]0{1,2})?", str(value).strip()):
        return int(found[1])
    raise ValueError("a whole number, without separators")


def _numbers(value: Any) -> list[int]:
    items = value if isinstance(value, list) else re.findall(r"""[^\s,;|'"\[\]()]+""", str(value))
    return list(map(_number, items))


def _moment(value: Any) -> datetime:
    try:
        return aware(datetime.fromisoformat(str(value).strip()))
    except ValueError:
        raise ValueError("a date, such as 2025-03-31") from None


def _text(value: Any) -> str:
    return storable(str(value))


class Pair(Record):
    repo: Annotated[str, BeforeValidator(_repo)]
    base_commit: Annotated[str, BeforeValidator(_commit)]
    fix_commit: Annotated[str, BeforeValidator(_commit)]
    pull_number: Annotated[int | None, BeforeValidator(_number)] = None
    issue_numbers: Annotated[list[int], BeforeValidator(_numbers)] = []
    problem_statement: Annotated[str, BeforeValidator(_text)] = ""
    issue_opened_at: Annotated[datetime | None, BeforeValidator(_moment)] = None


def read_pairs(path: Path) -> tuple[list[Pair], list[str]]:
    """The rows that can be used, and a message for each that cannot."""
    pairs: dict[str, tuple[str, Pair]] = {}
    problems = []
    for place, fields, problem, _ in read_rows(path, REQUIRED):
        try:
            if not problem:
                pair = Pair.model_validate(fields)
                key = instance_id(pair.repo, pair.pull_number, pair.fix_commit)
                first_place, first = pairs.setdefault(key, (place, pair))
                problem = None if first == pair else f"{first_place} already lists {key} otherwise"
        except ValidationError as error:
            problem = _explain(error)
        if problem:
            problems.append(f"{path}, {place} is left out: {problem}.")
    return [pair for _, pair in pairs.values()], problems


def _explain(error: ValidationError) -> str:
    return "; ".join(
        f"it has no {each['loc'][0]}"
        if each["type"] == "missing"
        else f"{each['loc'][0]} is {shorten(repr(each['input']), 80)}, "
        f"and must be {each['msg'].removeprefix('Value error, ')}"
        for each in error.errors()
    )


def candidate_from(pair: Pair, clone: Clone) -> Candidate:
    """The pair's own words and numbers win over those of the commit message."""
    for name in (pair.base_commit, pair.fix_commit):
        if not resolve_commit(clone.path, name):
            mend = "Check the hash, or fetch the refs/pull/* refs."
            raise InputError(f"{pair.repo} has no commit {name} in {clone.path}. {mend}")
    (base,), (fix,) = (read_log(clone, "-1", c) for c in (pair.base_commit, pair.fix_commit))
    found = candidate_of(
        clone, base.sha, fix, pair.pull_number or messages.pull_number(fix.message)
    )
    found = found.but(
        issue_numbers=pair.issue_numbers or found.issue_numbers,
        issue_opened_at=pair.issue_opened_at,
    )
    if pair.problem_statement:
        return found.but(problem_statement=pair.problem_statement, statement_source="provided")
    return found


def unusable(pair: Pair, error: InputError) -> Candidate:
    """A pair that cannot be read from git still gets its outcome, and is tried again."""
    name = instance_id(pair.repo, pair.pull_number, pair.fix_commit)
    return Candidate(instance_id=name, **pair.model_dump()).ended(Outcome.ERROR, str(error))
