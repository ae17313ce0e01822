"""Doubts about a task's fairness, by rule: do its tests need what only the fix could tell?"""

from typing import NamedTuple

from bugquarry.edits import Edit, lines_of
from envbuilder.languages.protocols import ReadsSymbols
from verifier.audit.graded_code import read_graded_code
from verifier.audit.interface import new_names
from verifier.audit.wording import new_wording
from verifier.triage.rules import Fix, code_paths
from verifier.triage.splitting import source_edits
from verifier.validation.validate import Validation


class Fairness(NamedTuple):
    flags: list[str]
    interface: list[str]
    """The names that the tests need, and that neither the base nor the statement has."""
    wording: list[str]
    """The tests' strings that expect words which only the fix has."""


def assess_fairness(fix: Fix, validation: Validation, statement: str) -> Fairness:
    """Return the doubts about a verified fix. Names and wording need a language that reads them."""
    interface: list[str] = []
    wording: list[str] = []
    if isinstance(fix.language, ReadsSymbols):
        symbols: ReadsSymbols = fix.language
        code = code_paths(fix.split)
        edits = [edit for edit in source_edits(fix.split) if edit.path in code]
        own_edits = [edit for edit in edits if fix.language.owns(edit.path)]
        data_edits = [edit for edit in edits if edit not in own_edits]
        strings = _new_strings(symbols, own_edits, data_edits)
        tests = read_graded_code(fix, symbols, validation)
        failure = validation.failure_before_fix
        interface = new_names(fix, symbols, own_edits, tests, strings, statement, failure)
        known = "\n".join([statement, *(edit.before for edit in edits)])
        wording = new_wording(tests.strings, strings, known, fix.split.change.base)

    flags = []
    if wording:
        flags.append("asserts_new_wording")
    if not validation.proof.pass_to_pass:
        flags.append("no_pass_to_pass")
    return Fairness(flags, interface, wording)


def _new_strings(symbols: ReadsSymbols, code: list[Edit], data: list[Edit]) -> list[str]:
    """Return the string literals that the fix adds to code, and the lines that it adds to data."""
    strings = []
    for edit in code:
        strings += [text for lines, text in symbols.literals(edit.after) if edit.added & set(lines)]
    for edit in data:
        strings += [line for at, line in enumerate(lines_of(edit.after)) if at in edit.added]
    return strings
