"""The messages that a task's tests expect, and that only the fix has."""

import re
from collections.abc import Iterable

from bugquarry.git import Tree
from verifier.audit.graded_code import KEY, MAX_SEARCHED

Phrase = tuple[str, ...]
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d]\w*")


def new_wording(expected: list[str], written: list[str], known: str, base: Tree) -> list[str]:
    """Return the tests' strings that share a phrase with the fix's, which nothing else gave.

    A phrase is three words, or two where one of the strings has no more.
    """
    expected = [text for text in expected if not KEY.fullmatch(text)]
    written = [text for text in written if not KEY.fullmatch(text)]
    shared = _phrases(written, 3) & _phrases(expected, 3)
    shared |= _phrases(_short(written), 2) & _phrases(expected, 2)
    shared |= _phrases(written, 2) & _phrases(_short(expected), 2)
    shared -= _all_phrases([known])
    if shared:
        pattern = "|".join("[^[:alnum:]]*".join(each) for each in sorted(shared)[:MAX_SEARCHED])
        shared -= _all_phrases([text for _, text in base.grep(pattern, "*", any_case=True)])
    return [text for text in dict.fromkeys(expected) if shared & _all_phrases([text])]


def _short(texts: list[str]) -> list[str]:
    return [text for text in texts if not _phrases([text], 3)]


def _all_phrases(texts: list[str]) -> set[Phrase]:
    return _phrases(texts, 2) | _phrases(texts, 3)


def _phrases(texts: Iterable[str], size: int) -> set[Phrase]:
    found: set[Phrase] = set()
    for text in texts:
        words = _WORD.findall(re.sub(r"\\[nt]", " ", text.lower()))
        found.update(tuple(words[at : at + size]) for at in range(len(words) - size + 1))
    return found
