"""Telling a package's public test tools, such as `django.test`, from its own test suite."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from bugquarry.config_files import strings, table
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.languages.python.manifests import read_ini, read_pyproject

TEST_NAME = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests?)\.py$")
TEST_FUNCTION = re.compile(r"(?m)^(async +)?def test|^\s+(async +)?def test\w*\(\s*self")
_TEST_CASE = re.compile(r"(?ms)^class \w+\([^)]*TestCase.*?^\s+def test\w*\(self\)")
_TEST_METHOD = re.compile(r"(?m)^\s+(async +)?def test\w*\(\s*self")
_BASE_CLASSES = re.compile(r"(?i)(cases?|base|mixins?|__init__)\.py$")
_CODE = re.compile(r"(?m)^(async def|def|class|import|from) |^\w+ *=")
_DOCUMENTATION = re.compile(r"(?i)(^|/)(readme[^/]*$|(docs?|documentation)/)")
_FOR_CONTRIBUTORS = re.compile(
    r"(?i)(^|/)(\.|contribut|develop|dev[\W_]|devguide|hacking|internals?\b|maintain)"
)
_SUITE_IN_PATH = re.compile(r"(^|/)(\w+_)?tests?/")
_IMPORT_OF_A_TEST_NAME = (
    "(from|import|automodule::|:::) +[A-Za-z0-9_.]*"
    "(test[A-Za-z0-9_.]*( import [A-Za-z0-9_, ]+)?| import [A-Za-z0-9_, ]*test[A-Za-z0-9_, ]*)"
)


def is_shipped(tree: Tree, folder: str, path: str) -> bool:
    """Return whether a file is public code, though it lies in a folder named for tests.

    A package's `test` folder that holds no test is code as a whole. In a suite, a module is
    code if the product or its user documentation imports it.
    """
    if not is_in_package(tree, folder) or _is_left_out_of_wheels(tree, folder):
        return False
    if not _is_suite(tree, folder):
        return True
    if not path.endswith(".py") or _holds_tests(tree, path):
        return False
    return any(_is_public_use(tree, importer, folder, path) for importer in importers(tree, path))


def is_in_package(tree: Tree, path: str) -> bool:
    """Return whether a file or folder lies in a regular package, or a namespace under `src`."""
    parents = folders_above(path)[:-1]
    if any(join(folder, "__init__.py") in tree for folder in parents):
        return True
    under_src = any(PurePosixPath(folder).name == "src" for folder in parents[1:])
    return under_src and join(path, "__init__.py") in tree


def importers(tree: Tree, path: str) -> list[str]:
    """Return the modules and documents that import a module whose path has `test` in it."""
    module = "/" + _module_path(path)
    return [importer for importer, target in _test_imports(tree) if module.endswith("/" + target)]


@lru_cache(maxsize=256)
def _is_suite(tree: Tree, folder: str) -> bool:
    """Return whether a folder holds tests. Only one named `test` can be anything else."""
    if PurePosixPath(folder).name != "test":
        return True
    inside = _modules_in(tree, folder)
    has_another_suite = any(map(TEST_NAME.search, set(tree.paths) - set(inside)))
    if has_another_suite:  # Then `test/tests` holds the tests of the tools themselves.
        inside = [path for path in inside if not path.startswith(f"{folder}/tests/")]
    if any(map(TEST_NAME.search, inside)):
        return True
    cases = [path for path in inside if _TEST_CASE.search(tree.read(path))]
    if has_another_suite:
        cases = [path for path in cases if not _is_for_inheriting(tree, path)]
    if cases:
        return True
    # A folder with no code, apart from a conftest, holds the tests' data.
    modules = [path for path in inside if not path.endswith("/conftest.py")]
    return not any(_CODE.search(tree.read(path)) for path in modules)


def _modules_in(tree: Tree, folder: str) -> list[str]:
    return [path for path in tree.paths if path.startswith(folder + "/") and path.endswith(".py")]


def _is_for_inheriting(tree: Tree, path: str) -> bool:
    """Return whether a module's test cases are base classes, by its name or by its use."""
    return bool(_BASE_CLASSES.search(path) or importers(tree, path))


