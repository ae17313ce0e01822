"""Linting a synthesized test: it must not skip, read source code, or mock what the fix changed."""

import ast
import re
from collections.abc import Iterator
from typing import NamedTuple

from bugquarry.edits import Edit, lines_of
from bugquarry.git import Tree
from envbuilder.languages.protocols import Definition
from envbuilder.languages.python import layout
from envbuilder.languages.python.outline import definitions, unparse
from envbuilder.languages.python.parsing import parse_or_raise

_SKIPS = re.compile(
    r"pytest\.(mark\.)?(skip|skipif|xfail|importorskip)|unittest\.(skip\w*|SkipTest|expected\w+)"
    r"|.*\.skipTest"
)
_SHOWS_SOURCE = re.compile(r"inspect\.(getsource|getsourcelines|findsource)|dis\..*|.*\.__code__")
_READS_A_FILE = re.compile(r"(.*\.)?(open|read_text|read_bytes)")
_MOCKS = re.compile(r"(.*\.)?(patch(\.object|\.multiple|\.dict)?|setattr|delattr|setitem)")
_PROPERTY = re.compile(r"\s*@[\w.]*(property|setter)")


class _ChangedModule(NamedTuple):
    name: str
    definitions: list[Definition]
    """Those of its definitions that the fix changed."""


def lint_test(test: str, tree: Tree, edits: list[Edit]) -> str | None:
    """Return why a test is not acceptable, or None. Raise `ValueError` if it cannot be parsed."""
    try:
        module = parse_or_raise(test)
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno} is no valid Python: {error.msg}") from None
    names = _NameResolver(module)
    return _find_forbidden_use(module, names, edits) or _find_mock(module, names, tree, edits)


class _NameResolver:
    """Knows what a test's own names stand for: its imports, and instances of what it imports."""

    def __init__(self, module: ast.Module) -> None:
        self._full_names: dict[str, str] = {}
        for node in ast.walk(module):
            if isinstance(node, ast.Import):
                self._add_imports(node.names, prefix="")
            elif isinstance(node, ast.ImportFrom):
                self._add_imports(node.names, prefix=f"{node.module}.")
        for node in ast.walk(module):
            match node:
                case ast.Assign([ast.Name(name)], ast.Call(constructor)):
                    self._full_names.setdefault(name, self.resolve(constructor))

    def resolve(self, node: ast.expr) -> str:
        """Return the full dotted name that an expression refers to. An unknown part is `?`."""
        match node:
            case ast.Name(name):
                return self._full_names.get(name, name)
            case ast.Attribute(value, name):
                return f"{self.resolve(value)}.{name}"
            case ast.Constant(str(text)):
                return text
        return "?"

    def _add_imports(self, aliases: list[ast.alias], prefix: str) -> None:
        for alias in aliases:
            self._full_names[alias.asname or alias.name] = prefix + alias.name


def _find_forbidden_use(module: ast.Module, names: _NameResolver, edits: list[Edit]) -> str | None:
    """Return how the test skips or reads source code, if it does."""
    changed_files = "|".join(re.escape("/".join(edit.path.split("/")[-2:])) for edit in edits)
    source_path = re.compile(rf"\.__file__|'([\w/]*/)?({changed_files})'")
    for node in ast.walk(module):
        if isinstance(node, ast.Name | ast.Attribute):
            name = names.resolve(node)
            if _SKIPS.fullmatch(name):
                return f"it may skip, through {name}"
            if _SHOWS_SOURCE.fullmatch(name):
                return f"it inspects source text, through {name}"
        elif isinstance(node, ast.Call) and _READS_A_FILE.fullmatch(names.resolve(node.func)):
            call = unparse(node)
            if source_path.search(call):
                return f"it inspects source text, in {call}"
    return None


def _find_mock(
    module: ast.Module, names: _NameResolver, tree: Tree, edits: list[Edit]
) -> str | None:
    """Return which changed module or definition the test mocks, if any."""
    changed = [_changed_module(tree, edit) for edit in edits if edit.path.endswith(".py")]
    for target in _mocked_names(module, names):
        if any(_refers_to_a_change(tree, target, each) for each in changed):
            return f"it mocks {target}, which the fix changes"
    return None


def _mocked_names(module: ast.Module, names: _NameResolver) -> Iterator[str]:
    """Yield the full name of everything that the test replaces, by assignment or by a call."""
    for node in ast.walk(module):
        match node:
            case ast.Attribute(ctx=ast.Store()):
                yield names.resolve(node)
            case ast.Subscript(table, key, ast.Store()) if names.resolve(table) == "sys.modules":
                yield names.resolve(key)
            case ast.Call(function, [_, *_]) if _MOCKS.fullmatch(names.resolve(function)):
                yield from _mocked_by_call(node, names)


def _mocked_by_call(call: ast.Call, names: _NameResolver) -> list[str]:
    target = names.resolve(call.args[0])
    members = []
    match call.args:
        case [_, ast.Dict(keys), *_]:
            members = [names.resolve(key) for key in keys if key]
        case [_, member, *_]:
            members = [names.resolve(member)]
    if target == "sys.modules":
        return members
    if names.resolve(call.func).endswith(".multiple"):
        return [f"{target}.{keyword.arg}" for keyword in call.keywords]
    if isinstance(call.args[0], ast.Constant):
        return [target]
    return [f"{target}.{member}" for member in members]


def _changed_module(tree: Tree, edit: Edit) -> _ChangedModule:
    changed = []
    for text, lines in ((edit.before, edit.removed), (edit.after, edit.added)):
        for definition in definitions(tree, edit.path, text):
            if not lines.isdisjoint(definition.lines) and not _may_be_replaced(definition, text):
                changed.append(definition)
    return _ChangedModule(layout.module_name(tree, edit.path), changed)


def _may_be_replaced(definition: Definition, text: str) -> bool:
    """Return whether this is an import, an attribute or a property, which a test may set."""
    if definition.kind == "import":
        return True
    if definition.kind == "value" and definition.owner:
        return True
    first_line = lines_of(text)[definition.lines.start]
    return bool(_PROPERTY.match(first_line))


def _refers_to_a_change(tree: Tree, target: str, module: _ChangedModule) -> bool:
    if target == module.name:
        return True
    return any(_refers_to(tree, target, module.name, each) for each in module.definitions)


def _refers_to(tree: Tree, target: str, module: str, definition: Definition) -> bool:
    """Return whether a dotted name means this definition, in its module or imported elsewhere."""
    *parents, name = target.split(".")
    if name != definition.name or parents[:1] != module.split(".")[:1]:
        return False
    if definition.owner:
        return definition.owner == parents[-1]
    return ".".join(parents) == module or _imports_name(tree, "/".join(parents), name)


def _imports_name(tree: Tree, module_path: str, name: str) -> bool:
    """Return whether a module of the repository has an import statement for this name."""
    endings = (f"/{module_path}.py", f"/{module_path}/__init__.py")
    for path in tree.paths:
        if f"/{path}".endswith(endings):
            for definition in definitions(tree, path, tree.read(path)):
                if definition.name == name and definition.kind == "import" and definition.lines:
                    return True
    return False
