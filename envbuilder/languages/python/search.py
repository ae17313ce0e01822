"""Searching for test files: all of them, or those of a changed module or fixture."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from bugquarry.git import Tree
from bugquarry.paths import folders_above
from envbuilder.languages.python import layout

_MAX_SEARCHED_NAMES = 50
_TEST_FUNCTION = re.compile(r"(?m)^\s*(async +)?def test")
_CLASS = re.compile(r"(?m)^class ")


class _Relevance(NamedTuple):
    """How closely a test file belongs to the changed modules. Earlier fields weigh more."""

    is_named_after_one: bool
    imports_one: bool
    shared_path_parts: int


def holds_tests(tree: Tree, path: str) -> bool:
    """Return whether a file may define tests. A class in a test module may inherit them."""
    if not path.endswith(".py") or path.endswith("conftest.py"):
        return False
    text = tree.read(path)
    if _TEST_FUNCTION.search(text):
        return True
    return layout.has_test_name(path) and bool(_CLASS.search(text))


def all_test_files(tree: Tree) -> list[str]:
    """Return the files that pytest would collect by their names, except shipped code."""
    return [
        path for path in tree.paths if layout.has_test_name(path) and layout.is_test(path, tree)
    ]


def files_using(tree: Tree, support_files: list[str]) -> list[str]:
    """Return the test files that name a changed support file, or lie under a changed conftest."""
    stems = [PurePosixPath(path).stem for path in support_files if not path.endswith("__init__.py")]
    names = [stem for stem in stems[:_MAX_SEARCHED_NAMES] if stem != "conftest"]
    mentioning = _files_mentioning(tree, names)
    conftests = [path for path in support_files if path.endswith("conftest.py")]
    folders = {folders_above(path)[0] for path in conftests}
    test_files = all_test_files(tree)
    found = [path for path in test_files if path in mentioning]
    found += [path for path in test_files if not folders.isdisjoint(folders_above(path))]
    return list(dict.fromkeys(found))


def related_files(tree: Tree, sources: list[str]) -> list[str]:
    """Return the test files that are named after a changed module, then those that import one."""
    modules = [layout.module_name(tree, path) for path in sources if path.endswith(".py")]
    modules = modules[:_MAX_SEARCHED_NAMES]
    short_names = {module.rpartition(".")[2].lstrip("_") for module in modules}
    phrases = [f"{keyword} {module}" for module in modules for keyword in ("from", "import")]
    phrases += [module for module in modules if "." in module]
    importing = _files_mentioning(tree, phrases)
    related = {}
    for path in all_test_files(tree):
        subject = re.sub(r"^test_|_tests?$", "", PurePosixPath(path).stem)
        if subject in short_names or path in importing:
            parts = set(path.split("/"))
            shared = max(len(parts.intersection(source.split("/"))) for source in sources)
            related[path] = _Relevance(subject in short_names, path in importing, shared)
    return sorted(related, key=lambda path: related[path], reverse=True)


def _files_mentioning(tree: Tree, phrases: list[str]) -> set[str]:
    """Return the Python files with `test` in their paths that hold one of these phrases."""
    plain = [phrase for phrase in phrases if re.fullmatch(r"[\w. -]+", phrase)]
    if not plain:
        return set()
    alternatives = "|".join(plain).replace(".", "[.]")
    return {path for path, _ in tree.grep(f"({alternatives})([^[:alnum:]_]|$)", "*test*.py")}
