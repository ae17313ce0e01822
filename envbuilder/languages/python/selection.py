"""Selecting the tests to run for a fix, and those to run as an environment's smoke test."""

import math

from bugquarry.git import Tree
from bugquarry.paths import folders_above, join
from bugquarry.settings import Settings
from envbuilder.languages.protocols import PlacedTest, Split
from envbuilder.languages.python import conventions, django_command, doctests, layout, search
from envbuilder.languages.python.in_image.driver import STEERING
from envbuilder.languages.python.in_image.in_pytest import configs
from envbuilder.languages.python.templates import render_template
from envbuilder.languages.python.touched import touched_tests
from envbuilder.runner.in_image.ids import encode_id
from envbuilder.runner.spec import (
    CHANGED_FILE_BUDGETS,
    SMOKE_TESTS,
    Suite,
    TestSpec,
    budget_in_tests,
)

MAX_RELATED_FILES = 5
_MAX_NEARBY_SMOKE_FILES = 4
_MAX_SAMPLED_SMOKE_FILES = 8


def select_tests(split: Split, settings: Settings) -> TestSpec:
    """Return the test spec for the test files that a fix changed, and those of its modules."""
    base = split.change.base
    fix = split.change.fix
    files = [path for path in split.test_paths if path in fix]
    changed = [path for path in files if path in split.halves or search.holds_tests(fix, path)]
    renamed = {path: split.change.renames[path] for path in changed if path in split.change.renames}
    touched = []
    for path in changed:
        touched += _touched_in(split, path, base.read(renamed.get(path, path)))
    if not changed:
        changed = search.files_using(fix, split.test_paths)[:MAX_RELATED_FILES]
    related = search.related_files(fix, split.source_paths)
    related = [path for path in related if path not in changed][:MAX_RELATED_FILES]
    budget = budget_in_tests(settings)
    budgets = dict.fromkeys(changed, CHANGED_FILE_BUDGETS * budget)
    for path in related:
        budgets[path] = budget / len(related)
    return TestSpec(
        base_commit=base.commit,
        hidden=[path for path in related if not layout.has_test_name(path)],
        spared=[path for path in split.source_paths if STEERING.search(path)],
        configs=_config_texts(fix, changed + related),
        suites=_suites(fix, changed + related),
        test_timeout=settings.test_timeout,
        changed=[encode_id(path) for path in changed],
        touched=[encode_id(name) for name in touched],
        renamed=renamed,
        budgets=budgets,
    )


def _touched_in(split: Split, path: str, before: str) -> list[str]:
    fix = split.change.fix
    if path in split.halves:
        return [f"{path}::{name}" for name in doctests.changed_doctests(before, fix.read(path))]
    if not path.endswith(".py"):
        return [path]
    return touched_tests(path, before, fix.read(path), conventions.for_file(fix, path).functions)


def smoke_tests(split: Split, settings: Settings) -> list[TestSpec]:
    """Return a test spec for the tests near the fix, and one for a sample of all the others.

    For a project with no tests that can load, return one that only imports the changed modules.
    """
    base = split.change.base
    paths = [*split.test_paths, *split.source_paths]
    roots = {layout.project_root(base, path) for path in paths if path.endswith(".py")}
    test_files = search.all_test_files(base)
    if roots:
        test_files = [path for path in test_files if layout.project_root(base, path) in roots]
    nearby = [path for path in split.test_paths if path in test_files]
    nearby += search.related_files(base, split.source_paths)
    nearby = list(dict.fromkeys(nearby))[:_MAX_NEARBY_SMOKE_FILES]
    others = [path for path in test_files if path not in nearby]
    stride = max(1, len(others) // _MAX_SAMPLED_SMOKE_FILES)
    sampled = others[::stride][:_MAX_SAMPLED_SMOKE_FILES]
    usable = [path for path in nearby + sampled if search.can_load(base, path)]
    if not any(search.holds_tests(base, path) for path in usable):
        return [_import_test(split, roots, settings)]
    return [_smoke_test(base, files, settings) for files in (nearby, sampled) if files]


def place_test(split: Split, text: str) -> PlacedTest:
    """Return a synthesized test as a new file at the root of the project that the fix changed."""
    fix = split.change.fix
    modules = [
        path for path in split.source_paths if path.endswith(".py") and layout.is_product(path)
    ]
    changed_files = modules or split.source_paths
    path = join(layout.project_root(fix, changed_files[0]), f"test_issue_{fix.commit[:8]}.py")
    return PlacedTest(path, encode_id(path), {path: text})


def _smoke_test(base: Tree, files: list[str], settings: Settings) -> TestSpec:
    return TestSpec(
        base_commit=base.commit,
        suites=_suites(base, files),
        test_timeout=settings.test_timeout,
        per_file=math.ceil(SMOKE_TESTS / len(files)),
        budgets=dict.fromkeys(files, budget_in_tests(settings) / len(files)),
    )


def _import_test(split: Split, roots: set[str], settings: Settings) -> TestSpec:
    """Return a test spec that imports the changed modules, or else the projects' packages."""
    base = split.change.base
    sources = [path for path in split.source_paths if path.endswith(".py") and path in base]
    modules = [layout.module_name(base, path) for path in sources if path != "setup.py"]
    if not modules:
        for root in sorted(roots):
            modules += [package.replace("/", ".") for package in layout.packages(base, root)]
    return TestSpec(
        base_commit=base.commit,
        test_patch=render_template("imports.patch.j2", modules=ascii(modules)),
        suites=[_suite(base, min(roots, default=""), "bugquarry_test.py")],
        test_timeout=settings.test_timeout,
    )


def _config_texts(tree: Tree, files: list[str]) -> dict[str, str | None]:
    """Return the text of each file that may configure pytest for these, or None if it is absent."""
    folders = sorted({folder for file in files for folder in folders_above(file)})
    texts: dict[str, str | None] = {}
    for folder in folders:
        for name in configs.NAMES:
            path = join(folder, name)
            data = tree.read_bytes(path)
            texts[path] = None if data is None else data.decode(errors="replace")
    return texts


def _suites(tree: Tree, files: list[str]) -> list[Suite]:
    """Return the files as one suite for each project, or for each test command of Django's."""
    suites: dict[tuple[str, ...], Suite] = {}
    for file in files:
        suite = _suite(tree, layout.project_root(tree, file), file)
        key = (suite.folder, *suite.command)
        earlier = suites[key].files if key in suites else []
        suites[key] = suite.but(files=[*earlier, file])
    return list(suites.values())


def _suite(tree: Tree, root: str, file: str) -> Suite:
    command = django_command.command_for(tree, root, file)
    if command:
        return Suite(folder=command.folder, files=[file], command=command.words)
    return Suite(folder=root, files=[file])
