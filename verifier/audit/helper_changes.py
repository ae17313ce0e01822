"""Helpers that the tests call directly, although the statement only reaches them through others.

A solver may then mend a caller. That cures the symptom, and fails the tests.
"""

import re
from collections.abc import Iterator

from envbuilder.languages.protocols import ReadsSymbols
from verifier.audit.changed_functions import changed_functions
from verifier.audit.details import Detail, as_code
from verifier.audit.flags import ASSERTS_UNSTATED_VALUE
from verifier.audit.graded_code import GradedCode, function_name
from verifier.audit.proved_task import ProvedTask
from verifier.triage.detection import is_test_file
from verifier.triage.paths import non_code_kind

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def helper_changes(
    proved: ProvedTask, tests: GradedCode, symbols: ReadsSymbols
) -> Iterator[Detail]:
    """Yield each changed helper that a graded test calls, and to which the statement does not lead.

    Its witness leaves the helper as it was, to see whether the tests need a change just there.
    """
    graded = map(function_name, proved.task.FAIL_TO_PASS)
    code = "\n".join(tests.by_function.get(name, "") for name in graded)
    for function in changed_functions(proved, symbols):
        name = function.name
        is_called = re.search(rf"\b{re.escape(name)}\(", code)
        if function.is_method or not is_called or _hints_at(name, proved.statement):
            continue
        if _is_helper(name, proved):
            yield Detail(
                ASSERTS_UNSTATED_VALUE,
                f"a change to {as_code(name)} itself",
                function.undone(),
                (f"The new behaviour also holds when {as_code(name)} is called directly.",),
            )


def _hints_at(name: str, statement: str) -> bool:
    """Return whether each word of a name starts some word of the statement, in any case."""
    stated = {word.lower() for word in _WORD.findall(statement)}
    parts = [part.lower() for part in _WORD.findall(name)]
    return all(any(word.startswith(part) for word in stated) for part in parts)


def _is_helper(name: str, proved: ProvedTask) -> bool:
    """Return whether the project's own code calls a function, and none of its docs names it."""
    change = proved.fix.split.change
    named_in = {path for path, _ in change.base.grep(name, "*", whole_words=True)}
    if any(non_code_kind(path) == "docs" for path in named_in):
        return False
    uses = change.base.grep(rf"((def|fn) +|^|[^[:alnum:]_]){name}\(", "*")
    callers = {path for path, text in uses if not text.startswith(("def ", "fn "))}
    return any(
        proved.fix.language.owns(path) and not is_test_file(path, change) for path in callers
    )
