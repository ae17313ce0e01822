"""The messages that a task's tests expect, and that only the fix has."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from bugquarry.git import Tree
from envbuilder.languages.variation import Purpose
from verifier.audit.details import (
    MAX_REQUIREMENT_CHARACTERS,
    MAX_REQUIREMENTS,
    Detail,
    as_code,
    quoted,
    respelled,
)
from verifier.audit.flags import ASSERTS_NEW_WORDING
from verifier.audit.graded_code import MAX_SEARCHED, GradedCode
from verifier.audit.new_text import NewString, respelling
from verifier.audit.proved_task import ProvedTask

Phrase = tuple[str, ...]
ASKS_FOR_A_NOTICE = re.compile(r"(?i)warn|deprecat|\blog")
"""A statement without these words asks for no warning and no log entry."""
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W\d]\w*")
_WILDCARD_AT_AN_END = re.compile(r"^(\^|\.?\*)+|(\$|\.?\*)+$")
_REGEX_SYNTAX = re.compile(r"\\[\WdswDSWb]|[.\])][*+?]|\(\?|\w\|\w")
_EXAMPLES = 3
_SUBJECTS = {
    "error": "An error's message",
    "warning": "A warning",
    "log": "A log entry",
    "other": "A text that is produced",
}


def wording_details(
    proved: ProvedTask, tests: GradedCode, strings: list[NewString]
) -> Iterator[Detail]:
    """Yield each new message of which the tests expect words that nothing else gave."""
    by_text = defaultdict(list)
    for string in strings:
        if not string.is_key:
            by_text[string.text].append(string)
    expected = _Index(tests.strings)
    shared = {text: expected.sharing_with(text, copies[0]) for text, copies in by_text.items()}
    unknown = _unknown({phrase for phrases in shared.values() for phrase in phrases}, proved)
    for message, copies in by_text.items():
        phrases = shared[message].keys() & unknown
        # Beside a whole phrase, a single word that the message also holds is likely chance.
        phrases = {phrase for phrase in phrases if len(phrase) > 1} or phrases
        if not phrases:
            continue
        demanding = sorted({text for phrase in phrases for text in shared[message][phrase]})
        purpose = copies[0].purpose
        is_notice = purpose in ("warning", "log")
        word = _word_to_change(phrases, message)
        yield Detail(
            ASSERTS_NEW_WORDING,
            f"the wording {quoted(message.strip()[:80])}",
            respelling(word, copies, proved),
            _requirements(demanding, message, purpose, tests),
            is_apart=is_notice and not ASKS_FOR_A_NOTICE.search(proved.statement),
            breaks_on=respelled(word) if purpose == "other" else None,
        )


class _Index:
    """The tests' strings, by their phrases. A phrase is three words, or all of a shorter string."""

    def __init__(self, texts: list[str]) -> None:
        self._holding: defaultdict[Phrase, set[str]] = defaultdict(set)
        self._being: defaultdict[Phrase, set[str]] = defaultdict(set)
        for text in set(texts):
            self._being[_words_of(text)].add(text)
            for phrase in _phrases_in([text]):
                self._holding[phrase].add(text)

    def sharing_with(self, message: str, string: NewString) -> dict[Phrase, set[str]]:
        """Return a message's phrases that the tests have. One word counts only in a notice."""
        words = _words_of(message)
        shared = {}
        for phrase in _phrases_in([message]):
            if len(phrase) == 1 and (string.purpose == "other" or len(phrase[0]) < 3):
                continue
            index = self._holding if len(phrase) == 3 or phrase == words else self._being
            if phrase in index:
                shared[phrase] = index[phrase]
        return shared


def _unknown(phrases: set[Phrase], proved: ProvedTask) -> set[Phrase]:
    """Return those that neither the statement nor the base has.

    Any project has most single words, so for those only the lines that the fix removed count.
    """
    known = _phrases_in([proved.statement])
    for edit in proved.edits:
        known |= {phrase for phrase in _phrases_in([edit.before]) if len(phrase) > 1}
        known |= _phrases_in([edit.removed_text])
    phrases = phrases - known
    return phrases - _found_in(proved.fix.split.change.base, phrases)


def _found_in(base: Tree, phrases: set[Phrase]) -> set[Phrase]:
    searchable = [phrase for phrase in phrases if len(phrase) > 1 and len("".join(phrase)) < 200]
    searched = sorted(searchable)[:MAX_SEARCHED]
    if not searched:
        return set()
    pattern = "|".join("[^[:alnum:]]*".join(phrase) for phrase in searched)
    found = _phrases_in(text for _, text in base.grep(pattern, "*", any_case=True))
    return found.intersection(searched)


def _words_of(text: str) -> Phrase:
    return tuple(_WORD.findall(re.sub(r"\\[nt]", " ", text.lower())))


def _phrases_in(texts: Iterable[str]) -> set[Phrase]:
    """Return every run of one, two or three words."""
    return {
        words[at : at + size]
        for words in map(_words_of, texts)
        for size in (1, 2, 3)
        for at in range(len(words) - size + 1)
    }


def _word_to_change(phrases: set[Phrase], message: str) -> str:
    """Return the longest word of these phrases, as the message spells it."""
    longest = max(sorted({word for phrase in phrases for word in phrase}), key=len)
    spelled = re.search(re.escape(longest), message, re.IGNORECASE)
    return spelled[0] if spelled else longest


def _requirements(
    demanding: list[str], message: str, purpose: Purpose, tests: GradedCode
) -> tuple[str, ...]:
    """Tell the tests' own strings. The message stands in for one that is too long, or an input."""
    relations = {text: each.relation for _, each in tests.expectations for text in each.strings}
    told = []
    for text in demanding:
        is_output = purpose != "other" or text in relations or text in tests.data
        if len(text) > MAX_REQUIREMENT_CHARACTERS / 2 or not is_output:
            words = min(message.strip(), text.strip(), key=len)
            told.append(f"The code writes or recognises the exact words {quoted(words)}.")
        elif relations.get(text) == "equals":
            told.append(f"{_SUBJECTS[purpose]} is exactly {quoted(text)}.")
        else:
            part = f"includes {quoted(text)}" if text in relations else _as_a_pattern(text, message)
            told.append(f"{_SUBJECTS[purpose]} {part}.")
    told = list(dict.fromkeys(told))
    if len(told) > MAX_REQUIREMENTS and purpose != "other":
        # These are all cases of one message, so it is told once, with a few examples.
        return f"{_SUBJECTS[purpose]} is worded {quoted(message.strip())}.", *told[:_EXAMPLES]
    return tuple(told)


def _as_a_pattern(text: str, message: str) -> str:
    """Return what a test's string demands, where the test may use it as a regular expression."""
    words = _WILDCARD_AT_AN_END.sub("", text.strip())
    if words not in message and _REGEX_SYNTAX.search(words):
        return f"matches the regular expression {as_code(words)}"
    return f"includes {quoted(words)}"
