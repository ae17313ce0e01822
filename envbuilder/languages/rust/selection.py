"""Selecting the Cargo targets and tests to run for a fix, and the `cfg` options that they need."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from bugquarry.git import Tree
from bugquarry.patches import Change
from bugquarry.settings import Settings
from envbuilder.languages.protocols import Split
from envbuilder.languages.rust import cargo, layout
from envbuilder.languages.rust.cargo import Package, Target
from envbuilder.languages.rust.data_readers import targets_reading, tests_reading
from envbuilder.languages.rust.file_tests import common_items, test_code, tests_in
from envbuilder.languages.rust.image_cfg import options_to_compile
from envbuilder.languages.rust.in_image.cfg import CfgOptions
from envbuilder.languages.rust.in_image.doc_examples import doctests_in
from envbuilder.languages.rust.in_image.doctests import doctest_name
from envbuilder.languages.rust.in_image.item import Item, ItemChain, attributes_of
from envbuilder.languages.rust.layout import RustModule
from envbuilder.languages.rust.splitting import must_be_spared
from envbuilder.runner.in_image.ids import encode_id
from envbuilder.runner.spec import (
    CHANGED_FILE_BUDGETS,
    SMOKE_TESTS,
    Suite,
    TestSpec,
    budget_in_tests,
)

MAX_RELATED_TARGETS = 3
MAX_SMOKE_TARGETS = 3


@dataclass
class TargetSelection:
    """What to run for a fix. A label names a target, and a test's name starts with its label."""

    workspace: str | None = None
    packages: dict[str, Package] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    """Labels of the targets whose tests changed."""
    touched: list[str] = field(default_factory=list)
    """Names of the tests that the fix added or changed."""
    related: list[str] = field(default_factory=list)
    """Names under which the tests of the changed code lie."""
    excluded: list[str] = field(default_factory=list)
    """Names of the tests and modules that exist only with the fix's own code."""
    renamed: dict[str, str] = field(default_factory=dict)
    """The former label of each target whose root file moved."""
    cfg_options: dict[str, CfgOptions] = field(default_factory=dict)
    """For each package, the options that its changed tests need on or off."""

    def add_package_of(self, tree: Tree, path: str) -> Package | None:
        """Add and return a file's package, unless it lies outside the first package's workspace."""
        package = layout.owning_package(tree, path)
        if not package:
            return None
        workspace = cargo.workspace_of(tree, package)
        if self.workspace not in (None, workspace):
            return None
        self.workspace = workspace
        return self.packages.setdefault(package.name, package)

    def enable(self, target: Target, attributes: list[str]) -> bool:
        """Add the options that an item needs. Return False if it is never compiled on Linux.

        Where two items need opposite values, the earlier one wins.
        """
        options = options_to_compile(attributes, self.packages[target.package])
        if options is None:
            return False
        options.update(self.cfg_options.get(target.package, {}))
        options.update({f'feature="{name}"': True for name in target.required_features})
        self.cfg_options[target.package] = options
        return True

    def tested_packages(self) -> list[Package]:
        """Return the packages that have a test to run or, if none has, all that the fix touches."""
        names = {_package_name(name) for name in self.changed + self.related}
        return [package for name, package in self.packages.items() if name in names or not names]

    def changed_root_files(self, tree: Tree) -> list[str]:
        """Return the root file of each integration test whose code or data changed."""
        return [
            target.root_file
            for package in self.packages.values()
            for target in cargo.targets(tree, package)
            if target.kind == "test" and target.label in self.changed
        ]

    def suites(self, labels: list[str]) -> list[Suite]:
        """Return these targets, grouped by their package's folder."""
        by_folder: dict[str, list[str]] = {}
        for label in _unique(labels):
            folder = self.packages[_package_name(label)].folder
            by_folder.setdefault(folder, []).append(label)
        return [Suite(folder=folder, files=files) for folder, files in by_folder.items()]


