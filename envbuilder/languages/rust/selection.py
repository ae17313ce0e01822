"""Which of a workspace's targets to run for a fix, and what must be switched on for them."""

import re
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from bugquarry.git import Tree
from bugquarry.settings import Settings
from envbuilder.languages.protocols import Split
from envbuilder.languages.rust import cargo, layout
from envbuilder.languages.rust.cargo import Package, Target
from envbuilder.languages.rust.in_image.cfg import conditions
from envbuilder.languages.rust.in_image.doctests import doctest_name
from envbuilder.languages.rust.in_image.outline import Item
from envbuilder.languages.rust.in_image.transplant import examples
from envbuilder.languages.rust.items import test_code, tests_in, twins
from envbuilder.languages.rust.splitting import must_be_spared
from envbuilder.runner.in_image.runner import encode_id
from envbuilder.runner.spec import (
    CHANGED_FILE_BUDGETS,
    SMOKE_TESTS,
    Suite,
    TestSpec,
    budget_in_tests,
)

MAX_USERS = 3
MAX_RELATED_TARGETS = 3
_HERE = re.compile(
    r'test|true|unix|debug_assertions|panic="unwind"|target_has_atomic.*|target_(os="linux"'
    r'|family="unix"|env="gnu"|pointer_width="64"|endian="little")'
)
_ENGINE_ARCHITECTURES = ('target_arch="x86_64"', 'target_arch="aarch64"')
"""Either may hold, so the run decides."""
ELSEWHERE = re.compile(
    r"false|windows|doc|docsrs|doctest|clippy|miri|fuzzing|loom|shuttle|coverage|(target_|panic=).*"
)
"""Atoms that hold on other platforms, or under other tools."""


@dataclass
class Selection:
    workspace: str | None = None
    packages: dict[str, Package] = field(default_factory=dict)
    changed: list[str] = field(default_factory=list)
    """Labels of the targets whose tests changed."""
    touched: list[str] = field(default_factory=list)
    related: list[str] = field(default_factory=list)
    """Names under which the tests of the changed code lie."""
    excluded: list[str] = field(default_factory=list)
    renamed: dict[str, str] = field(default_factory=dict)
    switches: dict[str, dict[str, bool]] = field(default_factory=dict)
    """For each package, the `cfg` atoms that its changed tests need on or off."""

    def admit(self, tree: Tree, path: str) -> Package | None:
        """A file's package, unless it is outside the first one's workspace."""
        if not (package := layout.owner(tree, path)):
            return None
        workspace = cargo.workspace_of(tree, package)
        if self.workspace not in (None, workspace):
            return None
        self.workspace = workspace
        return self.packages.setdefault(package.name, package)

    def switch_on(self, target: Target, attributes: list[str]) -> bool:
        """False for what is never compiled on Linux."""
        if (needed := conditions(attributes, _fact)) is None:
            return False
        needed = {atom: on for atom, on in needed.items() if atom not in _ENGINE_ARCHITECTURES}
        required = {f'feature="{name}"': True for name in target.required_features}
        self.switches[target.package] = needed | self.switches.get(target.package, {}) | required
        return True

    def tested(self) -> list[Package]:
        """The packages that have a test to run; if none has, all that the fix touches."""
        names = {name.split("/")[0] for name in self.changed + self.related}
        return [package for name, package in self.packages.items() if name in names or not names]

    def suites(self, labels: list[str]) -> list[Suite]:
        grouped: dict[str, list[str]] = {}
        for label in dict.fromkeys(labels):
            grouped.setdefault(self.packages[label.split("/")[0]].folder, []).append(label)
        return [Suite(folder=folder, files=files) for folder, files in grouped.items()]


