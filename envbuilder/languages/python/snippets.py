"""Making tests out of the code snippets in an issue."""

import ast
import builtins
import re
import sys
import textwrap

from bugquarry.git import Tree
from envbuilder.languages.markdown import MAX_BLOCKS, code_blocks
from envbuilder.languages.protocols import Split
from envbuilder.languages.python import layout
from envbuilder.languages.python.outline import FUNCTIONS
from envbuilder.languages.python.parsing import parse
from envbuilder.languages.python.templates import render_template

MAX_UNFENCED_LINES = 80
MAX_NAMES = 100
_TAGS = ("python", "py", "python3", "pycon", "console")
_IMPORT = re.compile(r"\s*(>>> )?(import \w|from [\w.]+ import )")
_IMPORT_IN_TRACEBACK = re.compile(r'File "([^"\n]+\.py)", line \d+, in <module>')


def may_have_snippets(statement: str) -> bool:
    """Return whether an issue holds Python code, or a traceback of a failed import."""
    fenced, prose = code_blocks(statement, _TAGS)
    return bool(fenced or _find_code(prose) or _IMPORT_IN_TRACEBACK.search(statement))


def extract_snippets(statement: str, split: Split) -> list[str]:
    """Return a test file for each runnable snippet in an issue.

    The snippets are each block of code, all the blocks in a row, and an import of each changed
    module that a traceback shows failing to load.
    """
    base = split.change.base
    sources = [path for path in split.source_paths if path.endswith(".py") and path in base]
    snippets = _blocks_of_code(statement)
    if len(snippets) > 1:
        snippets.append("\n\n".join(snippets))
    snippets += _failing_imports(statement, base, sources)
    tests = [_as_test(code, base, sources) for code in dict.fromkeys(snippets)]
    return [test for test in tests if test]


def _blocks_of_code(statement: str) -> list[str]:
    fenced, prose = code_blocks(statement, _TAGS)
    blocks = []
    for block in fenced:
        code = _without_prompts(block)
        if parse(code):
            blocks.append(code)
        else:
            blocks += _find_code(code)
    blocks += _find_code(prose)
    return blocks[:MAX_BLOCKS]


def _failing_imports(statement: str, base: Tree, sources: list[str]) -> list[str]:
    files = [path.replace("\\", "/") for path in _IMPORT_IN_TRACEBACK.findall(statement)]
    imports = []
    for source in sources:
        module = layout.module_name(base, source)
        module_path = module.replace(".", "/")
        endings = (f"{module_path}.py", f"{module_path}/__init__.py")
        if any(file.endswith(endings) for file in files):
            imports.append(f"import {module}")
    return imports


def _without_prompts(block: str) -> str:
    """Return the lines that were typed, if the block is a pasted interactive session."""
    if block.startswith(">>> ") or "\n>>> " in block:
        return "\n".join(re.findall(r"(?m)^(?:>>>|\.\.\.) (.*)", block))
    return block


def _find_code(text: str) -> list[str]:
    """Return the code in a text without fences: from each import on, as many lines as parse."""
    lines = text.split("\n")
    starts = [number for number, line in enumerate(lines) if _IMPORT.match(line)]
    found = []
    taken_until = 0
    for start in starts[:MAX_BLOCKS]:
        if start < taken_until:
            continue
        for end in range(min(len(lines), start + MAX_UNFENCED_LINES), start, -1):
            code = _without_prompts(textwrap.dedent("\n".join(lines[start:end]))).strip()
            module = parse(code)
            if module and module.body and not _is_prose(module.body[-1]):
                found.append(code)
                taken_until = end
                break
    return found


def _is_prose(node: ast.stmt) -> bool:
    """Return whether a statement is text that happens to parse, as `Thanks` or `Version: 1.2`."""
    if isinstance(node, ast.Expr):
        return not isinstance(node.value, ast.Call | ast.Await)
    return isinstance(node, ast.AnnAssign) and not node.value


def _as_test(snippet: str, base: Tree, sources: list[str]) -> str | None:
    """Return a test file that runs a snippet, or None if it does not run any of the project."""
    module = parse(snippet)
    if not module:
        return None
    own_packages = _own_packages(base, sources)
    code = f"{_missing_imports(module, base, own_packages, sources)}{snippet}\n"
    imported_anywhere = re.findall(r"(?m)^\s*(?:from|import) (\w+)", code)
    if own_packages.isdisjoint(imported_anywhere) or not parse(code):
        return None
    if _is_a_test_file(module):
        return code
    if all(isinstance(node, (*FUNCTIONS, ast.ClassDef)) for node in module.body):
        return None  # It quotes the project's code, and runs none.
    lines = [repr(line) for line in code.splitlines(keepends=True)]
    imported = dict.fromkeys(re.findall(r"(?m)^(?:from|import) (\w[\w.]*)", code))
    own_modules = [name for name in imported if name.split(".")[0] in own_packages]
    return render_template("snippet.py.j2", lines=lines, modules=ascii(own_modules))


def _own_packages(base: Tree, sources: list[str]) -> set[str]:
    """Return the top-level names under which the changed projects are imported."""
    roots = {layout.project_root(base, path) for path in sources} or {""}
    names = {layout.module_name(base, path).split(".")[0] for path in sources}
    for root in roots:
        names |= {package.split("/")[0] for package in layout.packages(base, root)}
    return names


def _is_a_test_file(module: ast.Module) -> bool:
    """Return whether a snippet defines test functions, and leaves it to pytest to call them."""
    functions = [node.name for node in module.body if isinstance(node, FUNCTIONS)]
    tests = {name for name in functions if name.startswith("test")}
    used = {node.id for node in ast.walk(module) if isinstance(node, ast.Name)}
    return bool(tests) and tests.isdisjoint(used)


def _missing_imports(
    snippet: ast.Module, base: Tree, own_packages: set[str], sources: list[str]
) -> str:
    """Return imports for the modules and the project's definitions that a snippet only uses.

    If a name has several definitions, a changed file wins, and then the shortest path.
    """
    names = _unbound_names(snippet)
    if not names:
        return ""
    imports = {}
    for name in names:
        if name in own_packages or name in sys.stdlib_module_names:
            imports[name] = f"import {name}\n"
    matches = base.grep(f"^(class|def|async def) ({'|'.join(names[:MAX_NAMES])})[(:]", "*.py")
    matches.sort(key=lambda match: (match[0] not in sources, len(match[0])))
    for path, header in matches:
        name = header.rstrip("(:").split()[-1]
        module = layout.module_name(base, path)
        if module.split(".")[0] in own_packages and layout.is_product(path):
            imports.setdefault(name, f"from {module} import {name}\n")
    return "".join(imports.values())


def _unbound_names(snippet: ast.Module) -> list[str]:
    used = set()
    bound = set(dir(builtins))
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
    return sorted(used - bound)
