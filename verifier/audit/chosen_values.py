"""The numbers, types of errors, warnings and orders that a fix chose, and nothing else gave."""

import re
from collections import defaultdict
from collections.abc import Iterator

from bugquarry.edits import Edit
from envbuilder.languages.protocols import VariesCode
from envbuilder.languages.variation import Choice, replaced
from verifier.audit.details import Detail, as_code
from verifier.audit.flags import ASSERTS_UNSTATED_VALUE
from verifier.audit.graded_code import GradedCode, mentions
from verifier.audit.proved_task import ProvedTask
from verifier.audit.wording import ASKS_FOR_A_NOTICE

_ASKS_FOR_AN_ORDER = re.compile(r"(?i)sort|alphabet|ascending")
_INCIDENTAL_NUMBER = re.compile(
    r"(?im)^[ \t>]*\d+[.)]\s|(#|\b(In|Out) ?\[|\.\w+:|\b(line|step|version|python|issue) )\d+"
)
"""A list's marker, a reference, a place in a file or a version. It states no value."""
_PLAIN_VALUE = re.compile(r"[\w.]+|len\([\w.]+\)|[\w.]+\.len\(\)")


def choice_details(proved: ProvedTask, tests: GradedCode, language: VariesCode) -> Iterator[Detail]:
    """Yield one detail for each value, whose witness changes it wherever the fix chose it."""
    by_value: defaultdict[tuple[str, str], list[tuple[Edit, Choice]]] = defaultdict(list)
    for edit in proved.code_edits:
        for choice in _new_choices(edit, proved, language):
            by_value[choice.kind, choice.value].append((edit, choice))
    for places in by_value.values():
        choice = places[0][1]
        is_in_tests = mentions(tests.text, choice.value)
        # A test that never names the type cannot demand it, so a failure would be the witness's.
        if _is_stated(choice, proved.statement) or (choice.kind == "error" and not is_in_tests):
            continue
        description, requirement = _in_words(choice, [each.label for _, each in places])
        is_unasked = not ASKS_FOR_A_NOTICE.search(proved.statement)
        yield Detail(
            ASSERTS_UNSTATED_VALUE,
            description,
            _choosing_otherwise(places),
            (requirement,),
            is_in_tests=is_in_tests and choice.kind != "order",
            is_apart=choice.kind == "warning" and is_unasked,
        )


def _new_choices(edit: Edit, proved: ProvedTask, language: VariesCode) -> Iterator[Choice]:
    """Yield the choices on added lines, unless the same function had made them before."""
    old = set(_by_function(edit.before, edit.path, proved, language))
    added = edit.added
    for key, choices in _by_function(edit.after, edit.path, proved, language).items():
        if key not in old:
            yield from (choice for choice in choices if choice.span.lines.start in added)


def _by_function(
    text: str, path: str, proved: ProvedTask, language: VariesCode
) -> dict[tuple[str, ...], list[Choice]]:
    """Group a file's choices. A number is the same anywhere in it, if its name is the same."""
    defined = language.definitions(proved.fix.split.change.fix, path, text)
    functions = [each for each in defined if each.kind == "function"]
    groups: defaultdict[tuple[str, ...], list[Choice]] = defaultdict(list)
    for choice in language.choices(text):
        if choice.kind == "text":
            continue
        around = [each.name for each in functions if choice.span.lines.start in each.lines]
        place = choice.label or " ".join(around)
        groups[choice.kind, choice.value, place].append(choice)
    return dict(groups)


def _is_stated(choice: Choice, statement: str) -> bool:
    if choice.kind == "order":
        return bool(_ASKS_FOR_AN_ORDER.search(statement))
    if choice.kind in ("number", "limit"):
        prose = _INCIDENTAL_NUMBER.sub(" 0", statement)
        without_separators = re.sub(r"(?<=\d)[,_](?=\d{3})", "", prose)
        return mentions(without_separators, choice.value.removesuffix(".0"))
    return mentions(statement, choice.value)


def _in_words(choice: Choice, labels: list[str]) -> tuple[str, str]:
    """Return a choice's description, and the requirement that tells it."""
    value = as_code(choice.value)
    if choice.kind == "limit":
        # A longer expression would give away the fix's own code.
        plain = [label for label in dict.fromkeys(labels) if _PLAIN_VALUE.fullmatch(label)]
        subject = f" on {as_code(plain[0])}" if plain else ""
        return f"the limit {choice.value}{subject}", f"The limit{subject} is {choice.value}."
    if choice.kind == "number":
        names = " and ".join(map(as_code, dict.fromkeys(labels)))
        return f"the number {choice.value} for {names}", f"The value for {names} is {choice.value}."
    if choice.kind == "error":
        return f"the error {value}", f"The error for the new case is {value}."
    if choice.kind == "warning":
        return f"a warning of the type {value}", f"There is a warning of the type {value}."
    return "a sorted order", "Items that are returned or listed come in sorted order."


def _choosing_otherwise(places: list[tuple[Edit, Choice]]) -> dict[str, str]:
    files = {}
    for edit, _ in places:
        changes = [(choice.span, choice.other) for its, choice in places if its.path == edit.path]
        files[edit.path] = replaced(edit.after, changes)
    return files
