"""The strings that a fix adds, and witnesses that spell one of them differently."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from bugquarry.edits import Edit, lines_of
from envbuilder.languages.protocols import ReadsSymbols, VariesCode
from envbuilder.languages.variation import Choice, Purpose, replaced
from verifier.audit.details import respelled
from verifier.audit.proved_task import ProvedTask

_KEY = re.compile(r"(-{1,2}[A-Za-z]|_*[A-Za-z][\w.-])[\w.-]{1,60}", re.ASCII)


class NewString(NamedTuple):
    """A string literal that a fix adds to code, or a line that it adds to data."""

    text: str
    edit: Edit
    lines: range
    pieces: list[Choice]
    """Where it is written in code. It is empty for data, and if the language cannot tell."""

    @property
    def purpose(self) -> Purpose:
        return self.pieces[0].purpose if self.pieces else "other"

    @property
    def is_key(self) -> bool:
        """Whether it is a name, such as a dictionary's key or a command's flag, and no wording."""
        is_message = self.purpose != "other" and self.text.istitle()
        return bool(_KEY.fullmatch(self.text)) and not is_message


def new_strings(proved: ProvedTask, symbols: ReadsSymbols) -> Iterator[NewString]:
    for edit in proved.edits:
        added = edit.added
        if not proved.fix.language.owns(edit.path):
            lines = lines_of(edit.after)
            for at in sorted(added):
                yield NewString(lines[at].strip(), edit, range(at, at + 1), [])
            continue
        choices = symbols.choices(edit.after) if isinstance(symbols, VariesCode) else []
        texts = [choice for choice in choices if choice.kind == "text"]
        for span, text in symbols.literals(edit.after):
            if not added.isdisjoint(span):
                pieces = [choice for choice in texts if choice.span.lines.start in span]
                yield NewString(text, edit, span, pieces)


def respelling(word: str, strings: list[NewString], proved: ProvedTask) -> dict[str, str]:
    """Return the files in which these strings have another word for this one."""
    files = {}
    for edit in proved.edits:
        here = [string for string in strings if string.edit.path == edit.path]
        if proved.fix.language.owns(edit.path):
            pieces = {piece for string in here for piece in string.pieces}
            changes = [(each.span, each.value.replace(word, respelled(word))) for each in pieces]
            text = replaced(edit.after, changes)
        else:
            lines = lines_of(edit.after)
            for string in here:
                at = string.lines.start
                lines[at] = lines[at].replace(word, respelled(word))
            text = "".join(lines)
        if text != edit.after:
            files[edit.path] = text
    return files
