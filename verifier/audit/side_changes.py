"""Functions that a fix changed on the side, and witnesses that leave them as they were."""

from collections.abc import Iterator

from envbuilder.languages.protocols import ReadsSymbols
from verifier.audit.changed_functions import changed_functions
from verifier.audit.details import Detail, as_code
from verifier.audit.flags import REJECTS_RIGHT_FIX
from verifier.audit.graded_code import GradedCode, function_name, mentions
from verifier.audit.proved_task import ProvedTask


def side_changes(proved: ProvedTask, tests: GradedCode, symbols: ReadsSymbols) -> Iterator[Detail]:
    """Yield each changed function that the statement does not name, but that some test calls.

    There are none unless the statement names another changed function, which the other tests call.
    """
    changed = list(changed_functions(proved, symbols))
    named = {each.name for each in changed if mentions(proved.statement, each.name)}
    code = {t: tests.by_function.get(function_name(t), "") for t in proved.task.FAIL_TO_PASS}
    on_topic = {test for test in code if any(mentions(code[test], name) for name in named)}
    if not on_topic:
        return
    for function in changed:
        names = [function.name, *function.callers]
        if any(mentions(proved.statement, name) for name in names):
            continue
        callers = {test for test in code if any(mentions(code[test], name) for name in names)}
        if callers and callers.isdisjoint(on_topic):
            description = f"a change to {as_code(function.name)}"
            witness = function.undone()
            yield Detail(REJECTS_RIGHT_FIX, description, witness, is_apart=True, only_for=callers)
