"""Which tests to run for a fix, and which as an environment's smoke test."""

import ast
import math
import re
from collections.abc import Iterator
from pathlib import PurePosixPath

from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from bugquarry.settings import Settings
from bugquarry.templates import render
from envbuilder.languages.protocols import PlacedTest, Split
from envbuilder.languages.python import layout
from envbuilder.languages.python.in_image import configs
from envbuilder.languages.python.in_image.driver import STEERING
from envbuilder.languages.python.outline import FUNCTIONS, parse
from envbuilder.runner.in_image.runner import encode_id
from envbuilder.runner.spec import (
    CHANGED_FILE_BUDGETS,
    SMOKE_TESTS,
    Suite,
    TestSpec,
    budget_in_tests,
)

MAX_RELATED_FILES = 5


def select_tests(split: Split, settings: Settings) -> TestSpec:
    base, fix = split.change.base, split.change.fix
    changed = [path for path in split.test_paths if path in fix and _holds_tests(fix, path)]
    former = {path: split.change.renames.get(path, path) for path in changed}
    touched = [name for p in changed for name in _touched(p, base.read(former[p]), fix.read(p))]
    changed = changed or _users(fix, split.test_paths)[:MAX_RELATED_FILES]
    related = [path for path in _related(fix, split.source_paths) if path not in changed]
    related = related[:MAX_RELATED_FILES]
    budget = budget_in_tests(settings)
    budgets = dict.fromkeys(changed, CHANGED_FILE_BUDGETS * budget)
    return TestSpec(
        base_commit=base.commit,
        spared=list(filter(STEERING.search, split.source_paths)),
        configs=_configs(fix, changed + related),
        suites=_suites(fix, changed + related),
        test_timeout=settings.test_timeout,
        changed=list(map(encode_id, changed)),
        touched=list(map(encode_id, touched)),
        renamed={new: old for new, old in former.items() if new != old},
        budgets=budgets | {path: budget / len(related) for path in related},
    )