def select(split: Split) -> Selection:
    base, fix = split.change.base, split.change.fix
    selection = Selection()
    data = []
    for path in sorted(split.test_paths, key=lambda path: not path.endswith(".rs")):
        if "benches" in path.split("/") or path.endswith("Cargo.toml"):
            continue
        if not (package := selection.admit(fix, path)):
            continue
        modules = layout.modules(fix, package, path) if path in fix else []
        data += [] if modules else [(package, path)]
        former = split.change.renames.get(path, path)
        for module in modules:
            _take_changed_tests(selection, module, package, path, base.read(former), fix.read(path))
            if former != path and path == module.target.root:
                was = [old.label for old in cargo.targets(base, package) if old.root == former]
                selection.renamed[module.target.label] = next(iter(was), module.target.label)
    for package, path in data:
        for target in _users(fix, package, path, guess=not selection.changed):
            selection.switch_on(target, layout.outline(fix.read(target.root)).attributes)
            selection.changed.append(target.label)
            for name, attributes in _readers(fix, package, target, path):
                if selection.switch_on(target, attributes):
                    selection.touched.append(f"{target.label}::{name}")
    for path in split.source_paths:
        is_product = path in fix and "examples" not in path.split("/")
        if is_product and (package := selection.admit(fix, path)):
            _take_related_tests(selection, package, path, base, fix)
            selection.excluded += _tests_that_need_the_fix(split, package, path)
    excluded = tuple(f"{name}::" for name in selection.excluded)
    selection.touched = [name for name in selection.touched if not f"{name}::".startswith(excluded)]
    return selection


def select_tests(split: Split, settings: Settings) -> TestSpec:
    selection = select(split)
    changed = list(dict.fromkeys(selection.changed))
    labels = dict.fromkeys(name.split("::")[0] for name in selection.related)
    others = [label for label in labels if label not in changed][:MAX_RELATED_TARGETS]
    budget = budget_in_tests(settings)
    budgets = dict.fromkeys(changed, CHANGED_FILE_BUDGETS * budget)
    return TestSpec(
        base_commit=split.change.base.commit,
        spared=[path for path in split.source_paths if must_be_spared(split, path)],
        suites=selection.suites(changed + others) if changed or not split.test_paths else [],
        test_timeout=settings.test_timeout,
        changed=list(map(encode_id, changed)),
        touched=list(map(encode_id, dict.fromkeys(selection.touched))),
        related=list(map(encode_id, dict.fromkeys(selection.related))),
        excluded=list(map(encode_id, selection.excluded)),
        renamed=selection.renamed,
        budgets=budgets | {label: budget / len(others) for label in others},
    )


def smoke_tests(split: Split, settings: Settings) -> list[TestSpec]:
    """One target at a time, as each costs a build. Those that the fix needs anyway come first."""
    base, selection = split.change.base, select(split)
    every = [t.label for package in selection.tested() for t in cargo.targets(base, package)]
    near = [name.split("::")[0] for name in selection.changed + selection.related]
    labels = [label for label in dict.fromkeys(near + every) if label in every]
    return [
        TestSpec(
            base_commit=base.commit,
            suites=selection.suites([label]),
            test_timeout=settings.test_timeout,
            per_file=SMOKE_TESTS,
            budgets={label: budget_in_tests(settings)},
        )
        for label in labels[:3]
    ]


def _take_changed_tests(
    selection: Selection, module: layout.Module, package: Package, path: str, old: str, new: str
) -> None:
    target, before, after = module.target, layout.outline(old), layout.outline(new)
    known = {name: code for name, code, _ in tests_in(before)}
    differs = module.is_test or test_code(before) != test_code(after)
    if differs and selection.switch_on(target, module.attributes):
        selection.changed.append(target.label)
        for name, code, attributes in tests_in(after):
            if known.get(name) != code and selection.switch_on(target, attributes):
                selection.touched.append(module.name(name))
    for chain, twin in twins(after, before) if target.kind == "lib" else ():
        if examples(chain[-1].doc) not in ([], examples(twin.doc)):
            attributes = module.attributes + [a for item in chain for a in item.attributes]
            if selection.switch_on(target, attributes):
                selection.changed.append(f"{package.name}/doc")
                selection.touched.append(_doctest(package, path, chain))


