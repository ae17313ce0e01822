"""The code that a fix added to its graded tests, and to what those tests share."""

import re
from collections import Counter
from typing import NamedTuple

from bugquarry.edits import lines_of
from envbuilder.languages.protocols import ReadsSymbols
from verifier.triage.rules import Fix
from verifier.triage.splitting import edits_to_tests
from verifier.validation.validate import Validation

KEY = re.compile(r"-{0,2}[A-Za-z][\w.-]{2,60}", re.ASCII)
"""A string that is a name, such as a dictionary's key or a command's flag, and no wording."""
MAX_SEARCHED = 200
"""The most names or phrases that one search of the base looks for."""
_COMMENT = re.compile(r"\s*(# |// )")


class GradedCode(NamedTuple):
    text: str
    strings: list[str]
    test_names: set[str]
    """The names of the tests themselves, where nothing calls them."""


def read_graded_code(fix: Fix, symbols: ReadsSymbols, validation: Validation) -> GradedCode:
    """Return the added test code, less its comments and the tests that are not graded."""
    proof = validation.proof
    graded = {_function_name(test) for test in [*proof.fail_to_pass, *proof.pass_to_pass]}
    ungraded = {_function_name(test) for test in validation.first_run.report.tests} - graded
    code = []
    strings = []
    for edit in edits_to_tests(fix.split):
        if not fix.language.owns(edit.path):
            continue
        defined = symbols.definitions(fix.split.change.base, edit.path, edit.after)
        kept = edit.added.difference(*(each.lines for each in defined if each.name in ungraded))
        for number, line in enumerate(lines_of(edit.after)):
            if number in kept and not _COMMENT.match(line):
                code.append(line)
        strings += [text for lines, text in symbols.literals(edit.after) if kept & set(lines)]
    text = "".join(code)
    counts = Counter(re.findall(r"\w+", text))
    return GradedCode(text, strings, {name for name in graded if counts[name] == 1})


def _function_name(test: str) -> str:
    return test.split("[")[0].rpartition("::")[2]
