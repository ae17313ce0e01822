"""The rules that need only paths and changed lines, applied to thousands of candidates at once.

The prefilter only saves time. It ends a candidate only where `triage` would end it in the same
way, and leaves every doubtful one to `triage`.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from itertools import groupby, islice
from pathlib import Path
from typing import NamedTuple

from bugquarry.git import GitError, Tree, git
from bugquarry.records import Candidate, Outcome
from bugquarry.settings import Settings
from envbuilder.languages.protocols import Language, WritesTests
from envbuilder.languages.registry import languages
from verifier.triage.paths import possible_test_paths
from verifier.triage.rules import NO_TEST, Rejected, check_file_count, code_among

_BATCH_SIZE = 1000
_SURELY_SMALL = 0.1
"""A diff without context that is below this share of `max_patch_mb` is taken to be within it."""
_WORD = re.compile(r"\b(?!u['\"])\w+")
"""Formatters drop a string's `u`, so that is no word. They also change the case of numbers."""
_COMMIT_HEADING = re.compile(rb"(?m)^[0-9a-f]{40,64}\n")


class _Untested(NamedTuple):
    """A candidate that changes code of one language, and no file that may be a test."""

    candidate: Candidate
    code: list[str]


def prefilter(candidates: Sequence[Candidate], settings: Settings) -> Iterator[Candidate]:
    """Yield each candidate with the outcome that `triage` would give it, where that is plain.

    The others keep their outcome, and have no language.
    """
    for clone, group in groupby(candidates, lambda candidate: candidate.clone):
        while batch := list(islice(group, _BATCH_SIZE)):
            yield from _prefilter_batch(Path(clone), batch, settings)


def _prefilter_batch(clone: Path, batch: list[Candidate], settings: Settings) -> list[Candidate]:
    pending = [candidate for candidate in batch if candidate.outcome == Outcome.PENDING]
    ended: dict[str, Candidate] = {}
    if pending:
        with suppress(GitError):  # `triage` will say what is wrong, and with which candidate.
            for candidate in _rejections(clone, pending, settings):
                ended[candidate.instance_id] = candidate
    return [ended.get(each.instance_id) or each.but(language=None) for each in batch]


def _rejections(clone: Path, batch: list[Candidate], settings: Settings) -> Iterator[Candidate]:
    """Yield the candidates that their paths reject, and then those that plainly need a test."""
    possible_test = possible_test_paths()
    deciding = [language for language in languages() if _paths_show_tests(language, settings)]
    untested: defaultdict[Language, list[_Untested]] = defaultdict(list)
    unusual = _with_unusual_tests(clone, batch)
    for candidate, paths in zip(batch, _changed_paths(clone, batch), strict=True):
        try:
            check_file_count(paths, settings)
            if candidate.fix_commit in unusual or any(map(possible_test.search, paths)):
                continue
            code = code_among(paths, with_tests=False)
        except Rejected as rejected:
            yield candidate.ended(rejected.outcome, rejected.reason)
            continue
        for language in deciding:
            if all(language.owns(path) for path in code):
                untested[language].append(_Untested(candidate, code))
                break
    for language, group in untested.items():
        yield from _needing_a_test(clone, group, language, settings)


def _with_unusual_tests(clone: Path, batch: list[Candidate]) -> set[str]:
    """Return the fixes at which the project's settings allow tests in any file.

    Few commits change those settings, so one is read for all that have the same ones.
    """
    paths = [path for language in languages() for path in language.test_settings]
    names = "".join(f"{each.fix_commit}:{path}\n" for each in batch for path in paths)
    replies = git(clone, "cat-file", "--batch-check=%(objectname)", stdin=names.encode())
    lines = iter(replies.splitlines())
    by_settings: defaultdict[tuple[bytes, ...], list[str]] = defaultdict(list)
    for candidate in batch:
        key = tuple(line.rpartition(b" ")[2] for line in islice(lines, len(paths)))
        by_settings[key].append(candidate.fix_commit)
    unusual = set()
    for commits in by_settings.values():
        tree = Tree(clone, commits[0])
        if any(language.has_unusual_tests(tree) for language in languages()):
            unusual.update(commits)
    return unusual


def _paths_show_tests(language: Language, settings: Settings) -> bool:
    """Return whether a change to code and to no test file will end as `needs_test`."""
    return not (language.has_inline_tests or settings.has_agent or settings.min_patch_lines)


def _needing_a_test(
    clone: Path, group: list[_Untested], language: Language, settings: Settings
) -> Iterator[Candidate]:
    if language.comment is None:
        return
    diffs = _diffs(clone, [each.candidate for each in group], "-p", "-U0")
    patches = _COMMIT_HEADING.split(diffs)[1:]
    max_bytes = _SURELY_SMALL * settings.max_patch_mb * 1e6
    writer = language if isinstance(language, WritesTests) else None
    for (candidate, code), patch in zip(group, patches, strict=True):
        if len(patch) >= max_bytes or b"\nBinary files " in patch:
            continue
        if writer and writer.may_have_snippets(candidate.problem_statement):
            continue
        if _changes_code(patch, code, language.comment):
            yield candidate.ended(Outcome.NEEDS_TEST, NO_TEST).but(language=language.name)


def _changes_code(patch: bytes, paths: list[str], comment: re.Pattern[str]) -> bool:
    """Return whether one of these files has gained or lost a word outside its comments."""
    endings = tuple(f" b/{path}" for path in paths)
    for section in patch.decode(errors="replace").split("\ndiff --git "):
        header, _, hunks = section.partition("\n@@ ")
        first_line = header.partition("\n")[0]
        if first_line.endswith(endings):
            code = comment.sub("", hunks).lower()
            if _words_of_lines(code, "-") != _words_of_lines(code, "+"):
                return True
    return False


def _words_of_lines(hunks: str, sign: str) -> Counter[str]:
    lines = re.findall(rf"\n[{sign}].*", hunks)
    return Counter(_WORD.findall("".join(lines)))


def _changed_paths(clone: Path, batch: list[Candidate]) -> list[list[str]]:
    """Return the paths that each candidate changes, from one run of git."""
    found: list[list[str]] = []
    # For each candidate, git prints its commit, and then a ":modes" field and a path per file.
    fields = iter(_diffs(clone, batch, "--raw", "-z").split(b"\0")[:-1])
    for field in fields:
        if field.startswith(b":"):
            found[-1].append(os.fsdecode(next(fields)))
        else:
            found.append([])
    if len(found) < len(batch):
        raise GitError("a commit is missing")
    return found


def _diffs(clone: Path, batch: list[Candidate], *options: str) -> bytes:
    # git would give a commit that is named twice the first base again.
    if len({candidate.fix_commit for candidate in batch}) < len(batch):
        raise GitError("a fix is listed twice")
    pairs = "".join(f"{each.fix_commit} {each.base_commit}\n" for each in batch).encode()
    config = ("-c", "core.bigFileThreshold=1m", "-c", "core.quotePath=true")
    return git(clone, *config, "diff-tree", "--stdin", "--always", "-r", *options, stdin=pairs)
