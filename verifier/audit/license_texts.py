"""Which well-known licence a text is, by comparing all of it with the licence's own text.

A licence with a clause added is another licence, however short the clause. So a text may differ
from the original only in its layout, its title, its copyright notices and its holders' names.
The originals are those of choosealicense.com, which the `identify` package ships.
"""

import re
from difflib import SequenceMatcher
from functools import cache
from typing import NamedTuple

from identify.vendor.licenses import LICENSES

_MAX_CHARACTERS = 60_000
_MAX_WORDS_IN_A_NAME = 16
_MAX_OMITTED_WORDS = 4
_MIN_SHARED_WORDS = 0.8
_END_OF_TERMS = "END OF TERMS AND CONDITIONS"
_ADDRESS = re.compile(r"https?://\S+|(?<!\S)[^\s@]+@\S+")
_RESERVED = re.compile(r"(?i)all rights reserved")
_NOTICE = re.compile(
    r"""(?mx) ^ [^\w\n]{0,40}
    (?: (?:Copyright|COPYRIGHT) \b (?!\ (?i:holder|owner|notice|and|licen|statement))
      | © | \([cC]\)\ \d )
    (?: (?! [.;]\ [A-Z][\w-]*\ [a-z]+\ [a-z]+ ) . ){0,160}  # Up to a sentence that follows it.
    """
)
_CONDITION = re.compile(
    r"""(?ix) \b (?: (?:non)?commercial\w* | only | solely | uses? | usage | purposes? | not
      | no(?=\ ) | must | shall | cannot | except | unless | without | prohibit\w* | forbid\w*
      | restrict\w* | permi(?:ssion|tted) | requir\w* | proprietary | confidential | evaluation
      | personal | resale | royalt\w* | subject\ to | clause | nc ) \b
    """
)
"""Words that set terms, and that a holder's name is unlikely to hold."""
_HOLDER_WORDS = frozenset(
    {"author", "authors", "contributors", "holder", "holders", "its", "name", "names", "owner"}
    | {"fullname"}  # A placeholder in the originals.
)
_TITLE_WORDS = frozenset(
    {"and", "as", "below", "identifier", "is", "license", "licensed", "of", "project"}
    | {"released", "reproduced", "software", "spdx", "terms", "the", "this", "under", "version"}
)
_NOTE_WORDS = _TITLE_WORDS | {"code", "file", "has", "its", "library", "package", "sample", "see"}
_PROJECT_NAME = re.compile(r"\bpart of [\w-]+")


class _Original(NamedTuple):
    """One form of a well-known licence's text."""

    spdx_id: str
    words: list[str]
    title_words: frozenset[str]
    """What may stand before or after the text."""


def spdx_id_of(text: str) -> str | None:
    """Return the id of the licence that the whole text is, or `None`."""
    if len(text) > _MAX_CHARACTERS:
        return None
    words = _words(text)
    for original in _originals():
        if _is_copy(words, original):
            return original.spdx_id
    return _named_by_note(text)


def _named_by_note(text: str) -> str | None:
    """Return the id in a first line such as "MIT License", if the rest sets no terms."""
    title, _, rest = text.strip().partition("\n")
    if not _NOTE_WORDS.issuperset(_words(_PROJECT_NAME.sub("", rest))):
        return None
    title_words = {word.strip("#*()") for word in title.lower().split()}
    named = title_words - {"", "the", "license", "licence"}
    for spdx_id, _ in LICENSES:
        if named == {spdx_id.lower()}:
            return str(spdx_id)
    return None


@cache
def _originals() -> list[_Original]:
    found = []
    for spdx_id, text in LICENSES:
        title, _, rest = text.strip().partition("\n")
        body = rest if rest.lstrip().startswith("Copyright") else text
        title_words = _TITLE_WORDS | _HOLDER_WORDS | {*_words(f"{spdx_id} {title[:50]}")}
        found += [_Original(spdx_id, _words(form), title_words) for form in _forms(spdx_id, body)]
    return found


def _forms(spdx_id: str, text: str) -> list[str]:
    """Return a licence as projects ship it: whole, or without its advice on how to apply it."""
    terms, end, advice = text.partition(_END_OF_TERMS)
    if not end:
        return [text]
    forms = [text, terms, terms + end]
    if spdx_id == "Apache-2.0":
        short_notice = advice[advice.index("Licensed under") :]
        forms += [short_notice, f"{terms}{end}\n{short_notice}"]
    return forms


def _words(text: str) -> list[str]:
    """Return the words that carry terms: no notices, addresses, numbers or marks of a list."""
    terms = _NOTICE.sub(_unless_only_a_notice, _RESERVED.sub("", _ADDRESS.sub("", text)))
    return re.findall(r"[^\W\d_]{2,}", terms.lower().replace("licenc", "licens"))


def _unless_only_a_notice(notice: re.Match[str]) -> str:
    """Return a copyright line that also sets terms, and nothing for any other."""
    return notice[0] if _CONDITION.search(notice[0]) else ""


def _is_copy(words: list[str], original: _Original) -> bool:
    """Return whether a text differs from the original only in harmless ways."""
    matcher = SequenceMatcher(None, original.words, words, autojunk=False)
    if min(matcher.real_quick_ratio(), matcher.quick_ratio()) < _MIN_SHARED_WORDS:
        return False
    for change, start, end, new_start, new_end in matcher.get_opcodes():
        if change == "equal":
            continue
        at_edge = start == 0 or end == len(original.words)
        may_add = original.title_words if at_edge else _HOLDER_WORDS
        if not _is_harmless(original.words[start:end], words[new_start:new_end], may_add):
            return False
    return True


def _is_harmless(removed: list[str], added: list[str], may_add: frozenset[str]) -> bool:
    """Return whether a change only names a holder, or adds nothing but words of `may_add`."""
    if _HOLDER_WORDS.intersection(removed):
        sets_terms = _CONDITION.search(" ".join(word for word in added if word not in removed))
        return not sets_terms and max(len(removed), len(added)) <= _MAX_WORDS_IN_A_NAME
    return len(removed) <= _MAX_OMITTED_WORDS and may_add.issuperset(added)
