"""Finding the tests, the projects and the modules in a Python repository."""

import re
from itertools import pairwise
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.languages.python import conventions, shipped
from envbuilder.languages.python.manifests import read_project

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
WRITTEN_TEST = re.compile(r"(^|/)test_issue_[0-9a-f]{8}\.py$")
"""Matches the test files that Bugquarry adds."""
_TEST_FOLDER = re.compile(
    r"(?i)(?:^|/)((unit|integration|e2e|functional)?[_-]?tests?|test[_-]?data"
    r"|__snapshots__|cassettes)/"
)
_TEST_FOLDER_OUTSIDE_PACKAGES = re.compile(r"(?i)tests?[_-]\w+|\w+[_-]tests|_*fixtures_*|testing")
_MAY_DEFINE_TESTS = re.compile(
    r"(?m)^(async +)?def test|^class \w+\([^)]*Test|^class Test|^(import|from) (pytest|unittest)\b"
)
_TEST_CLASS = re.compile(r"(?m)^class (Test|Check|Describe|\w+\([^)]*Test)")
_NOT_THE_PRODUCT = re.compile(r"(^|/)(docs?|examples?|samples?|templates?|fixtures?|scripts)/")


def is_test(path: str, tree: Tree) -> bool:
    """Return whether a file belongs to the tests. Code that the project ships never does."""
    if PurePosixPath(path).name in ("conftest.py", "pytest.ini"):
        return True
    for folder, parent in pairwise(folders_above(path)):
        if _is_test_folder(tree, folder, parent) and not shipped.is_shipped(tree, folder, path):
            return True
    if not has_test_name(path):
        return _is_test_by_the_projects_settings(path, tree)
    text = tree.read(path)
    if not _MAY_DEFINE_TESTS.search(text):
        return conventions.for_file(tree, path).defines_a_test(text)
    if shipped.TEST_FUNCTION.search(tree.read(path)) or not shipped.is_in_package(tree, path):
        return True
    return not shipped.importers(tree, path)  # Such as a `test_utils.py` for the project's users.


def has_test_name(path: str) -> bool:
    """Return whether a file is named like a test module, such as `test_client.py`."""
    return bool(shipped.TEST_NAME.search(path))


def is_in_test_folder(path: str) -> bool:
    """Return whether one of a path's folders is named for tests."""
    return bool(_TEST_FOLDER.search(path))


def is_product(path: str) -> bool:
    """Return whether a path is outside the folders of tests, docs, examples and the like."""
    return not _TEST_FOLDER.search(path) and not _NOT_THE_PRODUCT.search(path)


def has_manifest(tree: Tree, folder: str) -> bool:
    """Return whether a folder is the root of a Python project."""
    if "{" in folder:
        return False  # A project template, such as Cookiecutter's.
    if folder and join(folder, "__init__.py") in tree:
        # In a package, a module may just happen to be named setup.py.
        return join(folder, "pyproject.toml") in tree
    return any(join(folder, name) in tree for name in MANIFESTS)


def project_root(tree: Tree, path: str) -> str:
    """Return the nearest folder with a manifest above a file, and above its tests folder."""
    test_folder = _TEST_FOLDER.search(path)
    if test_folder:
        path = path[: test_folder.end(1)]
    for folder in folders_above(path):
        if has_manifest(tree, folder):
            return folder
    return ""


def project_roots(tree: Tree) -> list[str]:
    """Return the root of every project in the repository that is no fixture or example."""
    folders = {
        folders_above(path)[0]
        for path in tree.paths
        if PurePosixPath(path).name in MANIFESTS and is_product(path)
    }
    return sorted(folder for folder in folders if has_manifest(tree, folder))


def module_name(tree: Tree, path: str) -> str:
    """Return the dotted name under which a source file is imported."""
    path = path.removeprefix(join(project_root(tree, path), ""))
    path = re.sub(r"^(src|lib)/", "", path)
    return path.removesuffix(".py").removesuffix("/__init__").replace("/", ".")


def packages(tree: Tree, root: str) -> list[str]:
    """Return a project's outermost regular packages, as paths from a folder on `sys.path`."""
    prefix = join(root, "")
    found = []
    for path in tree.paths:
        if not (path.startswith(prefix) and path.endswith("/__init__.py") and is_product(path)):
            continue
        folder, parent = folders_above(path)[:2]
        is_outermost = parent == root or join(parent, "__init__.py") not in tree
        if is_outermost and folder != root and project_root(tree, path) == root:
            found.append(module_name(tree, path).replace(".", "/"))
    return found


def _is_test_by_the_projects_settings(path: str, tree: Tree) -> bool:
    """A pattern such as `*.py` fits the product too, so the file must define a test, unimported."""
    settings = conventions.at_the_top(tree)
    if settings.names_a_document(path):
        return conventions.has_examples(tree.read(path))
    if not settings.names_a_test_file(path):
        return False
    text = tree.read(path)
    unindented = "\n".join(line for line in text.splitlines() if line.startswith(("def", "async")))
    if not settings.defines_a_test(text if _TEST_CLASS.search(text) else unindented):
        return False
    name = PurePosixPath(path).stem
    if not name.isidentifier():
        return True
    return not tree.grep(f"^ *(from|import) (.*[ .])?{name}([ ,.]|$)", "*.py")


def _is_test_folder(tree: Tree, folder: str, parent: str) -> bool:
    """Return whether a folder is named for tests.

    A name such as `testing` or `test_kit` counts only outside packages, and not as the project's.
    """
    name = PurePosixPath(folder).name
    if _TEST_FOLDER.fullmatch(name + "/"):
        return True
    if not _TEST_FOLDER_OUTSIDE_PACKAGES.fullmatch(name):
        return False
    if join(parent, "__init__.py") in tree or "src" in parent.split("/"):
        return False
    if join(folder, "__init__.py") not in tree:
        return True
    return read_project(tree, parent).name != canonicalize_name(name)
