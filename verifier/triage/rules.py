"""Reading a change as a fix with tests, and turning away by rule what can make no task."""

import re
from typing import NamedTuple, Protocol, runtime_checkable

from bugquarry.git import Tree
from bugquarry.patches import Change, measure
from bugquarry.records import Candidate, Outcome
from bugquarry.settings import Settings
from bugquarry.text import counted
from envbuilder.languages.protocols import Language, Split
from envbuilder.languages.registry import languages
from envbuilder.runner.spec import TestSpec
from verifier.triage.splitting import divide_files, patches, places_of_tests

_NOT_CODE = {
    "lock files": r"(^|/)([^/]*\.lock|[^/]*-lock\.(json|yaml)|go\.sum|pylock\.toml)$",
    "CI settings": r"^\.(github|circleci|gitlab-ci|travis|pre-commit)"
    r"|(^|/)\.(git\w+|editorconfig|dockerignore)$",
    "docs": r"^docs?/|/docs?/.*(?<!\.py)(?<!\.rs)$"
    r"|(^|/)(README|CHANGELOG|CHANGES|HISTORY|LICEN[CS]E|NOTICE|AUTHORS)"
    r"([._-](?!py$|rs$)[^/]*)?$|(^|/)mkdocs\.ya?ml$|\.(png|jpe?g|gif|svg|ico|webp|mp4)$"
    # An agent's prompts are code, also where they are Markdown.
    r"|^(?!(.*/)?(\w*prompts?|templates?)/).*\.(mdx?|rst|adoc|ipynb)$",
}
_OTHER_CODE = re.compile(r"\.(go|java|kt|swift|rb|php|cs|c|cc|cpp|h|hpp|[cm]?jsx?|tsx?|vue)$")
NO_TEST = "it ships no test"
_FILES_PER_PATCH = 10
"""Files of over so many times `max_patch_mb` are not even compared."""


class Fix(NamedTuple):
    language: Language
    split: Split
    patch: str
    test_patch: str
    test_spec: TestSpec | None
    """`None` where the fix ships no test that could be run."""


@runtime_checkable
class _HasExtensions(Protocol):
    def compiles_in(self, tree: Tree, path: str) -> bool:
        """Return whether a source file of another language may be part of a project's build."""


class Rejected(Exception):
    def __init__(self, outcome: Outcome, reason: str) -> None:
        super().__init__(reason)
        self.outcome = outcome
        self.reason = reason


def triage(candidate: Candidate, settings: Settings) -> Candidate:
    """The candidate, pending or with the outcome that rules alone give it."""
    try:
        fix = read_fix(candidate, settings)
    except Rejected as rejected:
        return candidate.ended(rejected.outcome, rejected.reason)
    candidate = candidate.but(language=fix.language.name)
    if (
        fix.test_spec
        or settings.has_agent
        or fix.language.extract_snippets(candidate.problem_statement, fix.split)
    ):
        return candidate
    return needs_test(candidate, fix)


def needs_test(candidate: Candidate, fix: Fix) -> Candidate:
    reason = "no test uses the test files that changed" if fix.test_patch else NO_TEST
    return candidate.ended(Outcome.NEEDS_TEST, reason)


def read_fix(candidate: Candidate, settings: Settings) -> Fix:
    return fix_of(Change.of(candidate), settings)


