"""Where things lie in a Python repository: tests, projects and modules."""

import re
from collections.abc import Iterator
from itertools import pairwise
from pathlib import PurePosixPath

from packaging.utils import canonicalize_name

from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.languages.python import shipped
from envbuilder.languages.python.manifests import read_project

MANIFESTS = ("pyproject.toml", "setup.py", "setup.cfg")
_TEST_FOLDER = re.compile(
    r"(?i)(?:^|/)((unit|integration|e2e|functional)?[_-]?tests?|test[_-]?data"
    r"|__snapshots__|cassettes)/"
)
_TEST_FOLDER_OUTSIDE_PACKAGES = re.compile(r"(?i)tests?[_-]\w+|\w+[_-]tests|_*fixtures_*|testing")
_MAY_DEFINE_TESTS = re.compile(
    r"(?m)^(async +)?def test|^class \w+\([^)]*Test|^class Test|^(import|from) (pytest|unittest)\b"
)
_NOT_THE_PRODUCT = re.compile(r"(^|/)(docs?|examples?|samples?|templates?|fixtures?|scripts)/")


def is_test(path: str, tree: Tree) -> bool:
    """Return whether a file belongs to the tests. Code that the project ships never does."""
    if PurePosixPath(path).name in ("conftest.py", "pytest.ini"):
        return True
    for folder, above in pairwise(folders_above(path)):
        if _is_test_folder(tree, folder, above) and not shipped.is_shipped(tree, folder, path):
            return True
    if not is_test_module(path) or not _MAY_DEFINE_TESTS.search(tree.read(path)):
        return False
    if shipped.TEST_FUNCTION.search(tree.read(path)) or not shipped.is_in_package(tree, path):
        return True
    return not shipped.importers(tree, path)  # Such as a `test_utils.py` for the project's users.


def _is_test_folder(tree: Tree, folder: str, above: str) -> bool:
    name = PurePosixPath(folder).name
    if _TEST_FOLDER.fullmatch(name + "/"):
        return True
    if not _TEST_FOLDER_OUTSIDE_PACKAGES.fullmatch(name):
        return False
    if join(above, "__init__.py") in tree or "src" in above.split("/"):
        return False
    is_package = join(folder, "__init__.py") in tree
    return not (is_package and read_project(tree, above).name == canonicalize_name(name))


def is_test_module(path: str) -> bool:
    """By its name, a file that pytest would run."""
    return bool(shipped.TEST_NAME.search(path))


def project_root(tree: Tree, path: str) -> str:
    """The nearest folder with a manifest above a file, and above the tests folder it lies in."""
    if tests := _TEST_FOLDER.search(path):
        path = path[: tests.end(1)]
    return next((folder for folder in folders_above(path) if has_manifest(tree, folder)), "")


def has_manifest(tree: Tree, folder: str) -> bool:
    if "{" in folder or (join(folder, "__init__.py") in tree and _inside_package(tree, folder)):
        return False  # A template's manifest, or a module that happens to be named setup.py.
    return any(join(folder, name) in tree for name in MANIFESTS)


def _inside_package(tree: Tree, folder: str) -> bool:
    return bool(folder) and join(folder, "pyproject.toml") not in tree


def is_product(path: str) -> bool:
    return not (_TEST_FOLDER.search(path) or _NOT_THE_PRODUCT.search(path))


def project_roots(tree: Tree) -> list[str]:
    """Every project in the repository that is no fixture, example or template."""
    manifests = (path for path in tree.paths if PurePosixPath(path).name in MANIFESTS)
    folders = {folders_above(path)[0] for path in manifests if is_product(path)}
    return sorted(folder for folder in folders if has_manifest(tree, folder))


def module_name(tree: Tree, path: str) -> str:
    inner = path.removeprefix(join(project_root(tree, path), ""))
    dotted = re.sub(r"^(src|lib)/", "", inner).removesuffix(".py").removesuffix("/__init__")
    return dotted.replace("/", ".")


def packages(tree: Tree, root: str) -> Iterator[str]:
    """The outermost regular packages of a project, as paths from a folder on `sys.path`."""
    prefix = join(root, "")
    for path in tree.paths:
        if path.startswith(prefix) and path.endswith("/__init__.py") and is_product(path):
            folder, above = folders_above(path)[:2]
            outermost = above == root or join(above, "__init__.py") not in tree
            if outermost and folder != root and project_root(tree, path) == root:
                yield module_name(tree, path).replace(".", "/")