def _holds_tests(tree: Tree, path: str) -> bool:
    if TEST_NAME.search(path):
        return bool(TEST_FUNCTION.search(tree.read(path)))
    return bool(_TEST_METHOD.search(tree.read(path)))


def _serves_own_suite(tree: Tree, folder: str, path: str) -> bool:
    """Return whether the tests in a folder import this module of it."""
    name = re.escape(PurePosixPath(_module_path(path)).name)
    imported = re.compile(rf"(?m)^\s*(from|import) .*\b{name}\b")
    tests = filter(TEST_NAME.search, _modules_in(tree, folder))
    return any(imported.search(tree.read(test)) for test in tests)


def _is_public_use(tree: Tree, importer: str, folder: str, path: str) -> bool:
    """Return whether `importer`, which imports `path`, is the product or its user documentation.

    For a folder named `test`, a suite outside the package counts too, unless the module is a
    helper of the folder's own tests.
    """
    if importer.startswith(folder + "/"):
        return False
    suite = _SUITE_IN_PATH.search(importer)
    if suite:
        suite_folder = importer[: suite.end() - 1]
        if not folder.endswith("/test") or is_in_package(tree, suite_folder):
            return False
        return not _serves_own_suite(tree, folder, path)
    if not importer.endswith(".py"):
        return bool(_DOCUMENTATION.search(importer)) and not _FOR_CONTRIBUTORS.search(importer)
    if TEST_NAME.search(importer) or importer.endswith("conftest.py"):
        return False
    packages = [parent for parent in folders_above(folder) if join(parent, "__init__.py") in tree]
    return any(importer.startswith(f"{package}/") for package in packages)


@lru_cache(maxsize=8)
def _test_imports(tree: Tree) -> list[tuple[str, str]]:
    """Return each import of something named for tests, as the importer and the module's path."""
    found = []
    for glob in ("*.py", "*.rst", "*.md"):
        for importer, statement in tree.grep(_IMPORT_OF_A_TEST_NAME, glob):
            words = statement.replace(",", " ").split()  # from, MODULE, import, NAME...
            module = _imported_path(importer, words[1])
            targets = [module, *(join(module, name) for name in words[3:])]
            found += [(importer, target) for target in targets if "/" in target]
    return found


def _imported_path(importer: str, module: str) -> str:
    """Return a dotted name as a path. A relative one is resolved from the importing file."""
    parts = module.split(".")
    leading_dots = len(module) - len(module.lstrip("."))
    parents = folders_above(importer)
    if 0 < leading_dots <= len(parents):
        parts.insert(0, parents[leading_dots - 1])
    return "/".join(part for part in parts if part)


@lru_cache(maxsize=256)
def _is_left_out_of_wheels(tree: Tree, folder: str) -> bool:
    """Return whether the manifest of any project above a folder excludes it from the package."""
    for root in folders_above(folder):
        inner = folder.removeprefix(join(root, ""))
        spellings = (inner, inner + "/", inner.removeprefix("src/").replace("/", "."))
        for pattern in _excluded_patterns(tree, root):
            if any(fnmatchcase(spelling, pattern.strip("/")) for spelling in spellings):
                return True
    return False


def _excluded_patterns(tree: Tree, root: str) -> list[str]:
    """Return the patterns that a project's manifests leave out of its packages."""
    tool = table(read_pyproject(tree, root), "tool")
    sections = (
        table(tool, "setuptools", "packages", "find"),
        table(tool, "hatch", "build"),
        table(tool, "hatch", "build", "targets", "wheel"),
        table(tool, "poetry"),
    )
    patterns = [pattern for section in sections for pattern in strings(section.get("exclude"))]
    config = read_ini(tree, join(root, "setup.cfg"))
    patterns += config.get("options.packages.find", {}).get("exclude", "").split()
    script = tree.read(join(root, "setup.py"))
    for listed in re.findall(r"packages\([^)]*?exclude\s*=([^\])]*)", script):
        patterns += re.findall(r"""['"]([^'"]+)['"]""", listed)
    return patterns


def _module_path(path: str) -> str:
    return path.removesuffix(".py").removesuffix("/__init__")
