"""What a project's own settings call a test: pytest's names, and doctests."""

import re
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import PurePosixPath
from typing import NamedTuple

from bugquarry.config_files import Table, read_toml, strings, table
from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from envbuilder.languages.python.manifests import read_ini

_WORKFLOWS = ".github/workflows"
CONFIG_PATHS = (
    *("pytest.ini", ".pytest.ini", "pytest.toml", "pyproject.toml", "tox.ini", "setup.cfg"),
    *("Makefile", "noxfile.py", ".travis.yml", ".gitlab-ci.yml", _WORKFLOWS),
)
"""All that `at_the_top` reads."""
DOCTEST_SUFFIXES = (".rst", ".txt", ".md", ".doctest")
_EXAMPLE = re.compile(r"(?m)^[ \t]*>>> ")
_DOCTEST_GLOB = re.compile(r"""--doctest-glob[=\s'",\\]+([^\s'",\\]+)""")
_DOCUMENT = re.compile(r"[\w*][\w*./-]*\.(?:rst|md)\b")
_DOCTESTS_OF_MODULES = re.compile(r"--doctest-modules|--with-doctest|doctest .*\.py\b|xdoctest")


class Conventions(NamedTuple):
    files: list[str]
    """The patterns of `python_files`, except those that pytest has anyway."""
    functions: list[str]
    """How the name of a test function may start."""
    documents: list[str]
    """Patterns for the text files whose examples are run."""
    runs_docstrings: bool

    def names_a_test_file(self, path: str) -> bool:
        return _matches(path, self.files)

    def names_a_document(self, path: str) -> bool:
        return path.endswith(DOCTEST_SUFFIXES) and _matches(path, self.documents)

    def defines_a_test(self, text: str) -> bool:
        starts = "|".join(map(re.escape, self.functions))
        return bool(re.search(rf"(?m)^[ \t]*(async +)?def ({starts})", text))

    @property
    def are_unusual(self) -> bool:
        """Whether a test may lie in a file that does not have the word in its path."""
        has_other_names = any("test" not in pattern.lower() for pattern in self.files)
        return has_other_names or bool(self.documents) or self.runs_docstrings


def has_examples(text: str) -> bool:
    """Return whether a text holds a doctest."""
    return bool(_EXAMPLE.search(text))


@lru_cache(maxsize=8)
def at_the_top(tree: Tree) -> Conventions:
    """Return the conventions that the files at the repository's top set."""
    paths = [path for path in tree.paths if path.startswith(f"{_WORKFLOWS}/")]
    text = "\n".join(tree.read(path) for path in [*CONFIG_PATHS, *paths] if path in tree)
    lines = [line for line in text.splitlines() if "doctest" in line]
    lines = [line for line in lines if not line.lstrip().startswith("#")]
    commands = "\n".join(line for line in lines if "-m doctest" in line or "--doctest" in line)
    options = _pytest_options(tree, "") or {}
    return Conventions(
        files=[name for name in _words(options, "python_files") if name != "test_*.py"],
        functions=_function_prefixes(options),
        documents=_DOCTEST_GLOB.findall(commands) + _DOCUMENT.findall(commands),
        runs_docstrings=bool(_DOCTESTS_OF_MODULES.search("\n".join(lines))),
    )


def for_file(tree: Tree, path: str) -> Conventions:
    """Return those at the top, with the names of test functions that pytest takes for a file."""
    for folder in folders_above(path):
        options = _pytest_options(tree, folder)
        if options is not None:
            return at_the_top(tree)._replace(functions=_function_prefixes(options))
    return at_the_top(tree)


@lru_cache(maxsize=256)
def _pytest_options(tree: Tree, folder: str) -> Table | None:
    """Return the options in the file that pytest prefers in a folder, or None if it has none."""
    for name in (
        "pytest.toml",
        "pytest.ini",
        ".pytest.ini",
        "pyproject.toml",
        "tox.ini",
        "setup.cfg",
    ):
        path = join(folder, name)
        if path not in tree:
            continue
        sections: Table = read_toml(tree, path) if name.endswith(".toml") else read_ini(tree, path)
        in_pyproject = table(sections, "tool", "pytest")
        own_section = table(sections, "pytest") or table(sections, "tool:pytest")
        options = table(in_pyproject, "ini_options") or in_pyproject or own_section
        if options or "pytest" in name:
            return options
    return None


def _function_prefixes(options: Table) -> list[str]:
    prefixes = [re.split(r"[*?\[]", pattern)[0] for pattern in _words(options, "python_functions")]
    return ["test", *(prefix for prefix in prefixes if prefix)]


def _words(options: Table, name: str) -> list[str]:
    value = options.get(name)
    return value.split() if isinstance(value, str) else strings(value)


def _matches(path: str, patterns: list[str]) -> bool:
    """As in pytest, a pattern with no folder is for the file's name."""
    return any(
        fnmatchcase(f"/{path}", f"*/{pattern}")
        if "/" in pattern
        else fnmatchcase(PurePosixPath(path).name, pattern)
        for pattern in patterns
    )
