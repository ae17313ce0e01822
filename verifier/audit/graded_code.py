"""The code that a fix added to its graded tests, and to what those tests share."""

import re
from collections import Counter, defaultdict
from typing import NamedTuple

from bugquarry.edits import Edit, lines_of
from envbuilder.languages.protocols import ReadsSymbols, VariesCode
from envbuilder.languages.variation import Expectation
from verifier.audit.proved_task import ProvedTask
from verifier.triage.splitting import edits_to_tests

MAX_SEARCHED = 200
"""The most names or phrases that one search of the base looks for."""
_COMMENT = re.compile(r"\s*(# |// )")


class GradedCode(NamedTuple):
    text: str
    strings: list[str]
    """Its string literals, and the lines added to the tests' data, such as snapshots."""
    test_names: set[str]
    """The names of the tests themselves, where nothing calls them."""
    by_function: dict[str, str]
    """The added code of each graded test function, by `function_name`."""
    expectations: list[tuple[str, Expectation]]
    """Its assertions on exact strings, each with its file's path."""
    data: set[str]
    """Those of `strings` that are lines of data."""


def read_graded_code(proved: ProvedTask, symbols: ReadsSymbols) -> GradedCode:
    """Return the added test code, less its comments and the tests that are not graded."""
    fix = proved.fix
    tests = proved.task.FAIL_TO_PASS + proved.task.PASS_TO_PASS
    graded = set(map(function_name, tests))
    graded_or_enclosing = {name for test in tests for name in test.split("[")[0].split("::")}
    ungraded = set(map(function_name, proved.test_spec.touched)) - graded_or_enclosing
    if fix.language.compiles:
        ungraded = set()  # They must compile, or none of the others runs.
    code = []
    strings = []
    data = []
    expectations = []
    by_function: defaultdict[str, str] = defaultdict(str)
    for edit in edits_to_tests(fix.split):
        if not fix.language.owns(edit.path):
            data += _code_on(edit.added, edit).splitlines()
            continue
        defined = symbols.definitions(fix.split.change.base, edit.path, edit.after)
        kept = edit.added.difference(*(each.lines for each in defined if each.name in ungraded))
        added = [text for lines, text in symbols.literals(edit.after) if kept & set(lines)]
        if isinstance(symbols, VariesCode):
            expectations += [(edit.path, each) for each in _expected(edit, kept, added, symbols)]
        code.append(_code_on(kept, edit))
        strings += added
        for each in defined:
            if each.name in graded:
                by_function[each.name] += _code_on(kept.intersection(each.lines), edit)
    text = "".join(code)
    counts = Counter(re.findall(r"\w+", text))
    test_names = {name for name in graded if counts[name] == 1}
    return GradedCode(text, strings + data, test_names, dict(by_function), expectations, set(data))


def function_name(test: str) -> str:
    """Return the bare name of the function behind a test's id."""
    return test.split("[")[0].rpartition("::")[2]


def is_private(name: str) -> bool:
    """Return whether a name has the underscore by which a project keeps it to itself."""
    return name.startswith("_") and not name.endswith("__")


def mentions(text: str, name: str) -> bool:
    """Return whether a text holds a name, an option or a number, and not as part of another."""
    return bool(re.search(rf"(?<!\w)(?<!\d\.){re.escape(name)}(?!\w|\.\d)", text))


def _expected(edit: Edit, kept: set[int], added: list[str], code: VariesCode) -> list[Expectation]:
    """Return the new assertions, and the old ones whose variable now holds a new text."""
    new_texts = set(added) - {text for _, text in code.literals(edit.before)}
    return [
        each
        for each in code.expectations(edit.after)
        if kept & set(each.lines) or new_texts & set(each.strings)
    ]


def _code_on(numbers: set[int], edit: Edit) -> str:
    lines = lines_of(edit.after)
    return "".join(lines[at] for at in sorted(numbers) if not _COMMENT.match(lines[at]))
