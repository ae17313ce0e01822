"""Telling a package's public test tools, such as `django.test`, from its own test suite."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath

from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.loose import read_toml, strings, table
from envbuilder.python.manifests import read_ini

TEST_NAME = re.compile(r"(^|/)(test_[^/]*|[^/]*_tests?|tests?)\.py$")
TEST_FUNCTION = re.compile(r"(?m)^(async +)?def test|^\s+(async +)?def test\w*\(\s*self")
_TEST_CASE = re.compile(r"(?ms)^class \w+\([^)]*TestCase.*?^\s+def test\w*\(self\)")
_SUITE_BELOW = re.compile(r"(^|/)(\w+_)?tests?/")
_IMPORT = (
    "(from|import|automodule::|:::) +[A-Za-z0-9_.]*"
    "(test[A-Za-z0-9_.]*( import [A-Za-z0-9_, ]+)?| import [A-Za-z0-9_, ]*test[A-Za-z0-9_, ]*)"
)


def is_shipped(tree: Tree, folder: str, path: str) -> bool:
    """Return whether a file is public code, though it lies in a folder named for tests.

    A package's `test` folder that holds no test is code as a whole. In a suite, a module is
    code if the product or its documentation imports it.
    """
    if not is_in_package(tree, folder) or _is_left_out_of_wheels(tree, folder):
        return False
    if not _is_suite(tree, folder):
        return True
    if not path.endswith(".py") or _holds_tests(tree, path):
        return False
    return any(_is_public_user(tree, user, folder) for user in importers(tree, path))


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
    """Return whether a folder holds tests or only serves them.

    Only `test`, and a `tests` that has a suite of its own inside it, can be anything else.
    """
    if PurePosixPath(folder).name not in ("test", "tests"):
        return True
    inside = [path for path in tree.paths if path.startswith(folder + "/") and path.endswith(".py")]
    if any(_SUITE_BELOW.match(path[len(folder) + 1 :]) for path in inside):
        inside = [path for path in inside if not _SUITE_BELOW.search(path[len(folder) + 1 :])]
    elif folder.endswith("/tests"):
        return True
    own = sorted(inside, key=lambda path: not TEST_NAME.search(path))  # One usually settles it.
    if any(_holds_tests(tree, path) for path in own):
        return True
    return not any(tree.read(path) for path in own if not path.endswith("/conftest.py"))


def _holds_tests(tree: Tree, path: str) -> bool:
    sign = TEST_FUNCTION if TEST_NAME.search(path) else _TEST_CASE
    return bool(sign.search(tree.read(path)))


def _is_public_user(tree: Tree, user: str, folder: str) -> bool:
    """Return whether `user` is the product or its documentation.

    For a folder named `test`, a suite outside the package counts too.
    """
    if user.startswith(folder + "/"):
        return False
    if suite := _SUITE_BELOW.search(user):
        return folder.endswith("/test") and not is_in_package(tree, user[: suite.end() - 1])
    if not user.endswith(".py"):
        return True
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
