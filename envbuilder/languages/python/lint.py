"""What a test's syntax shows: that it skips, reads source, or mocks what the fix changed."""

import ast
import re
from collections.abc import Iterator

from bugquarry.edits import Edit, lines_of
from bugquarry.git import Tree
from envbuilder.languages.protocols import Definition
from envbuilder.languages.python import layout
from envbuilder.languages.python.outline import definitions, parse_or_raise, shown_as_code

_SKIPS = re.compile(
    r"pytest\.(mark\.)?(skip|skipif|xfail|importorskip)|unittest\.(skip\w*|SkipTest|expected\w+)"
    r"|.*\.skipTest"
)
_SHOWS_SOURCE = re.compile(r"inspect\.(getsource|getsourcelines|findsource)|dis\..*|.*\.__code__")
_READS = re.compile(r"(.*\.)?(open|read_text|read_bytes)")
_REPLACES = re.compile(r"(.*\.)?(patch(\.object|\.multiple|\.dict)?|setattr|delattr|setitem)")


def lint_test(test: str, tree: Tree, edits: list[Edit]) -> str | None:
    try:
        module = parse_or_raise(test)
    except SyntaxError as error:
        raise ValueError(f"line {error.lineno} is no valid Python: {error.msg}") from None
    names = _Names(module)
    files = "|".join(re.escape("/".join(edit.path.split("/")[-2:])) for edit in edits)
    for node in ast.walk(module):
        if isinstance(node, ast.Name | ast.Attribute):
            if _SKIPS.fullmatch(name := names.dotted(node)):
                return f"it may skip, through {name}"
            if _SHOWS_SOURCE.fullmatch(name):
                return f"it inspects source text, through {name}"
        reads = isinstance(node, ast.Call) and _READS.fullmatch(names.dotted(node.func))
        if reads and re.search(rf"\.__file__|'([\w/]*/)?({files})'", shown_as_code(node)):
            return f"it inspects source text, in {shown_as_code(node)}"
    changed = [pair for edit in edits for pair in _changed(tree, edit)]
    for target in names.replaced(module):
        if any(_is(tree, target, *pair) for pair in changed):
            return f"it mocks {target}, which the fix changes"
    return None


class _Names:
    """What the test's own names stand for: its imports, and instances of what it imports."""

    def __init__(self, module: ast.Module) -> None:
        self.meanings: dict[str, str] = {}
        for node in ast.walk(module):
            if isinstance(node, ast.Import | ast.ImportFrom):
                source = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
                self.meanings |= {a.asname or a.name: source + a.name for a in node.names}
        for node in ast.walk(module):
            match node:
                case ast.Assign([ast.Name(name)], ast.Call(made)) if name not in self.meanings:
                    self.meanings[name] = self.dotted(made)

    def dotted(self, node: ast.expr) -> str:
        match node:
            case ast.Name(name):
                return self.meanings.get(name, name)
            case ast.Attribute(value, name):
                return f"{self.dotted(value)}.{name}"
            case ast.Constant(str(text)):
                return text
        return "?"

    def replaced(self, module: ast.Module) -> Iterator[str]:
        for node in ast.walk(module):
            match node:
                case ast.Attribute(ctx=ast.Store()):
                    yield self.dotted(node)
                case ast.Subscript(table, key, ast.Store()) if self.dotted(table) == "sys.modules":
                    yield self.dotted(key)
                case ast.Call(how, [first, *rest]) if _REPLACES.fullmatch(self.dotted(how)):
                    target = self.dotted(first)
                    given = [k for each in rest[:1] for k in getattr(each, "keys", [each]) if k]
                    if target == "sys.modules":
                        yield from map(self.dotted, given)
                    elif self.dotted(how).endswith(".multiple"):
                        yield from (f"{target}.{keyword.arg}" for keyword in node.keywords)
                    elif isinstance(first, ast.Constant):
                        yield target
                    else:
                        yield from (f"{target}.{self.dotted(name)}" for name in given)


def _changed(tree: Tree, edit: Edit) -> Iterator[tuple[str, Definition | None]]:
    """The file's module, with `None` for the module itself."""
    if edit.path.endswith(".py"):
        module = layout.module_name(tree, edit.path)
        yield module, None
        for text, lines in ((edit.before, edit.removed), (edit.after, edit.added)):
            for each in definitions(tree, edit.path, text):
                head = lines_of(text)[each.lines.start] if each.lines else ""
                is_property = re.match(r"\s*@[\w.]*(property|setter)", head)
                is_data = each.kind == "import" or (each.kind == "value" and each.owner)
                if not (is_data or is_property) and not lines.isdisjoint(each.lines):
                    yield module, each


def _is(tree: Tree, target: str, module: str, changed: Definition | None) -> bool:
    if not changed:
        return target == module
    *above, name = target.split(".")
    if name != changed.name or above[:1] != module.split(".")[:1]:
        return False
    if changed.owner or ".".join(above) == module:
        return changed.owner in ("", above[-1])
    files = tuple("/".join(["", *above]) + ending for ending in (".py", "/__init__.py"))
    return any(
        (each.name, each.kind) == (name, "import") and each.lines
        for path in tree.paths
        if f"/{path}".endswith(files)
        for each in definitions(tree, path, tree.read(path))
    )
