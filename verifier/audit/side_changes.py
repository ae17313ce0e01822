"""Functions that a fix changed on the side, and witnesses that leave them as they were."""

from collections.abc import Iterator

from bugquarry.edits import Edit, Hunk
from envbuilder.languages.protocols import ReadsSymbols
from verifier.audit.details import Detail, as_code
from verifier.audit.flags import REJECTS_RIGHT_FIX
from verifier.audit.graded_code import GradedCode, function_name, mentions
from verifier.audit.proved_task import ProvedTask


def side_changes(proved: ProvedTask, tests: GradedCode, symbols: ReadsSymbols) -> Iterator[Detail]:
    """Yield each changed function that the statement does not name, but that some test calls.

    There are none unless the statement names another changed function, which the other tests call.
    """
    changed = [
        (name, edit, hunks)
        for edit in proved.code_edits
        for name, hunks in _changed_functions(edit, proved, symbols).items()
    ]
    named = {name for name, _, _ in changed if mentions(proved.statement, name)}
    code = {t: tests.by_function.get(function_name(t), "") for t in proved.task.FAIL_TO_PASS}
    on_topic = {test for test in code if any(mentions(code[test], name) for name in named)}
    if not on_topic:
        return
    for name, edit, hunks in changed:
        callers = {test for test in code if mentions(code[test], name)}
        if callers and callers.isdisjoint(on_topic):
            description = f"a change to {as_code(name)}"
            witness = {edit.path: edit.undoing(*hunks)}
            yield Detail(REJECTS_RIGHT_FIX, description, witness, is_apart=True, only_for=callers)


def _changed_functions(
    edit: Edit, proved: ProvedTask, symbols: ReadsSymbols
) -> dict[str, list[Hunk]]:
    """Return the hunks inside each function that the base has too, by the function's name."""
    tree = proved.fix.split.change.fix
    old_names = {each.name for each in symbols.definitions(tree, edit.path, edit.before)}
    found: dict[str, list[Hunk]] = {}
    for each in symbols.definitions(tree, edit.path, edit.after):
        if each.kind != "function" or each.name not in old_names:
            continue
        for hunk in edit.hunks:
            if each.lines.start < hunk.new.start and hunk.new.stop <= each.lines.stop:
                found.setdefault(each.name, []).append(hunk)
    return found
