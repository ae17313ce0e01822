"""The languages that Bugquarry knows."""

from typing import Any

from bugquarry.errors import InputError
from envbuilder.languages.protocols import Language


def language_named(name: str) -> Language[Any]:
    for language in languages():
        if language.name == name:
            return language
    raise InputError(f"this version knows no language called {name}. Upgrade Bugquarry")


def languages() -> list[Language[Any]]:
    from envbuilder.languages.python.language import Python
    from envbuilder.languages.rust.language import Rust

    return [Python(), Rust()]
