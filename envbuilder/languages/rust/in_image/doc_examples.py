"""The code examples in a doc comment, as rustdoc finds them."""

import re

_COMMENT_MARK = re.compile(r"(?m)^[ \t]*(//[/!]|/\*[*!]|\*(?!/))? ?")
_FENCED_BLOCK = re.compile(r"(?ms)^[ \t]*(```+|~~~+)([^\n]*)\n(.*?)(?:^[ \t]*\1|\Z)")
_INDENTED_LINE = re.compile(r"(?m)^(?: {3}|\t).*\S")
_DOCTEST_TAG = re.compile(r"rust|should_panic|no_run|compile_fail|edition\d+|E\d+|test_harness")


def doctests_in(doc: str) -> list[str]:
    """Return the fenced blocks of a doc comment that rustdoc compiles, each with its tags."""
    doctests = []
    for _, tags, code in _FENCED_BLOCK.findall(_COMMENT_MARK.sub("", doc)):
        if all(_DOCTEST_TAG.fullmatch(tag) for tag in re.findall(r"[\w-]+", tags)):
            doctests.append(f"{tags.strip()}\n{code}")
    return doctests


def possible_doctests_in(doc: str) -> list[str]:
    """Return all that rustdoc may list as a doctest: every fenced block and indented line."""
    text = _COMMENT_MARK.sub("", doc)
    fenced = [f"{tags.strip()}\n{code}" for _, tags, code in _FENCED_BLOCK.findall(text)]
    indented = _INDENTED_LINE.findall(_FENCED_BLOCK.sub("", text))
    return fenced + indented
