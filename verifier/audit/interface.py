"""The names that a task's tests need, and that only the fix has."""

import re
from typing import NamedTuple

from bugquarry.edits import Edit
from bugquarry.git import Tree
from envbuilder.languages.protocols import Definition, ReadsSymbols
from verifier.audit.details import Detail, as_code, respelled
from verifier.audit.flags import NEEDS_NEW_NAMES
from verifier.audit.graded_code import MAX_SEARCHED, GradedCode, is_private, mentions
from verifier.audit.new_text import NewString, respelling
from verifier.audit.proved_task import ProvedTask
from verifier.triage.rules import Fix

_ERROR_LINE = re.compile(
    r"(?m)^.*(?:(?:Import|ModuleNotFound|Attribute|Name|Type|Key|Value)Error|error\[E\d+\]).*"
)
_QUOTED = re.compile(r"['`]([\w.:]+)['`]")
_CONDITION = re.compile(r"#!?\[cfg\((.*)\)\]")
_OPTION = re.compile(r'feature *= *"([\w-]+)"|\w+(?![\w ]*[=(])')
_WRONG_CALL = r"\b{name}\(\) (takes|missing|got)|(?s:E0(061|308)\].*\b{name}\b)"


class _ChangedDefinition(NamedTuple):
    now: Definition
    before: Definition | None
    """None if the fix brings it."""


def name_details(
    proved: ProvedTask, tests: GradedCode, symbols: ReadsSymbols, strings: list[NewString]
) -> list[Detail]:
    """Return the definitions and keys that the tests use, and that a solver could not know.

    A name is new if the base nowhere has the word, or if the tests fail for want of it.
    """
    failure = proved.failure_log
    stated = _words(proved.statement)
    used = _words(tests.text) - tests.test_names
    unstated = used - stated
    changed = _changed_definitions(proved.fix, symbols, proved.code_edits)
    keys = _unstated_keys(proved, tests, strings)

    defined = {name for each in changed for name in (each.now.name, *each.now.parameters)}
    missed = _words(" ".join(_QUOTED.findall("\n".join(_ERROR_LINE.findall(failure)))))
    absent = _absent_from(proved.fix.split.change.base, sorted(defined & unstated) + keys)
    new = absent | (missed & unstated)

    details = []
    for now, before in changed:
        called_as = now.owner if now.name == "__init__" else now.name
        added = set(now.parameters) - set(before.parameters if before else ())
        by_keyword = any(re.search(rf"\b{name} ?=", tests.text) for name in added & new)
        is_stated = bool(added) and added <= stated
        wrong_call = re.search(_WRONG_CALL.format(name=re.escape(now.name)), failure)
        has_new_signature = called_as in used and (by_keyword or (wrong_call and not is_stated))
        if not before and now.name in new:
            # A public name that the base was seen to lack needs no further proof.
            is_proved = now.name in missed and not is_private(now.name)
            can_rename = now.name in absent and bool(now.lines)
            witness = _renaming(now.name, proved) if can_rename and not is_proved else {}
            details.append(_detail(now.shown, now.name, witness))
        elif has_new_signature:
            details.append(_detail(now.shown, "", {}))
    for key in keys:
        if key in new:
            copies = [string for string in strings if string.text == key]
            details.append(_detail(f'"{key}"', key, respelling(key, copies, proved)))
    details += [_detail(shown, "", {}) for shown in _new_switches(proved, tests)]
    return list({detail.interface: detail for detail in details}.values())


def _detail(shown: str, name: str, witness: dict[str, str]) -> Detail:
    description = f"the name {as_code(shown)}"
    is_apart = is_private(name)
    return Detail(NEEDS_NEW_NAMES, description, witness, interface=shown, is_apart=is_apart)


def _unstated_keys(proved: ProvedTask, tests: GradedCode, strings: list[NewString]) -> list[str]:
    in_tests = {*tests.strings, *(text.removeprefix("--") for text in tests.strings)}
    keys = [each.text for each in strings if each.text in in_tests and each.is_key]
    return [key for key in dict.fromkeys(keys) if not mentions(proved.statement, key)]


def _new_switches(proved: ProvedTask, tests: GradedCode) -> list[str]:
    """Return the `cfg` options that the fix brings, and without which a test is not compiled."""
    conditions = " ".join(_CONDITION.findall(tests.text))
    options = {found[1] or found[0]: found[0] for found in _OPTION.finditer(conditions)}
    brought = [name for name in options if mentions(proved.task.patch, name)]
    unstated = [name for name in brought if not mentions(proved.statement, name)]
    new = _absent_from(proved.fix.split.change.base, unstated) - {"all", "any", "not", "test"}
    return [f"cfg({options[name]})" for name in sorted(new)]


def _renaming(name: str, proved: ProvedTask) -> dict[str, str]:
    """Return the fix's files with another name for one that the base has nowhere."""
    renamed = {e.path: re.sub(rf"\b{name}\b", respelled(name), e.after) for e in proved.edits}
    return {path: text for path, text in renamed.items() if respelled(name) in text}


def _changed_definitions(
    fix: Fix, symbols: ReadsSymbols, edits: list[Edit]
) -> list[_ChangedDefinition]:
    """Return each definition that is new or has another signature."""
    change = fix.split.change
    changed = []
    for edit in edits:
        old_path = change.renames.get(edit.path, edit.path)
        old = symbols.definitions(change.base, old_path, edit.before)
        by_name = {(each.owner, each.name): each for each in old}
        unchanged = {each.shown for each in old}
        for each in symbols.definitions(change.fix, edit.path, edit.after):
            if each.shown in unchanged:
                continue
            if each.kind == "import" and each.lines and not _is_used_through_module(each, fix):
                continue
            changed.append(_ChangedDefinition(each, by_name.get((each.owner, each.name))))
    return changed


def _is_used_through_module(imported: Definition, fix: Fix) -> bool:
    """A module's import matters to a test only if the test reaches it through that module."""
    module = re.escape(imported.shown.removesuffix(f".{imported.name}"))
    name = re.escape(imported.name)
    use = rf"{re.escape(imported.shown)}\b|from {module} import[^\n]*\b{name}\b"
    return bool(re.search(use, fix.test_patch))


def _absent_from(tree: Tree, words: list[str]) -> set[str]:
    words = words[:MAX_SEARCHED]
    if not words:
        return set()
    pattern = "|".join(word.replace(".", "[.]") for word in words)
    return set(words) - {text for _, text in tree.grep(pattern, "*", whole_words=True)}


def _words(text: str) -> set[str]:
    return set(re.findall(r"[A-Za-z_]\w*", text, re.ASCII))
