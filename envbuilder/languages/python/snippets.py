"""Tests out of the code that an issue quotes."""

import ast
import builtins
import re
import sys
import textwrap
from collections.abc import Iterator

from bugquarry.git import Tree
from bugquarry.templates import render
from envbuilder.languages.markdown import MAX_BLOCKS, code_blocks
from envbuilder.languages.protocols import Split
from envbuilder.languages.python import layout
from envbuilder.languages.python.outline import FUNCTIONS, parse

MAX_UNFENCED_LINES = 80
MAX_NAMES = 100
_TAGS = ("python", "py", "python3", "pycon", "console")
_IMPORT = re.compile(r"\s*(>>> )?(import \w|from [\w.]+ import )")
_LOADING = re.compile(r'File "([^"\n]+\.py)", line \d+, in <module>')


def may_have_snippets(statement: str) -> bool:
    fenced, outside = code_blocks(statement, _TAGS)
    return bool(fenced or any(_unfenced(outside)) or _LOADING.search(statement))


def extract_snippets(statement: str, split: Split) -> list[str]:
    """Each block, and all of them in a row; then the import that a traceback shows to fail."""
    fenced, outside = code_blocks(statement, _TAGS)
    blocks: list[str] = []
    for code in map(_without_prompts, fenced):
        blocks += [code] if parse(code) else _unfenced(code)
    blocks = [*blocks, *_unfenced(outside)][:MAX_BLOCKS]
    if len(blocks) > 1:
        blocks.append("\n\n".join(blocks))
    base = split.change.base
    sources = [path for path in split.source_paths if path.endswith(".py") and path in base]
    loading = [path.replace("\\", "/") for path in _LOADING.findall(statement)]
    for module in (layout.module_name(base, path) for path in sources):
        endings = tuple(module.replace(".", "/") + end for end in (".py", "/__init__.py"))
        blocks += [f"import {module}"] if any(path.endswith(endings) for path in loading) else []
    tests = (_as_test(code, base, sources) for code in dict.fromkeys(blocks))
    return [test for test in tests if test]


def _without_prompts(block: str) -> str:
    """Of a pasted session, what was typed."""
    typed = re.findall(r"(?m)^(?:>>>|\.\.\.) (.*)", block)
    return "\n".join(typed) if block.startswith(">>> ") or "\n>>> " in block else block


def _unfenced(text: str) -> Iterator[str]:
    """From an import on, as many lines as still make a program."""
    lines, at = text.split("\n"), 0
    starts = [number for number, line in enumerate(lines) if _IMPORT.match(line)]
    for start in (start for start in starts[:MAX_BLOCKS] if start >= at):
        for end in range(min(len(lines), start + MAX_UNFENCED_LINES), start, -1):
            code = _without_prompts(textwrap.dedent("\n".join(lines[start:end]))).strip()
            if (module := parse(code)) and module.body and not _is_prose(module.body[-1]):
                at = end
                yield code
                break


def _is_prose(node: ast.stmt) -> bool:
    """`Thanks`, and `Version: 1.2`, are Python too."""
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Call | ast.Await)
    return isinstance(node, ast.AnnAssign) and not node.value


def _as_test(code: str, base: Tree, sources: list[str]) -> str | None:
    """It must use the project."""
    if not (module := parse(code)):
        return None
    roots = {layout.project_root(base, path) for path in sources} or {""}
    own = {layout.module_name(base, path).split(".")[0] for path in sources}
    own |= {name.split("/")[0] for root in roots for name in layout.packages(base, root)}
    code = f"{_imports_taken_for_granted(module, base, own, sources)}{code}\n"
    if own.isdisjoint(re.findall(r"(?m)^\s*(?:from|import) (\w+)", code)) or not parse(code):
        return None
    tests = {n.name for n in module.body if isinstance(n, FUNCTIONS) and n.name[:4] == "test"}
    if tests and not any(isinstance(n, ast.Name) and n.id in tests for n in ast.walk(module)):
        return code
    if all(isinstance(node, (*FUNCTIONS, ast.ClassDef)) for node in module.body):
        return None  # It quotes the project's code, and runs none.
    lines = [repr(line) for line in code.splitlines(keepends=True)]
    imported = re.findall(r"(?m)^(?:from|import) (\w[\w.]*)", code)
    modules = [name for name in dict.fromkeys(imported) if name.split(".")[0] in own]
    return render(
        "envbuilder.languages.python", "snippet.py.j2", lines=lines, modules=ascii(modules)
    )


def _imports_taken_for_granted(
    snippet: ast.Module, base: Tree, packages: set[str], sources: list[str]
) -> str:
    """Of the names that it never binds: modules, and what the project defines."""
    used, bound = set(), set(dir(builtins))
    for node in ast.walk(snippet):
        match node:
            case ast.Name(name, ast.Load()):
                used.add(name)
            case ast.alias(name, alias):
                bound.add(alias or name.split(".")[0])
            case ast.Name(name) | ast.arg(name):
                bound.add(name)
            case _:
                bound.add(getattr(node, "name", ""))
    lacking = sorted(used - bound)
    modules = [name for name in lacking if name in packages or name in sys.stdlib_module_names]
    lines = {name: f"import {name}\n" for name in modules}
    wanted = "|".join(lacking[:MAX_NAMES])
    found = base.grep(f"^(class|def|async def) ({wanted})[(:]", "*.py") if wanted else []
    for path, head in sorted(found, key=lambda pair: (pair[0] not in sources, len(pair[0]))):
        name, module = head[:-1].split()[-1], layout.module_name(base, path)
        if module.split(".")[0] in packages and layout.is_product(path):
            lines.setdefault(name, f"from {module} import {name}\n")
    return "".join(lines.values())
