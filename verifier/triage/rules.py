"""Reading a change as a fix with tests, and rejecting by rule what can make no task."""

from typing import NamedTuple

from bugquarry.patches import Change, measure
from bugquarry.records import Candidate, Outcome
from bugquarry.settings import Settings
from bugquarry.text import counted
from envbuilder.languages.protocols import Language, Split, WritesTests
from envbuilder.runner.spec import TestSpec
from verifier.triage.detection import is_test_file, language_of, why_unsupported
from verifier.triage.paths import is_code, non_code_kind
from verifier.triage.splitting import hidden_test_paths, split_inline_tests, split_patches

NO_TEST = "it ships no test"
_MAX_FILE_TO_PATCH_RATIO = 10
"""Files that are together larger than so many times `max_patch_mb` are not even compared."""


class Fix(NamedTuple):
    """A change that has passed the rules, split into its patch and its tests."""

    language: Language
    split: Split
    patch: str
    test_patch: str
    test_spec: TestSpec | None
    """None where the fix ships no test that could be run."""


class Rejected(Exception):
    """A rule has found that a change can make no task."""

    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome
        self.reason = reason


def triage_candidate(candidate: Candidate, settings: Settings) -> Candidate:
    """Return the candidate with its language, or with the outcome that rules alone give it."""
    try:
        fix = read_fix(candidate, settings)
    except Rejected as rejected:
        return candidate.ended(rejected.outcome, rejected.reason)
    candidate = candidate.but(language=fix.language.name)
    if fix.test_spec or _may_get_a_test(candidate, fix, settings):
        return candidate
    return ended_without_test(candidate, fix)


def ended_without_test(candidate: Candidate, fix: Fix) -> Candidate:
    """Return the candidate, ended because its fix has no test that can be run."""
    reason = "no test uses the test files that changed" if fix.test_patch else NO_TEST
    return candidate.ended(Outcome.NEEDS_TEST, reason)


def read_fix(candidate: Candidate, settings: Settings) -> Fix:
    """Return a candidate's fix, read from its clone, or raise `Rejected`."""
    return fix_of(Change.of(candidate), settings)


def fix_of(change: Change, settings: Settings) -> Fix:
    """Return a change as a fix with its tests, or raise `Rejected`."""
    max_bytes = settings.max_patch_mb * 1e6
    too_large = f"its patch is too large: max_patch_mb is {settings.max_patch_mb:g}"
    check_file_count(change.paths, settings)
    if change.size() > _MAX_FILE_TO_PATCH_RATIO * max_bytes:
        raise Rejected(Outcome.FILTERED, too_large)

    by_file = _split_by_file(change)
    code = code_paths(by_file)
    language = language_of(by_file, code)
    if language is None:
        raise Rejected(Outcome.UNSUPPORTED_LANGUAGE, why_unsupported(code))
    split = split_inline_tests(by_file, language)
    _check_behaviour_changes(split, language)

    patch, test_patch = split_patches(split)
    if len(patch) + len(test_patch) > max_bytes:
        raise Rejected(Outcome.FILTERED, too_large)
    _check_line_count(patch, settings)
    return Fix(
        language, split, patch, test_patch, _test_spec(split, language, test_patch, settings)
    )


def check_file_count(paths: list[str], settings: Settings) -> None:
    """Raise `Rejected` if a change touches more files than `max_patch_files`."""
    if len(paths) > settings.max_patch_files:
        limit = f"max_patch_files is {settings.max_patch_files}"
        raise Rejected(Outcome.FILTERED, f"it changes {counted(len(paths), 'file')}, and {limit}")


def code_paths(split: Split) -> list[str]:
    """Return the changed files that can alter what the project does, or raise `Rejected`."""
    return code_among(split.source_paths, with_tests=bool(split.test_paths))


def code_among(paths: list[str], *, with_tests: bool) -> list[str]:
    """Return the paths that are code. If none is, raise `Rejected`, saying what changed instead.

    `with_tests` says whether the change also touches tests, which are not among `paths`.
    """
    code = [path for path in paths if is_code(path)]
    if code:
        return code
    kinds: set[str] = {kind for kind in map(non_code_kind, paths) if kind}
    if with_tests:
        kinds.add("tests")
    if not kinds:
        raise Rejected(Outcome.FILTERED, "it changes nothing")
    raise Rejected(Outcome.FILTERED, f"it changes only {' and '.join(sorted(kinds))}")


def _may_get_a_test(candidate: Candidate, fix: Fix, settings: Settings) -> bool:
    """Return whether a model or a snippet in the issue might give the fix the test it lacks."""
    if not isinstance(fix.language, WritesTests):
        return False
    if settings.has_agent:
        return True
    return bool(fix.language.extract_snippets(candidate.problem_statement, fix.split))


def _split_by_file(change: Change) -> Split:
    test_paths = [path for path in change.paths if is_test_file(path, change)]
    source_paths = [path for path in change.paths if path not in test_paths]
    return Split(change, source_paths, test_paths)


def _check_behaviour_changes(split: Split, language: Language) -> None:
    if all(_means_the_same(path, split, language) for path in code_paths(split)):
        tests = "tests, " if split.test_paths else ""
        raise Rejected(Outcome.FILTERED, f"it changes only {tests}whitespace or comments")


def _means_the_same(path: str, split: Split, language: Language) -> bool:
    change = split.change
    if not (language.owns(path) and path in change.base and path in change.fix):
        return change.only_spacing_differs([path])
    before = change.base.read(path)
    if path in split.halves:
        after = split.halves[path].fixed.replace("\r\n", "\n")
    else:
        after = change.fix.read(path)
    if not before and not after:  # A file that cannot be read is empty on both sides.
        return False
    return language.same_program(before, after)


def _check_line_count(patch: str, settings: Settings) -> None:
    lines = measure(patch).lines
    if lines < settings.min_patch_lines:
        limit = f"min_patch_lines is {settings.min_patch_lines}"
        raise Rejected(Outcome.FILTERED, f"it changes {counted(lines, 'line')}, and {limit}")


def _test_spec(
    split: Split, language: Language, test_patch: str, settings: Settings
) -> TestSpec | None:
    """Return what to run for a fix, or None if it ships no test that can be run."""
    if not test_patch:
        return None
    selected = language.select_tests(split, settings)
    if not selected.suites:
        return None
    return selected.but(
        test_patch=test_patch,
        inline_tests={path: halves.inline_tests for path, halves in split.halves.items()},
        hidden=hidden_test_paths(split, language, selected.hidden),
    )