def fix_of(change: Change, settings: Settings) -> Fix:
    too_large = f"its patch is too large: max_patch_mb is {settings.max_patch_mb:g}"
    check_file_count(paths := change.paths, settings)
    if change.size() > _FILES_PER_PATCH * settings.max_patch_mb * 1e6:
        raise Rejected(Outcome.FILTERED, too_large)
    tests = [path for path in paths if _is_test(path, change)]
    whole = Split(change, [path for path in paths if path not in tests], tests)
    language = _language(whole, code_paths(whole))
    split = divide_files(whole, language)
    if all(_means_the_same(path, split, language) for path in code_paths(split)):
        also = "tests, " if split.test_paths else ""
        raise Rejected(Outcome.FILTERED, f"it changes only {also}whitespace or comments")
    patch, test_patch = patches(split)
    if len(patch) + len(test_patch) > settings.max_patch_mb * 1e6:
        raise Rejected(Outcome.FILTERED, too_large)
    if (lines := measure(patch).lines) < settings.min_patch_lines:
        limit = f"min_patch_lines is {settings.min_patch_lines}"
        raise Rejected(Outcome.FILTERED, f"it changes {counted(lines, 'line')}, and {limit}")
    if not test_patch:
        return Fix(language, split, patch, "", None)
    inline_tests = {path: halves.inline_tests for path, halves in split.halves.items()}
    test_spec = language.select_tests(split, settings).but(
        test_patch=test_patch, inline_tests=inline_tests, hidden=places_of_tests(split, language)
    )
    return Fix(language, split, patch, test_patch, test_spec if test_spec.suites else None)


def check_file_count(paths: list[str], settings: Settings) -> None:
    if len(paths) > settings.max_patch_files:
        limit = f"max_patch_files is {settings.max_patch_files}"
        raise Rejected(Outcome.FILTERED, f"it changes {counted(len(paths), 'file')}, and {limit}")


def _is_test(path: str, change: Change) -> bool:
    """Code is judged by its own language, and data by those of the changed code."""
    tree = change.fix if path in change.fix else change.base
    judges = (
        [each for each in languages() if each.owns(path)]
        or [each for each in languages() if any(map(each.owns, change.paths))]
        or languages()
    )
    return any(language.is_test(path, tree) for language in judges)


def _means_the_same(path: str, split: Split, language: Language) -> bool:
    change = split.change
    if language.owns(path) and path in change.base and path in change.fix:
        before, halves = change.base.read(path), split.halves.get(path)
        after = halves.fixed.replace("\r\n", "\n") if halves else change.fix.read(path)
        return bool(before or after) and language.same_program(before, after)
    return change.only_spacing_differs([path])


def code_paths(split: Split) -> list[str]:
    """The changed files that can alter what the project does."""
    return code_among(split.source_paths, with_tests=bool(split.test_paths))


def is_code(path: str) -> bool:
    """Whether a file can alter what the project does, as docs and lock files cannot."""
    return not any(re.search(sign, path) for sign in _NOT_CODE.values())


def code_among(paths: list[str], *, with_tests: bool) -> list[str]:
    kinds = {
        path: next((kind for kind, sign in _NOT_CODE.items() if re.search(sign, path)), None)
        for path in paths
    }
    if code := [path for path, kind in kinds.items() if kind is None]:
        return code
    changed = sorted({*filter(None, kinds.values()), *(["tests"] if with_tests else [])})
    reason = f"it changes only {' and '.join(changed)}" if changed else "it changes nothing"
    raise Rejected(Outcome.FILTERED, reason)


def _is_tested_through(language: Language, split: Split, code: list[str]) -> bool:
    """Return whether the fix is to an extension of this language, which all its tests are in."""
    tests = [path for path in split.test_paths if any(each.owns(path) for each in languages())]
    if not isinstance(language, _HasExtensions) or not tests or not all(map(language.owns, tests)):
        return False
    return any(language.compiles_in(split.change.fix, path) for path in code)


def _language(split: Split, code: list[str]) -> Language:
    """That of the changed code, and best also of the tests.

    For a change to data alone, it is that of the tests, or else of most of the repository.
    """
    for language in languages():
        if _is_tested_through(language, split, code):
            return language
    other = next(filter(None, map(_OTHER_CODE.search, code)), None)
    everything = [] if other else split.change.fix.paths

    def share(language: Language) -> tuple[int, ...]:
        in_code, in_tests, anywhere = (
            sum(map(language.owns, paths)) for paths in (code, split.test_paths, everything)
        )
        return bool(in_code), bool(in_tests), in_code, anywhere

    if any(share(best := max(languages(), key=share))):
        return best
    reason = f"its code is in {other[0]} files" if other else "it has no Python or Rust code"
    raise Rejected(Outcome.UNSUPPORTED_LANGUAGE, reason)
