"""Turning the Rust snippets of an issue into test files."""

import re
import textwrap

from bugquarry.config_files import table
from envbuilder.languages.markdown import code_blocks
from envbuilder.languages.protocols import Split
from envbuilder.languages.rust import layout
from envbuilder.languages.rust.cargo import Package
from envbuilder.languages.rust.file_tests import tests_in
from envbuilder.languages.rust.in_image.syntax import syntax_tree
from envbuilder.languages.rust.selection import select_targets

_TEST_NAME = "the_issues_snippet_runs"
_MAIN = re.compile(
    r"(?m)^(?:#\[(?P<runtime>\w+)::main[^\]\n]*\]\s*)?(?:pub )?(?P<async>async )?fn main\("
)


def extract_snippets(statement: str, split: Split) -> list[str]:
    """Return a test file for each code block that uses the fixed library and parses.

    A block may be a program, a test or bare statements.
    """
    blocks, _ = code_blocks(statement, ("rust", "rs"))
    if not blocks:
        return []
    packages = select_targets(split).tested_packages()
    if not packages:
        return []
    package = packages[0]
    crate = _library_name(package)
    uses_crate = re.compile(rf"\b{re.escape(crate)}::|extern crate {re.escape(crate)}\b")
    is_edition_2015 = "edition" not in table(package.manifest, "package")
    tests = []
    for block in blocks:
        test = _as_test(block) + "\n"
        if not uses_crate.search(test):
            continue
        if is_edition_2015 and "extern crate" not in test:
            test = f"#[macro_use]\nextern crate {crate};\n\n{test}"
        if not syntax_tree(test.encode(errors="surrogateescape")).has_error:
            tests.append(test)
    return tests


def _library_name(package: Package) -> str:
    name = table(package.manifest, "lib").get("name", package.name)
    return str(name).replace("-", "_")


def _as_test(block: str) -> str:
    if _MAIN.search(block):
        return _MAIN.sub(_test_in_place_of_main, block, count=1)
    if tests_in(layout.outline(block)):
        return block
    return f"#[test]\nfn {_TEST_NAME}() {{\n{textwrap.indent(block, '    ')}\n}}"


def _test_in_place_of_main(main: re.Match[str]) -> str:
    """`#[tokio::main]` becomes `#[tokio::test]`."""
    attribute = f"{main['runtime']}::test" if main["runtime"] else "test"
    return f"#[{attribute}]\n{main['async'] or ''}fn {_TEST_NAME}("