def _take_related_tests(
    selection: Selection, package: Package, path: str, base: Tree, fix: Tree
) -> None:
    """The module's unit tests, integration tests named after it, and its changed items' docs."""
    after = layout.outline(fix.read(path) if path.endswith(".rs") else "")
    for module in layout.modules(fix, package, path):
        if test_code(after) and not module.target.required_features:
            selection.related.append(module.name())
        for chain, twin in twins(after, layout.outline(base.read(path))):
            if module.target.kind == "lib" and chain[-1].body != twin.body and examples(twin.doc):
                selection.related.append(_doctest(package, path, chain))
    stem = PurePosixPath(path.removesuffix("/mod.rs")).stem
    suites = [target for target in cargo.targets(fix, package) if target.kind == "test"]
    selection.related += [
        target.label
        for target in suites
        if len(suites) == 1 or re.sub(r"^tests?_|_tests?$", "", target.name) == stem
    ]


def _tests_that_need_the_fix(split: Split, package: Package, path: str) -> list[str]:
    """Tests that the base with `test_patch` lacks. No solver could pass them."""
    base, fix = split.change.base, split.change.fix
    former = split.change.renames.get(path, path)
    halves = split.halves.get(path)
    placed = layout.outline(halves.tested if halves else base.read(former))
    known = {(name, code) for name, code, _ in tests_in(placed)}
    old_modules = [m.name() for m in layout.modules(base, package, former) if former in base]
    after = layout.outline(fix.read(path) if path.endswith(".rs") else "")
    names = []
    for module in layout.modules(fix, package, path):
        names += [] if module.name() in old_modules else [module.name()]
        names += [
            module.name(name) for name, code, _ in tests_in(after) if (name, code) not in known
        ]
    return names


def _users(tree: Tree, package: Package, path: str, *, guess: bool) -> list[Target]:
    """The targets that read a snapshot, a UI test or another data file."""
    every = cargo.targets(tree, package)
    folder, found, name = path.partition("/snapshots/")
    if found:  # insta keeps them beside the test, and starts their names with its target's.
        beside = [t for t in every if f"{folder}/".startswith(t.root.rpartition("/")[0] + "/")]
        named = [t for t in beside if name.startswith(t.name.replace("-", "_") + "__")]
        if named or beside:
            return (named or beside)[:MAX_USERS]
    suites = [target for target in every if target.kind == "test"]
    for sign in _signs(package, path):
        if naming := [target for target in suites if sign.search(tree.read(target.root))]:
            return naming[:MAX_USERS]
    return (suites or every)[:MAX_USERS] if guess else []


def _readers(
    tree: Tree, package: Package, target: Target, path: str
) -> list[tuple[str, list[str]]]:
    """The tests that name a changed data file. They count as changed, so no budget drops them."""
    tests = list(tests_in(layout.outline(tree.read(target.root))))
    for sign in _signs(package, path):
        if naming := [(name, attributes) for name, code, attributes in tests if sign.search(code)]:
            return naming[:MAX_USERS]
    return []


def _signs(package: Package, path: str) -> list[re.Pattern[str]]:
    """How code would name a file, or else each folder above it."""
    parts = path.removeprefix(package.folder).strip("/").split("/")
    return [re.compile(rf'["/]{re.escape(part)}["/]') for part in reversed(parts[1:])]


def _doctest(package: Package, path: str, chain: tuple[Item, ...]) -> str:
    return (
        f"{package.name}/doc::{doctest_name(path.removeprefix(package.folder).strip('/'), chain)}"
    )


def _fact(atom: str) -> bool | None:
    """Return whether a `cfg` atom holds in the image, or None where that is open."""
    if _HERE.fullmatch(atom):
        return True
    if ELSEWHERE.fullmatch(atom) and atom not in _ENGINE_ARCHITECTURES:
        return False
    return None
