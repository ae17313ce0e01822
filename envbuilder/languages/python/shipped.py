"""Telling a package's public test tools, such as `django.test`, from its own test suite."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from bugquarry.config_files import read_toml, strings, table
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.languages.python.manifests import read_ini

TEST_NAME = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests?)\.py$")
TEST_FUNCTION = re.compile(r"(?m)^(async +)?def test|^\s+(async +)?def test\w*\(\s*self")
_TEST_CASE = re.compile(r"(?ms)^class \w+\([^)]*TestCase.*?^\s+def test\w*\(self\)")
_TEST_METHOD = re.compile(r"(?m)^\s+(async +)?def test\w*\(\s*self")
_BASE_CLASSES = re.compile(r"(?i)(cases?|base|mixins?|__init__)\.py$")
_CODE = re.compile(r"(?m)^(async def|def|class|import|from) |^\w+ *=")
_USER_DOCUMENT = re.compile(r"(?i)(^|/)(readme[^/]*$|(docs?|documentation)/)")
_FOR_CONTRIBUTORS = re.compile(
    r"(?i)(^|/)(\.|contribut|develop|dev[\W_]|devguide|hacking|internals?\b|maintain)"
)
_SUITE_BELOW = re.compile(r"(^|/)(\w+_)?tests?/")
_IMPORT = (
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
    return any(_is_public_user(tree, user, folder, path) for user in importers(tree, path))


def is_in_package(tree: Tree, path: str) -> bool:
    """Return whether a file or folder lies in a regular package, or a namespace under `src`."""
    above = folders_above(path)[:-1]
    if any(join(folder, "__init__.py") in tree for folder in above):
        return True
    under_src = any(PurePosixPath(folder).name == "src" for folder in above[1:])
    return under_src and join(path, "__init__.py") in tree


def importers(tree: Tree, path: str) -> list[str]:
    """Return the modules and documents that import a module whose path has `test` in it."""
    module = "/" + _module_path(path)
    return [user for user, target in _imports(tree) if module.endswith("/" + target)]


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
    own = (path for path in inside if not path.endswith("/conftest.py"))
    return bool(cases) or not any(_CODE.search(tree.read(path)) for path in own)


def _modules_in(tree: Tree, folder: str) -> list[str]:
    return [path for path in tree.paths if path.startswith(folder + "/") and path.endswith(".py")]


def _is_for_inheriting(tree: Tree, path: str) -> bool:
    """Return whether a module's test cases are base classes, by its name or by its use."""
    return bool(_BASE_CLASSES.search(path) or importers(tree, path))


def _holds_tests(tree: Tree, path: str) -> bool:
    sign = TEST_FUNCTION if TEST_NAME.search(path) else _TEST_METHOD
    return bool(sign.search(tree.read(path)))


def _serves_own_suite(tree: Tree, folder: str, path: str) -> bool:
    """Return whether the tests in a folder import this module of it."""
    name = re.escape(PurePosixPath(_module_path(path)).name)
    imported = re.compile(rf"(?m)^\s*(from|import) .*\b{name}\b")
    tests = filter(TEST_NAME.search, _modules_in(tree, folder))
    return any(imported.search(tree.read(test)) for test in tests)


def _is_public_user(tree: Tree, user: str, folder: str, path: str) -> bool:
    """Return whether `user`, which imports `path`, is the product or its user documentation.

    For a folder named `test`, a suite outside the package counts too, unless the module is a
    helper of the folder's own tests.
    """
    if user.startswith(folder + "/"):
        return False
    if suite := _SUITE_BELOW.search(user):
        is_outside = folder.endswith("/test") and not is_in_package(tree, user[: suite.end() - 1])
        return is_outside and not _serves_own_suite(tree, folder, path)
    if not user.endswith(".py"):
        return bool(_USER_DOCUMENT.search(user)) and not _FOR_CONTRIBUTORS.search(user)
    packages = [above for above in folders_above(folder) if join(above, "__init__.py") in tree]
    in_the_product = any(user.startswith(f"{package}/") for package in packages)
    return in_the_product and not TEST_NAME.search(user) and not user.endswith("conftest.py")


@lru_cache(maxsize=8)
def _imports(tree: Tree) -> list[tuple[str, str]]:
    """Return each import of something named for tests, as the importer and the module's path."""
    found = []
    for kind in ("*.py", "*.rst", "*.md"):
        for user, text in tree.grep(_IMPORT, kind):
            _, source, *rest = text.replace(",", " ").split()
            dots = len(source) - len(source.lstrip("."))
            start = folders_above(user)[dots - 1 : dots] if dots else []
            module = "/".join(filter(None, [*start, *source.split(".")]))
            targets = [module, *(join(module, name) for name in rest[1:])]
            found += [(user, target) for target in targets if "/" in target]
    return found


@lru_cache(maxsize=256)
def _is_left_out_of_wheels(tree: Tree, folder: str) -> bool:
    for root in folders_above(folder):
        inner = folder.removeprefix(join(root, ""))
        spellings = (inner, inner + "/", inner.removeprefix("src/").replace("/", "."))
        for pattern in _excluded(tree, root):
            if any(fnmatchcase(spelling, pattern.strip("/")) for spelling in spellings):
                return True
    return False


def _excluded(tree: Tree, root: str) -> list[str]:
    """Return the patterns that a project's manifests leave out of its packages."""
    tool = table(read_toml(tree, join(root, "pyproject.toml")), "tool")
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
