"""The rules that need only paths and changed lines, for thousands of candidates at once."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path

from bugquarry.git import GitError, git
from bugquarry.records import Candidate, Outcome
from bugquarry.settings import Settings
from envbuilder.languages.protocols import Language
from envbuilder.languages.registry import languages
from verifier.triage.rules import NO_TEST, Rejected, check_file_count, code_among
from verifier.triage.splitting import MAY_BE_TESTS

_AT_ONCE = 1000
_WORD = re.compile(r"\b(?!u['\"])\w+")
"""Formatters drop a string's `u`, and change the case of a number."""
_HEADING = re.compile(rb"(?m)^([0-9a-f]{40,64})\n")


def prefilter(candidates: Sequence[Candidate], settings: Settings) -> Iterator[Candidate]:
    """Each with the outcome that `triage` would give it, or else pending and with no language."""
    for clone, group in groupby(candidates, lambda candidate: candidate.clone):
        while batch := list(islice(group, _AT_ONCE)):
            ended: dict[str, Candidate] = {}
            with suppress(GitError):  # `triage` will say what is wrong, and of which.
                pending = [each for each in batch if each.outcome == Outcome.PENDING]
                for candidate in _ended(Path(clone), pending, settings) if pending else ():
                    ended[candidate.instance_id] = candidate
            yield from (ended.get(each.instance_id) or each.but(language=None) for each in batch)


def _ended(clone: Path, batch: list[Candidate], settings: Settings) -> Iterator[Candidate]:
    untested: defaultdict[Language, list[Candidate]] = defaultdict(list)
    known, code_of = languages(), {}
    for candidate, paths in zip(batch, _paths(clone, batch), strict=True):
        try:
            check_file_count(paths, settings)
            if any(map(MAY_BE_TESTS.search, paths)):
                continue
            code = code_among(paths, with_tests=False)
        except Rejected as rejected:
            yield candidate.ended(rejected.outcome, rejected.reason)
            continue
        owner = next((each for each in known if all(map(each.owns, code))), None)
        if owner and not (owner.has_inline_tests or settings.has_agent or settings.min_patch_lines):
            untested[owner].append(candidate)
            code_of[candidate.fix_commit] = code
    for language, group in untested.items():
        patches = _HEADING.split(_diffs(clone, group, "-p", "-U0"))[2::2]
        for candidate, patch in zip(group, patches, strict=True):
            small = len(patch) < settings.max_patch_mb * 1e5 and b"\nBinary files " not in patch
            hopeless = not language.may_have_snippets(candidate.problem_statement)
            if small and hopeless and _changes_code(patch, code_of[candidate.fix_commit], language):
                yield candidate.ended(Outcome.NEEDS_TEST, NO_TEST).but(language=language.name)


def _changes_code(patch: bytes, paths: list[str], language: Language) -> bool:
    """Whether one of these files has gained or lost a word outside its comments."""
    endings = tuple(f" b/{path}" for path in paths)
    for section in patch.decode(errors="replace").split("\ndiff --git "):
        header, _, hunks = section.partition("\n@@ ")
        if header.partition("\n")[0].endswith(endings):
            code = language.comment.sub("", hunks).lower()
            removed, added = (
                _WORD.findall("".join(re.findall(rf"\n[{sign}].*", code))) for sign in "-+"
            )
            if Counter(removed) != Counter(added):
                return True
    return False


def _paths(clone: Path, batch: list[Candidate]) -> list[list[str]]:
    found: list[list[str]] = []
    fields = iter(_diffs(clone, batch, "--raw", "-z").split(b"\0")[:-1])
    for field in fields:
        if field[:1] == b":":
            found[-1].append(os.fsdecode(next(fields)))
        else:
            found.append([])
    if len(found) < len(batch):
        raise GitError("a commit is missing")
    return found


def _diffs(clone: Path, batch: list[Candidate], *options: str) -> bytes:
    pairs = "".join(f"{each.fix_commit} {each.base_commit}\n" for each in batch).encode()
    # git would give a commit that is named twice the first base again.
    if len({each.fix_commit for each in batch}) < len(batch):
        raise GitError("a fix is listed twice")
    small = ("-c", "core.bigFileThreshold=1m", "-c", "core.quotePath=true")
    return git(clone, *small, "diff-tree", "--stdin", "--always", "-r", *options, stdin=pairs)
