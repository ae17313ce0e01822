"""Helpers that the tests call directly, although the statement only reaches them through others.

A solver may then mend a caller. That cures the symptom, and fails the tests.
"""

import re
from collections import defaultdict
from collections.abc import Iterator

from envbuilder.languages.protocols import ReadsSymbols
from verifier.audit.changed_functions import ChangedFunction, changed_functions
from verifier.audit.details import Detail, as_code
from verifier.audit.flags import ASSERTS_UNSTATED_VALUE
from verifier.audit.graded_code import GradedCode, function_name, mentions
from verifier.audit.proved_task import ProvedTask
from verifier.triage.detection import is_test_file
from verifier.triage.paths import non_code_kind

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")


def helper_changes(
    proved: ProvedTask, tests: GradedCode, symbols: ReadsSymbols
) -> Iterator[Detail]:
    """Yield each changed helper that a graded test calls, and to which the statement does not lead.

    A helper is a function, or a class with its methods. Its witness leaves it as it was, to see
    whether the tests need a change just there.
    """
    graded = map(function_name, proved.task.FAIL_TO_PASS)
    code = "\n".join(tests.by_function.get(name, "") for name in graded)
    by_helper: defaultdict[tuple[str, str], list[ChangedFunction]] = defaultdict(list)
    for function in changed_functions(proved, symbols):
        by_helper[function.edit.path, function.owner or function.name].append(function)
    for (path, name), functions in by_helper.items():
        if not _calls(code, name) or _hints_at(name, proved.statement):
            continue
        if _is_helper(functions, proved):
            hunks = [hunk for function in functions for hunk in function.hunks]
            yield Detail(
                ASSERTS_UNSTATED_VALUE,
                f"a change to {as_code(name)} itself",
                {path: functions[0].edit.undoing(*hunks)},
                (f"The new behaviour also holds when {as_code(name)} is called directly.",),
            )


def _calls(code: str, name: str) -> bool:
    """Return whether code calls a name or its method, or hands it to another function to call."""
    name = re.escape(name)
    return bool(re.search(rf"\b{name}((\.|::)\w+)?\(|\({name},", code))


def _hints_at(name: str, statement: str) -> bool:
    """Return whether each word of a name starts some word of the statement, in any case."""
    stated = {word.lower() for word in _WORD.findall(statement)}
    parts = [part.lower() for part in _WORD.findall(name)]
    return all(any(word.startswith(part) for word in stated) for part in parts)


def _is_helper(functions: list[ChangedFunction], proved: ProvedTask) -> bool:
    """Return whether the project's own code calls a function, and none of its docs names it."""
    if functions[0].owner:
        return _is_bypassed(functions, proved)
    name = functions[0].name
    named_in = proved.fix.split.change.base.grep(name, "*", whole_words=True)
    is_documented = any(non_code_kind(path) == "docs" for path, _ in named_in)
    return not is_documented and bool(_files_that_call(name, proved))


def _is_bypassed(methods: list[ChangedFunction], proved: ProvedTask) -> bool:
    """Return whether the statement shows a call, but none of these, and other files use the class.

    Docs name most classes, so they cannot tell an entry point from a helper.
    """
    shows_a_call = re.search(r"\w\(", proved.statement)
    if not shows_a_call or any(mentions(proved.statement, method.name) for method in methods):
        return False
    return bool(_files_that_call(methods[0].owner, proved) - {methods[0].edit.path})


def _files_that_call(name: str, proved: ProvedTask) -> set[str]:
    """Return the files of the base's own code, without its tests, that call a name."""
    change = proved.fix.split.change
    uses = change.base.grep(rf"((def|fn|class) +|^|[^[:alnum:]_]){name}(\(|::)", "*")
    paths = {path for path, text in uses if not text.startswith(("def ", "fn ", "class "))}
    own = filter(proved.fix.language.owns, paths)
    return {path for path in own if not is_test_file(path, change)}