def smoke_tests(split: Split, settings: Settings) -> list[TestSpec]:
    """Tests near the fix, then some from all over. With no tests, the changed modules import."""
    base = split.change.base
    paths = [*split.test_paths, *split.source_paths]
    roots = {layout.project_root(base, path) for path in paths if path.endswith(".py")}
    everywhere = [
        p for p in _test_modules(base) if not roots or layout.project_root(base, p) in roots
    ]
    near = [path for path in split.test_paths if path in everywhere]
    near = list(dict.fromkeys(near + _related(base, split.source_paths)))[:4]
    others = [path for path in everywhere if path not in near]
    spread = others[:: max(1, len(others) // 8)][:8]
    test_spec = TestSpec(base_commit=base.commit, suites=[], test_timeout=settings.test_timeout)
    jobs = [
        test_spec.but(
            suites=_suites(base, files),
            per_file=math.ceil(SMOKE_TESTS / len(files)),
            budgets=dict.fromkeys(files, budget_in_tests(settings) / len(files)),
        )
        for files in (near, spread)
        if files
    ]
    if any(_holds_tests(base, path) for path in near + spread):
        return jobs
    sources = [path for path in split.source_paths if path.endswith(".py") and path in base]
    modules = [layout.module_name(base, path) for path in sources if path != "setup.py"]
    modules = modules or [
        p.replace("/", ".") for root in roots for p in layout.packages(base, root)
    ]
    patch = render("envbuilder.languages.python", "imports.patch.j2", modules=ascii(modules))
    return [test_spec.but(test_patch=patch, suites=[Suite(folder="", files=["bugquarry_test.py"])])]


def place_test(split: Split, text: str) -> PlacedTest:
    fix = split.change.fix
    code = sorted(
        split.source_paths, key=lambda p: not (p.endswith(".py") and layout.is_product(p))
    )
    path = join(layout.project_root(fix, code[0]), f"test_issue_{fix.commit[:8]}.py")
    return PlacedTest(path, encode_id(path), {path: text})


def _touched(path: str, before: str, after: str) -> list[str]:
    """The file's new and changed tests, and those that use a changed helper, fixture or table.

    A file that we cannot parse counts whole.
    """
    old, new = parse(before), parse(after)
    if old is None or new is None:
        return [path]
    was = dict(_module_level(old))
    now = dict(_module_level(new))
    helpers = {name for name in was.keys() & now.keys() if was[name] != now[name]}
    known = dict(_definitions(old, path))
    return [
        name
        for name, code in _definitions(new, path)
        if known.get(name) != code or helpers & set(re.findall(r"(?:id|arg)='(\w+)'", code))
    ]


def _module_level(module: ast.Module) -> Iterator[tuple[str, str]]:
    """Yield the name and the code of each function and each assigned value."""
    for node in module.body:
        if isinstance(node, FUNCTIONS):
            yield node.name, ast.dump(node)
        elif isinstance(node, ast.Assign | ast.AnnAssign):
            for part in ast.walk(node):
                if isinstance(part, ast.Name) and isinstance(part.ctx, ast.Store):
                    yield part.id, ast.dump(node)


def _definitions(scope: ast.Module | ast.ClassDef, name: str) -> Iterator[tuple[str, str]]:
    for node in scope.body:
        if isinstance(node, ast.ClassDef):
            yield f"{name}::{node.name}", ""
            yield from _definitions(node, f"{name}::{node.name}")
        elif isinstance(node, FUNCTIONS) and "test" in node.name:
            yield f"{name}::{node.name}", ast.dump(node)


def _holds_tests(tree: Tree, path: str) -> bool:
    if not path.endswith(".py") or path.endswith("conftest.py"):
        return False
    sign = r"(?m)^\s*(async +)?def test" + (r"|^class " if layout.is_test_module(path) else "")
    return bool(re.search(sign, tree.read(path)))


def _test_modules(tree: Tree) -> list[str]:
    return [p for p in tree.paths if layout.is_test_module(p) and layout.is_test(p, tree)]


def _users(tree: Tree, supports: list[str]) -> list[str]:
    """Tests that name a changed fixture or data file, or lie under a changed conftest."""
    names = [PurePosixPath(path).stem for path in supports if not path.endswith("__init__.py")]
    naming = _mentioning(tree, [name for name in names[:50] if name != "conftest"])
    folders = [folders_above(path)[0] for path in supports if path.endswith("conftest.py")]
    modules = _test_modules(tree)
    under = [path for path in modules if set(folders) & set(folders_above(path))]
    return list(dict.fromkeys([path for path in modules if path in naming] + under))


def _related(tree: Tree, sources: list[str]) -> list[str]:
    """Tests of the changed modules: those named after one, then those that import one."""
    modules = [layout.module_name(tree, path) for path in sources if path.endswith(".py")][:50]
    stems = {module.rpartition(".")[2].lstrip("_") for module in modules}
    imports = [f"{keyword} {module}" for module in modules for keyword in ("from", "import")]
    importing = _mentioning(tree, imports + [m for m in modules if "." in m])

    def merit(path: str) -> tuple[bool, bool, int]:
        subject = re.sub(r"^test_|_tests?$", "", PurePosixPath(path).stem)
        nearness = max((len(set(path.split("/")) & set(s.split("/"))) for s in sources), default=0)
        return subject in stems, path in importing, nearness

    ranked = sorted(_test_modules(tree), key=merit, reverse=True)
    return [path for path in ranked if any(merit(path)[:2])]


def _mentioning(tree: Tree, phrases: list[str]) -> set[str]:
    plain = [phrase for phrase in phrases if re.fullmatch(r"[\w. -]+", phrase)]
    pattern = f"({'|'.join(plain).replace('.', '[.]')})([^[:alnum:]_]|$)"
    return {path for path, _ in tree.grep(pattern, "*test*.py")} if plain else set()


def _configs(tree: Tree, files: list[str]) -> dict[str, str | None]:
    folders = sorted({folder for file in files for folder in folders_above(file)})
    paths = (join(folder, name) for folder in folders for name in configs.NAMES)
    found = {path: tree.read_bytes(path) for path in paths}
    return {path: None if d is None else d.decode(errors="replace") for path, d in found.items()}


def _suites(tree: Tree, files: list[str]) -> list[Suite]:
    by_root: dict[str, list[str]] = {}
    for file in files:
        by_root.setdefault(layout.project_root(tree, file), []).append(file)
    return [Suite(folder=root, files=members) for root, members in by_root.items()]