def select_targets(split: Split) -> TargetSelection:
    """Return the targets and tests that a fix changed, and those that test the code it changed."""
    change = split.change
    selection = TargetSelection()
    data_files = []
    # Source files go first, so that they decide the workspace.
    for path in sorted(split.test_paths, key=lambda path: not path.endswith(".rs")):
        if "benches" in path.split("/") or path.endswith("Cargo.toml"):
            continue
        package = selection.add_package_of(change.fix, path)
        if not package:
            continue
        modules = layout.modules(change.fix, package, path) if path in change.fix else []
        if not modules:
            data_files.append((package, path))
        for module in modules:
            _add_changed_module(selection, change, package, path, module)
    for package, path in data_files:
        _add_data_readers(selection, change.fix, package, path)
    for path in split.source_paths:
        if path not in change.fix or "examples" in path.split("/"):
            continue
        package = selection.add_package_of(change.fix, path)
        if package:
            selection.related += _related_tests(change, package, path)
            selection.excluded += _tests_only_in_fix(split, package, path)
    excluded = tuple(f"{name}::" for name in selection.excluded)
    selection.touched = [name for name in selection.touched if not f"{name}::".startswith(excluded)]
    return selection


def select_tests(split: Split, settings: Settings) -> TestSpec:
    """Return a test spec for the changed targets, and for a few that test the changed code."""
    selection = select_targets(split)
    changed = _unique(selection.changed)
    related_labels = _unique([_label(name) for name in selection.related])
    related = [label for label in related_labels if label not in changed][:MAX_RELATED_TARGETS]
    budget = budget_in_tests(settings)
    budgets = dict.fromkeys(changed, CHANGED_FILE_BUDGETS * budget)
    for label in related:
        budgets[label] = budget / len(related)
    suites = selection.suites(changed + related)
    if split.test_paths and not changed:
        suites = []  # No target uses the test files that changed.
    return TestSpec(
        base_commit=split.change.base.commit,
        spared=[path for path in split.source_paths if must_be_spared(split, path)],
        suites=suites,
        test_timeout=settings.test_timeout,
        changed=[encode_id(label) for label in changed],
        touched=[encode_id(name) for name in _unique(selection.touched)],
        related=[encode_id(name) for name in _unique(selection.related)],
        excluded=[encode_id(name) for name in selection.excluded],
        renamed=selection.renamed,
        budgets=budgets,
    )


def smoke_tests(split: Split, settings: Settings) -> list[TestSpec]:
    """Return small test specs for the base, of one target each, as each target costs a build.

    The targets that the fix needs anyway come first.
    """
    base = split.change.base
    selection = select_targets(split)
    existing = []
    for package in selection.tested_packages():
        existing += [target.label for target in cargo.targets(base, package)]
    needed = [_label(name) for name in selection.changed + selection.related]
    labels = [label for label in _unique(needed + existing) if label in existing]
    return [
        TestSpec(
            base_commit=base.commit,
            suites=selection.suites([label]),
            test_timeout=settings.test_timeout,
            per_file=SMOKE_TESTS,
            budgets={label: budget_in_tests(settings)},
        )
        for label in labels[:MAX_SMOKE_TARGETS]
    ]


def _add_changed_module(
    selection: TargetSelection, change: Change, package: Package, path: str, module: RustModule
) -> None:
    """Add the tests and doctests that changed in a file, for one target that compiles it."""
    target = module.target
    old_path = change.renames.get(path, path)
    before = layout.outline(change.base.read(old_path))
    after = layout.outline(change.fix.read(path))
    _add_changed_tests(selection, module, before, after)
    if target.kind == "lib":
        for chain in _items_with_changed_doctests(before, after):
            if selection.enable(target, module.attributes + attributes_of(chain)):
                selection.changed.append(f"{package.name}/doc")
                selection.touched.append(_full_doctest_name(package, path, chain))
    if old_path != path and path == target.root_file:
        old_targets = cargo.targets(change.base, package)
        old_labels = (old.label for old in old_targets if old.root_file == old_path)
        selection.renamed[target.label] = next(old_labels, target.label)


