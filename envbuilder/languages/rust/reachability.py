"""Probes that show whether a test reaches the code that a fix changed.

A probe is a statement that ends the process. A test that still passes has not run the block.
"""

import re

from tree_sitter import Node

from bugquarry.edits import Edit, lines_of
from envbuilder.languages.rust.in_image.syntax import ancestors, text_of
from envbuilder.languages.rust.symbols import line_range, nodes_of

_PROBE = b" if true { extern crate std as wire; wire::process::exit(97) };"
_NO_CODE = re.compile(r"\s*+(//.*|(pub )?use .*|[{}(),;\s]*+)\s*+")
_CONST_FUNCTION = re.compile(r"[^{]*?\bconst\b[^({]*\bfn\b")


def reachability_probes(edits: list[Edit], failure: str) -> dict[str, str]:
    """Return the fixed files, with a probe at the start of each block that has a changed line.

    Return none if some change can have no probe, as a change to a type or a constant cannot.
    """
    probed_files = {}
    for edit in edits:
        if not edit.path.endswith(".rs"):
            continue
        blocks = _blocks_to_probe(edit)
        if blocks is None:
            return {}
        if blocks:
            probed_files[edit.path] = _with_probes(edit.after, blocks)
    return probed_files


def _blocks_to_probe(edit: Edit) -> list[Node] | None:
    """Return the innermost block around each change to code, or `None` if a change has none."""
    blocks = [node for node in nodes_of(edit.after) if _is_runtime_block(node)]
    old_lines = lines_of(edit.before)
    new_lines = lines_of(edit.after)
    added = {line for line in edit.added if _is_code(new_lines[line])}
    chosen = []
    for hunk in edit.hunks:
        removed = [line for line in hunk.old if _is_code(old_lines[line])]
        if len(removed) <= len(added.intersection(hunk.new)):
            continue  # The added lines stand for the removed ones.
        neighbours = {hunk.new.start - 1, hunk.new.stop}
        enclosing = [block for block in blocks if neighbours.issubset(line_range(block))]
        if enclosing:
            chosen.append(enclosing[-1])
        elif added.isdisjoint(hunk.new):
            return None
    for line in added:
        enclosing = [block for block in blocks if line in line_range(block)[1:-1]]
        if not enclosing:  # It may be a signature, or a function on one line.
            enclosing = [block for block in blocks if _is_body_of_function_at(block, line)]
        if not enclosing:
            return None
        chosen.append(enclosing[-1])
    return chosen


def _with_probes(text: str, blocks: list[Node]) -> str:
    source = text.encode(errors="surrogateescape")
    for after_brace in sorted({block.start_byte + 1 for block in blocks}, reverse=True):
        source = source[:after_brace] + _PROBE + source[after_brace:]
    return source.decode(errors="surrogateescape")


def _is_code(line: str) -> bool:
    return not _NO_CODE.fullmatch(line)


def _is_runtime_block(node: Node) -> bool:
    """Return whether a node is a block that the program runs, and not the compiler."""
    if node.type != "block":
        return False
    for ancestor in ancestors(node):
        if ancestor.type == "function_item":
            return not _CONST_FUNCTION.match(text_of(ancestor)[:80])
    return False


def _is_body_of_function_at(block: Node, line: int) -> bool:
    function = block.parent
    if function is None or function.type != "function_item":
        return False
    return line in line_range(function)
