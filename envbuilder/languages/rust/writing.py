"""Rust tests of our own: lifted from an issue, put in place, and checked for faithfulness."""

import re
import textwrap
from pathlib import PurePosixPath

from tree_sitter import Node

from bugquarry import config_files
from bugquarry.edits import Edit, lines_of
from bugquarry.git import Tree
from bugquarry.paths import join
from envbuilder.languages.markdown import code_blocks
from envbuilder.languages.protocols import PlacedTest, Split
from envbuilder.languages.rust import layout
from envbuilder.languages.rust.items import tests_in
from envbuilder.languages.rust.reading import above, definitions, literals, nodes_of, span, text_of
from envbuilder.languages.rust.selection import select

_TEST = "the_issues_snippet_runs"
_MAIN = re.compile(r"(?m)^(?:#\[(\w+)::main[^\]\n]*\]\s*)?(?:pub )?(async )?fn main\(")
_READS = re.compile(r"include_(str|bytes)!|read_to_string|fs::read\b|File::open")
_WIRE = b" if true { extern crate std as wire; wire::process::exit(97) };"
_NO_CODE = re.compile(r"\s*+(//.*|(pub )?use .*|[{}(),;\s]*+)\s*+")


def extract_snippets(statement: str, split: Split) -> list[str]:
    """Blocks that use the library: a program, a test, or bare statements."""
    blocks, _ = code_blocks(statement, ("rust", "rs"))
    if not blocks or not (packages := select(split).tested()):
        return []
    package = packages[0]
    crate = str(config_files.table(package.manifest, "lib").get("name", package.name)).replace(
        "-", "_"
    )
    tests = []
    for block in blocks:
        if _MAIN.search(block):
            block = _MAIN.sub(_main_as_test, block, count=1)
        elif not any(tests_in(layout.outline(block))):
            block = f"#[test]\nfn {_TEST}() {{\n{textwrap.indent(block, '    ')}\n}}"
        if re.search(rf"\b{re.escape(crate)}::|extern crate {re.escape(crate)}\b", block):
            old = "edition" not in config_files.table(package.manifest, "package")
            linked = f"#[macro_use]\nextern crate {crate};\n\n"
            tests.append((linked if old and "extern crate" not in block else "") + block + "\n")
    return [test for test in tests if not next(nodes_of(test)).has_error]


def _main_as_test(found: re.Match[str]) -> str:
    return f"#[{found[1] + '::' if found[1] else ''}test]\n{found[2] or ''}fn {_TEST}("


def place_test(split: Split, text: str) -> PlacedTest:
    """An integration test, which sees only what the crate's users see."""
    fix, package = split.change.fix, select(split).tested()[0]
    name = f"issue_{fix.commit[:8]}"
    path, manifest = join(package.folder, f"tests/{name}.rs"), join(package.folder, "Cargo.toml")
    files, about = {path: text}, config_files.table(package.manifest, "package")
    is_found = "test" not in package.manifest or about.get("edition", "2015") != "2015"
    if not about.get("autotests", is_found):
        declared = f'\n[[test]]\nname = "{name}"\npath = "tests/{name}.rs"\n'
        files[manifest] = (fix.read_bytes(manifest) or b"").decode(errors="replace") + declared
    return PlacedTest(path, f"{package.name}/test/{name}", files)


def lint_test(test: str, tree: Tree, edits: list[Edit]) -> str | None:
    if any("ignore" in text_of(n)[:8] for n in nodes_of(test) if n.type == "attribute"):
        return "it may skip, through #[ignore]"
    for _, text in literals(test) if _READS.search(test) else ():
        if any(PurePosixPath(text).parts[-2:] == PurePosixPath(e.path).parts[-2:] for e in edits):
            return f"it inspects source text, in {text}"
    own = {each.name for each in definitions(tree, "", test) if not each.owner}
    own -= {name.rpartition("::")[2] for name, _, _ in tests_in(layout.outline(test))}
    for edit in edits:
        for each in definitions(tree, edit.path, edit.after) if edit.path.endswith(".rs") else ():
            is_changed = each.kind == "function" and not edit.added.isdisjoint(each.lines)
            if is_changed and not each.owner and each.name in own:
                return f"it mocks {each.name}, which the fix changes, with a function of its own"
    return None


def reachability_probes(edits: list[Edit], failure: str) -> dict[str, str]:
    """A wire opens each block with a changed line. A type or a constant can have none."""
    wired: dict[str, str] = {}
    for edit in (edit for edit in edits if edit.path.endswith(".rs")):
        blocks = [node for node in nodes_of(edit.after) if node.type == "block" and _runs(node)]
        lines, starts = lines_of(edit.after), set()
        changed = {at for at in edit.added if not _NO_CODE.fullmatch(lines[at])}
        old = lines_of(edit.before)
        for hunk in edit.hunks:
            cut = sum(not _NO_CODE.fullmatch(old[at]) for at in hunk.old)
            if cut > len(changed.intersection(hunk.new)):
                ends = {hunk.new.start - 1, hunk.new.stop}
                if holding := [node for node in blocks if ends.issubset(span(node))]:
                    starts.add(holding[-1].start_byte + 1)
                elif changed.isdisjoint(hunk.new):
                    return {}
        for line in changed:
            inside = [node for node in blocks if line in span(node)[1:-1]]
            heads = [node for node in blocks if _is_body_of(line, node)]
            if not (around := inside[-1:] or heads[-1:]):
                return {}
            starts.add(around[0].start_byte + 1)
        source = edit.after.encode(errors="surrogateescape")
        for start in sorted(starts, reverse=True):
            source = source[:start] + _WIRE + source[start:]
        wired |= {edit.path: source.decode(errors="surrogateescape")} if starts else {}
    return wired


def _runs(block: Node) -> bool:
    """Whether it is run by the program, and not by the compiler."""
    function = next((node for node in above(block) if node.type == "function_item"), None)
    return bool(function) and not re.match(r"[^{]*?\bconst\b[^({]*\bfn\b", text_of(function)[:80])


def _is_body_of(line: int, block: Node) -> bool:
    return bool(
        block.parent and block.parent.type == "function_item" and line in span(block.parent)
    )
