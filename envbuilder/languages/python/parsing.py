"""Parsing Python source of any version."""

import ast
import threading
import warnings

from envbuilder.languages.python import new_syntax

_PARSING = threading.Lock()
"""Threads share the warning filters, and in early releases of 3.11 the parser's depth counter."""


def parse_or_raise(source: str, *, to_run: bool = False) -> ast.Module:
    """Return the source's tree, or raise `SyntaxError`.

    Syntax that is newer than this interpreter is accepted, unless `to_run` asks for a tree that
    `ast.unparse` can turn back into the same program.
    """
    source = source.removeprefix("\ufeff")
    try:
        with _PARSING, warnings.catch_warnings(action="ignore"):
            try:
                module = ast.parse(source)
            except SyntaxError:
                if to_run:
                    raise
                module = new_syntax.parse(source)
        ast.dump(module)  # Fails here, and not later, if an expression is too deep to compare.
    except (ValueError, RecursionError, MemoryError) as error:
        raise SyntaxError(str(error)) from None
    return module


def parse(source: str, *, to_run: bool = False) -> ast.Module | None:
    """Return the source's tree as `parse_or_raise` does, or None if it is invalid."""
    try:
        return parse_or_raise(source, to_run=to_run)
    except SyntaxError:
        return None
