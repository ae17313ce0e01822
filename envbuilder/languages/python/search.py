"""Searching for test files: all of them, or those of a changed module or fixture."""

import re
from pathlib import PurePosixPath
from typing import NamedTuple

from bugquarry.git import Tree
from bugquarry.paths import folders_above
from envbuilder.languages.python import conventions, layout

_MAX_SEARCHED_NAMES = 50
_UNITTEST_NAME = re.compile(r"(^|/)test\w+\.py$")
_DATA_FOLDER = re.compile(r"(data|fixtures?|snapshots?|expected|inputs?)_*/")
_RELATIVE_IMPORT = re.compile(r"(?m)^from (\.+)[\w.]* import ")
_CLASS = re.compile(r"(?m)^class ")


class _Relevance(NamedTuple):
    """How closely a test file belongs to the changed modules. Earlier fields weigh more."""

    is_named_after_one: bool
    imports_one: bool
    shared_path_parts: int


def holds_tests(tree: Tree, path: str) -> bool:
    """Return whether a file may define tests. A class in a test module may inherit them."""
    if path.endswith(conventions.DOCTEST_SUFFIXES):
        return _is_run_as_a_doctest(tree, path) and conventions.has_examples(tree.read(path))
    if not path.endswith(".py") or path.endswith("conftest.py"):
        return False
    text = tree.read(path)
    if conventions.for_file(tree, path).defines_a_test(text) or "\ndef load_tests(" in text:
        return True
    return layout.has_test_name(path) and bool(_CLASS.search(text))


def can_load(tree: Tree, path: str) -> bool:
    """Return False for a file whose relative import leaves the project. No environment helps."""
    levels = [len(dots) for dots in _RELATIVE_IMPORT.findall(tree.read(path))]
    packages_above = path.count("/") + ("__init__.py" in tree)
    return max(levels, default=0) <= packages_above


def _is_run_as_a_doctest(tree: Tree, path: str) -> bool:
    """A text in a test folder may also be data, such as the input of a Markdown parser."""
    if conventions.at_the_top(tree).names_a_document(path) or path.endswith(".doctest"):
        return True
    if PurePosixPath(path).match("test*.txt"):
        return True
    return not _DATA_FOLDER.search(path) and bool(
        tree.grep("DocFileSuite|doctest.testfile", "*.py")
    )


def all_test_files(tree: Tree) -> list[str]:
    """Return the files that are named as tests are, except shipped code."""
    settings = conventions.at_the_top(tree)
    found = []
    for path in tree.paths:
        if layout.has_test_name(path):
            is_test = layout.is_test(path, tree)
        else:
            is_named = settings.names_a_test_file(path) or settings.names_a_document(path)
            is_named = is_named or bool(_UNITTEST_NAME.search(path))
            is_test = is_named and holds_tests(tree, path) and layout.is_test(path, tree)
        if is_test:
            found.append(path)
    return found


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
        subject = re.sub(r"^(tests?_?|check_|spec_)|_(tests?|spec)$", "", PurePosixPath(path).stem)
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
