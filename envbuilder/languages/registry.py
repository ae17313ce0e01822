"""The languages that Bugquarry knows."""

from bugquarry.errors import InputError
from envbuilder.languages.protocols import Language


def language_named(name: str) -> Language:
    for language in languages():
        if language.name == name:
            return language
    raise InputError(f"this version knows no language called {name}. Upgrade Bugquarry")


def languages() -> list[Language]:
    from envbuilder.languages.python.language import Python
    from envbuilder.languages.rust.language import Rust

    return [Python(), Rust()]
