"""Doubts about a task's fairness, by rule: do its tests need what only the fix could tell?"""

import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from bugquarry.edits import Edit, lines_of
from bugquarry.git import Tree
from envbuilder.languages.protocols import Definition
from verifier.triage.rules import Fix, code_paths
from verifier.triage.splitting import edits_to_tests, source_edits
from verifier.validation.validate import Trial

MAX_NAMES = 200
_PHRASE = 3
_LACK = re.compile(
    r"(?m)^.*(?:(?:Import|ModuleNotFound|Attribute|Name|Type|Key|Value)Error|error\[E\d+\]).*"
)
_WRONG_CALL = r"\b{name}\(\) (takes|missing|got)|(?s:E0(061|308)\].*\b{name}\b)"
_KEY = re.compile(r"-{0,2}[A-Za-z][\w.-]{2,60}", re.ASCII)


class Fairness(NamedTuple):
    flags: list[str]
    interface: list[str]
    wording: list[str]


class _Tests(NamedTuple):
    """What the fix added to the graded tests, and to what they share."""

    code: str
    strings: list[str]
    names: set[str]
    """Of the tests themselves, where nothing calls them."""


def assess(fix: Fix, trial: Trial, statement: str) -> Fairness:
    language = fix.language
    every = [edit for edit in source_edits(fix.split) if edit.path in code_paths(fix.split)]
    edits = [edit for edit in every if language.owns(edit.path)]
    tests = _graded(fix, trial)
    new = [text for e in edits for at, text in language.literals(e.after) if e.added & set(at)]
    for edit in (edit for edit in every if edit not in edits):
        new += [line for at, line in enumerate(lines_of(edit.after)) if at in edit.added]
    known = "\n".join([statement, *(edit.before for edit in every)])
    interface = list(dict.fromkeys(_interface(fix, edits, tests, new, statement, trial.failure)))
    wording = _wording(tests.strings, new, known, fix.split.change.base)
    doubts = {
        "asserts_new_wording": wording,
        "no_pass_to_pass": not trial.proof.pass_to_pass,
    }
    return Fairness([flag for flag, holds in doubts.items() if holds], interface, wording)


def _graded(fix: Fix, trial: Trial) -> _Tests:
    def function(test: str) -> str:
        return test.split("[")[0].rpartition("::")[2]

    graded = set(map(function, [*trial.proof.fail_to_pass, *trial.proof.pass_to_pass]))
    others = set(map(function, trial.first_run.tests)) - graded
    code, strings = [], []
    for edit in (edit for edit in edits_to_tests(fix.split) if fix.language.owns(edit.path)):
        defined = fix.language.definitions(fix.split.change.base, edit.path, edit.after)
        kept = edit.added.difference(*(each.lines for each in defined if each.name in others))
        lines = enumerate(lines_of(edit.after))
        code += [line for at, line in lines if at in kept and not re.match(r"\s*(# |// )", line)]
        strings += [text for at, text in fix.language.literals(edit.after) if kept & set(at)]
    counts = Counter(re.findall(r"\w+", "".join(code)))
    return _Tests("".join(code), strings, {name for name in graded if counts[name] == 1})


def _interface(
    fix: Fix, edits: list[Edit], tests: _Tests, strings: list[str], statement: str, failure: str
) -> Iterator[str]:
    """A name is new if the base nowhere has the word, or if the tests fail for lack of it."""
    base, used = fix.split.change.base, _words(tests.code) - tests.names
    untold = used - _words(statement)
    pairs = list(_changed_definitions(fix, edits))
    said = {*tests.strings, *(text.removeprefix("--") for text in tests.strings)}
    keys = [text for text in strings if text in said and _KEY.fullmatch(text)]
    keys = [key for key in keys if key not in statement]
    wanted = {name for each, _ in pairs for name in (each.name, *each.parameters)} & untold
    missed = _words(" ".join(re.findall(r"['`]([\w.:]+)['`]", "\n".join(_LACK.findall(failure)))))
    new = _absent(base, sorted(wanted) + keys) | (missed & untold)
    for each, former in pairs:
        called = each.owner if each.name == "__init__" else each.name
        added = set(each.parameters) - set(former.parameters if former else ())
        by_keyword = any(re.search(rf"\b{name} ?=", tests.code) for name in added & new)
        told = added and added <= _words(statement)
        wrong_call = re.search(_WRONG_CALL.format(name=re.escape(each.name)), failure) and not told
        if (not former and each.name in new) or (called in used and (by_keyword or wrong_call)):
            yield each.shown
    yield from (f'"{key}"' for key in keys if key in new)


def _changed_definitions(
    fix: Fix, edits: list[Edit]
) -> Iterator[tuple[Definition, Definition | None]]:
    """Each that is new or has another signature, with what it was."""
    change, define = fix.split.change, fix.language.definitions
    for edit in edits:
        was = define(change.base, change.renames.get(edit.path, edit.path), edit.before)
        by_name = {(each.owner, each.name): each for each in was}
        shown = {each.shown for each in was}
        for each in define(change.fix, edit.path, edit.after):
            if each.shown not in shown and (
                each.kind != "import" or not each.lines or _patched(each, fix)
            ):
                yield each, by_name.get((each.owner, each.name))


def _patched(imported: Definition, fix: Fix) -> bool:
    """A module's import matters to a test only if the test reaches it through that module."""
    module = imported.shown.removesuffix(f".{imported.name}")
    name = re.escape(imported.name)
    reach = rf"{re.escape(imported.shown)}\b|from {re.escape(module)} import[^\n]*\b{name}\b"
    return bool(re.search(reach, fix.test_patch))


def _absent(tree: Tree, words: list[str]) -> set[str]:
    if not (words := words[:MAX_NAMES]):
        return set()
    pattern = "|".join(word.replace(".", "[.]") for word in words)
    found = {text for _, text in tree.grep(pattern, "*", whole_words=True)}
    return set(words) - found


def _wording(expected: list[str], written: list[str], known: str, base: Tree) -> list[str]:
    """The tests' strings that share a phrase with the fix's, which nothing else gave.

    Two words make a phrase where one of the strings has no more.
    """

    def phrases(texts: list[str], size: int, *, whole: bool = False) -> set[tuple[str, ...]]:
        fitting = (text for text in texts if not (whole and _phrases(text, _PHRASE)))
        return {phrase for text in fitting for phrase in _phrases(text, size)}

    written, expected = ([t for t in each if not _KEY.fullmatch(t)] for each in (written, expected))
    shared = phrases(written, _PHRASE) & phrases(expected, _PHRASE)
    shared |= phrases(written, 2, whole=True) & phrases(expected, 2)
    shared |= phrases(written, 2) & phrases(expected, 2, whole=True)
    shared -= phrases([known], 2) | phrases([known], _PHRASE)
    if shared:
        pattern = "|".join("[^[:alnum:]]*".join(each) for each in sorted(shared)[:MAX_NAMES])
        old = [text for _, text in base.grep(pattern, "*", any_case=True)]
        shared -= phrases(old, 2) | phrases(old, _PHRASE)
    return [
        t for t in dict.fromkeys(expected) if shared & (phrases([t], 2) | phrases([t], _PHRASE))
    ]


def _phrases(text: str, size: int) -> set[tuple[str, ...]]:
    words = re.findall(r"[\u3040-\u9fff]|[^\W\d]\w*", re.sub(r"\\[nt]", " ", text.lower()))
    return {tuple(words[at : at + size]) for at in range(len(words) - size + 1)}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", text, re.ASCII))
