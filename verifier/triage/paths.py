"""What a path alone tells of a file: whether it is code, and whether it may belong to tests."""

import re
from typing import Literal

from envbuilder.languages.registry import is_source_file, languages

NonCodeKind = Literal["lock files", "CI settings", "docs"]

_LOCK_FILE = re.compile(r"(^|/)([^/]*\.lock|[^/]*-lock\.(json|yaml)|go\.sum|pylock\.toml)$")
_CI_SETTING = re.compile(
    r"^\.(github|circleci|gitlab-ci|travis|pre-commit)"
    r"|(^|/)\.(git\w+|editorconfig|dockerignore)$"
)
_ALWAYS_DOCS = re.compile(
    r"^docs?/|(^|/)mkdocs\.ya?ml$|\.(png|jpe?g|gif|svg|ico|webp|mp4)$"
    # An agent's prompts are code, also where they are Markdown.
    r"|^(?!(.*/)?(\w*prompts?|templates?)/).*\.(mdx?|rst|adoc|ipynb)$"
)
_NESTED_DOCS_FOLDER = re.compile(r"/docs?/.*$")
_PROJECT_NOTE = re.compile(
    r"(?:^|/)(?:README|CHANGELOG|CHANGES|HISTORY|LICEN[CS]E|NOTICE|AUTHORS)"
    r"(?:[._-](?P<ending>[^/]*))?$"
)
_TEST_WORDS = "test|fixture|snap"


def non_code_kind(path: str) -> NonCodeKind | None:
    """Return what a file is if it cannot alter what the project does, and None for code."""
    if _LOCK_FILE.search(path):
        return "lock files"
    if _CI_SETTING.search(path):
        return "CI settings"
    if _is_documentation(path):
        return "docs"
    return None


def is_code(path: str) -> bool:
    """Return whether a file can alter what the project does, as docs and lock files cannot."""
    return non_code_kind(path) is None


def possible_test_paths() -> re.Pattern[str]:
    """Return a pattern that every test file's path matches, and few others do.

    It comes first where asking a language about each file would take too long.
    """
    hints = [hint for language in languages() for hint in language.test_path_hints]
    return re.compile("|".join([_TEST_WORDS, *hints]), re.IGNORECASE)


def _is_documentation(path: str) -> bool:
    if _ALWAYS_DOCS.search(path):
        return True
    if _NESTED_DOCS_FOLDER.search(path) and not is_source_file(path):
        return True
    note = _PROJECT_NOTE.search(path)
    if not note:
        return False
    # A module may have the name of a note, as HISTORY.py does.
    return not any(f".{note['ending']}" in language.suffixes for language in languages())