def _add_changed_tests(
    selection: TargetSelection, module: RustModule, before: Item, after: Item
) -> None:
    if not module.is_test and test_code(before) == test_code(after):
        return
    if not selection.enable(module.target, module.attributes):
        return
    selection.changed.append(module.target.label)
    old_code = {test.name: test.code for test in tests_in(before)}
    for test in tests_in(after):
        is_changed = old_code.get(test.name) != test.code
        if is_changed and selection.enable(module.target, test.attributes):
            selection.touched.append(module.test_name(test.name))


def _items_with_changed_doctests(before: Item, after: Item) -> list[ItemChain]:
    chains = []
    for chain, old_item in common_items(after, before):
        doctests = doctests_in(chain[-1].doc)
        if doctests and doctests != doctests_in(old_item.doc):
            chains.append(chain)
    return chains


def _add_data_readers(selection: TargetSelection, fix: Tree, package: Package, path: str) -> None:
    """Add the tests that read a changed data file. As touched tests, they always run."""
    for target in targets_reading(fix, package, path, guess=not selection.changed):
        selection.enable(target, layout.outline(fix.read(target.root_file)).attributes)
        selection.changed.append(target.label)
        for test in tests_reading(fix, package, target, path):
            if selection.enable(target, test.attributes):
                selection.touched.append(f"{target.label}::{test.name}")


def _related_tests(change: Change, package: Package, path: str) -> list[str]:
    """Return a source file's unit tests, its changed items' doctests and its integration tests."""
    names = []
    for module in layout.modules(change.fix, package, path):
        after = layout.outline(change.fix.read(path))
        if test_code(after) and not module.target.required_features:
            names.append(module.test_name())
        if module.target.kind == "lib":
            for chain, old_item in common_items(after, layout.outline(change.base.read(path))):
                if chain[-1].body != old_item.body and doctests_in(old_item.doc):
                    names.append(_full_doctest_name(package, path, chain))
    return names + _related_integration_tests(change.fix, package, path)


def _related_integration_tests(tree: Tree, package: Package, path: str) -> list[str]:
    """Return the labels of those that are named after a file, or of the package's only one."""
    module_name = PurePosixPath(path.removesuffix("/mod.rs")).stem
    targets = [target for target in cargo.targets(tree, package) if target.kind == "test"]
    return [
        target.label
        for target in targets
        if len(targets) == 1 or re.sub(r"^tests?_|_tests?$", "", target.name) == module_name
    ]


def _tests_only_in_fix(split: Split, package: Package, path: str) -> list[str]:
    """Return a file's tests that the base with `test_patch` lacks. No solver could pass them."""
    change = split.change
    old_path = change.renames.get(path, path)
    if path in split.halves:
        base_with_tests = split.halves[path].tested
    else:
        base_with_tests = change.base.read(old_path)
    known_tests = {(test.name, test.code) for test in tests_in(layout.outline(base_with_tests))}
    known_modules = []
    if old_path in change.base:
        known_modules = [old.test_name() for old in layout.modules(change.base, package, old_path)]
    names = []
    for module in layout.modules(change.fix, package, path):
        if module.test_name() not in known_modules:
            names.append(module.test_name())
        for test in tests_in(layout.outline(change.fix.read(path))):
            if (test.name, test.code) not in known_tests:
                names.append(module.test_name(test.name))
    return names


def _full_doctest_name(package: Package, path: str, chain: ItemChain) -> str:
    file = path.removeprefix(package.folder).strip("/")
    return f"{package.name}/doc::{doctest_name(file, chain)}"


def _package_name(name: str) -> str:
    return name.split("/")[0]


def _label(name: str) -> str:
    return name.split("::")[0]


def _unique(names: list[str]) -> list[str]:
    return list(dict.fromkeys(names))
