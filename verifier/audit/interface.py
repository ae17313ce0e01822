"""The names that a task's tests need, and that only the fix has."""

import re
from typing import NamedTuple

from bugquarry.edits import Edit
from bugquarry.git import Tree
from envbuilder.languages.protocols import Definition, ReadsSymbols
from verifier.audit.graded_code import KEY, MAX_SEARCHED, GradedCode
from verifier.triage.rules import Fix

_ERROR_LINE = re.compile(
    r"(?m)^.*(?:(?:Import|ModuleNotFound|Attribute|Name|Type|Key|Value)Error|error\[E\d+\]).*"
)
_QUOTED = re.compile(r"['`]([\w.:]+)['`]")
_WRONG_CALL = r"\b{name}\(\) (takes|missing|got)|(?s:E0(061|308)\].*\b{name}\b)"


class _ChangedDefinition(NamedTuple):
    now: Definition
    before: Definition | None
    """None if the fix brings it."""


def new_names(
    fix: Fix,
    symbols: ReadsSymbols,
    edits: list[Edit],
    tests: GradedCode,
    new_strings: list[str],
    statement: str,
    failure: str,
) -> list[str]:
    """Return the definitions and keys that the tests use, and that a solver could not know.

    A name is new if the base nowhere has the word, or if the tests fail for want of it.
    """
    stated = _words(statement)
    used = _words(tests.text) - tests.test_names
    unstated = used - stated
    changed = _changed_definitions(fix, symbols, edits)

    in_tests = {*tests.strings, *(text.removeprefix("--") for text in tests.strings)}
    keys = [text for text in new_strings if text in in_tests and KEY.fullmatch(text)]
    keys = [key for key in keys if key not in statement]

    defined = {name for each in changed for name in (each.now.name, *each.now.parameters)}
    missed = _words(" ".join(_QUOTED.findall("\n".join(_ERROR_LINE.findall(failure)))))
    new = _absent_from(fix.split.change.base, sorted(defined & unstated) + keys)
    new |= missed & unstated

    needed = []
    for now, before in changed:
        called_as = now.owner if now.name == "__init__" else now.name
        added = set(now.parameters) - set(before.parameters if before else ())
        by_keyword = any(re.search(rf"\b{name} ?=", tests.text) for name in added & new)
        is_stated = bool(added) and added <= stated
        wrong_call = re.search(_WRONG_CALL.format(name=re.escape(now.name)), failure)
        has_new_signature = called_as in used and (by_keyword or (wrong_call and not is_stated))
        if has_new_signature or (not before and now.name in new):
            needed.append(now.shown)
    needed += [f'"{key}"' for key in keys if key in new]
    return list(dict.fromkeys(needed))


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
