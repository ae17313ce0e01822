"""The languages that Bugquarry knows. All other code reaches a language through this module."""

from functools import cache
from pkgutil import resolve_name

from bugquarry.errors import InputError
from envbuilder.languages.protocols import Language

LANGUAGES = [
    "envbuilder.languages.python.language:Python",
    "envbuilder.languages.rust.language:Rust",
]
"""One line for each language: its module and its class. The earlier one wins a tie in triage."""


def languages() -> list[Language]:
    """Return every registered language."""
    return [_load(entry) for entry in LANGUAGES]


def language_named(name: str) -> Language:
    """Return the language that a task's `language` column names, or raise `InputError`."""
    for language in languages():
        if language.name == name:
            return language
    raise InputError(f"this version knows no language called {name}. Upgrade Bugquarry")


def is_source_file(path: str) -> bool:
    """Return whether this is a source file of any registered language."""
    return any(language.owns(path) for language in languages())


@cache
def _load(entry: str) -> Language:
    language: Language = resolve_name(entry)()
    return language
